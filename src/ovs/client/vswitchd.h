/* A visit to ovs-vswitchd: its control socket, and what the visit costs it.  Each visit
 * connects anew, so a restart needs no care. */
#pragma once

#include <limits.h>

#include "ovs/client/stream.h"

#define DPS_MOST_BRIDGES 4096
#define DPS_MOST_OPENFLOW_BYTES ((size_t)1 << 30)

/* Whether nothing more is to be asked in this visit. */
static inline bool dps_vswitchd_is_over(int rc)
{
    return rc == -ETIMEDOUT || rc == -ETIME || rc == -EFBIG;
}

static inline int dps_vswitchd_too_many(struct dps_error *err)
{
    return dps_reject(err, -E2BIG, "ovs-vswitchd names more than %d bridges", DPS_MOST_BRIDGES);
}

/* All zeros is ready for a visit. */
struct dps_vswitchd {
    char directory[PATH_MAX]; /* The run directory, which has the sockets. */
    int64_t instance;         /* Changes when ovs-vswitchd restarts. */

    struct dps_stream control;
    int64_t since_ns, cpu_ns; /* At the start of the visit; 0 if the visit was skipped. */
    size_t most_bytes;        /* Of a reply.  A visit starts with room for any but a dump's. */
    int64_t last_cost_ns;
    bool last_went_well;

    /* After a time-out, 'control' stays open until the answer comes.  Each further question would
     * hold us up again, and put a broken pipe into the switch's log. */
    bool owes_answer;
};

/* Connects.  Fails at once while an answer is overdue; and for the run's last sample, 'is_last',
 * if another thread has just timed out.  Call dps_vswitchd_leave() even after a failure. */
int dps_vswitchd_visit(struct dps_vswitchd *vswitchd, bool is_last, struct dps_error *err);

/* Disconnects, and returns 'rc', the outcome of the visit.  A socket that is lost for the first
 * time is no failure.  '*cost_ns', never 0, is the most CPU time that a visit takes from
 * ovs-vswitchd. */
int dps_vswitchd_leave(struct dps_vswitchd *vswitchd, int rc, int64_t *cost_ns,
                       struct dps_error *err);

void dps_vswitchd_close(struct dps_vswitchd *vswitchd);

/* Replaces 'reply' with what ovs-appctl would print, terminated.  'argument' may be NULL. */
int dps_vswitchd_ask(struct dps_vswitchd *vswitchd, const char *command, const char *argument,
                     struct dps_buf *reply, struct dps_error *err);

/* dps_vswitchd_ask() with an option before the argument.  'option' may be NULL. */
int dps_vswitchd_ask_with(struct dps_vswitchd *vswitchd, const char *command, const char *option,
                          const char *argument, struct dps_buf *reply, struct dps_error *err);

/* Connects to a bridge's OpenFlow socket.  Call dps_stream_close() even after a failure. */
int dps_vswitchd_connect(const struct dps_vswitchd *vswitchd, const char *bridge,
                         struct dps_stream *stream, struct dps_error *err);
