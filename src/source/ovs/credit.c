#include "source/ovs/credit.h"

#include <poll.h>

#include "base/clock.h"
#include "metric/event.h"
#include "ovs/client/jsonrpc.h"
#include "ovs/client/vswitchd.h"
#include "source/common/procfs.h"

/* The default of other_config:max-revalidator. */
#define ROUND_PERIOD_NS (500 * DPS_MS)
#define PATIENCE_NS (2500 * DPS_MS)

/* For the way of a question and its answer through ovs-vswitchd's main thread. */
#define MARGIN_NS (60 * DPS_MS)

/* Waits for the end of a round, which may have begun before.  A switch with datapaths of several
 * types, or of none, refuses with -EREMOTEIO. */
static int await_round(struct dps_vswitchd *vswitchd, int64_t end_ns, struct dps_error *err)
{
    struct dps_stream *control = &vswitchd->control;
    dps_stream_allow(control, DPS_STREAM_PATIENCE_S, vswitchd->most_bytes);
    int rc = dps_jsonrpc_request(control, "revalidator/wait", json_array(), err);
    if (rc)
        return rc;
    int left_ms = (int)(DPS_MAX(end_ns - dps_now_ns(), 0) / DPS_MS);
    if (!poll(&(struct pollfd){ control->socket.fd, POLLIN }, 1, left_ms))
        return -ETIME;
    json_t *answer;
    rc = dps_jsonrpc_reply(control, &answer, err);
    json_decref(answer);
    return rc;
}

/* How long the latest round took in the slowest datapath; negative if there is none. */
static int64_t round_ns(struct dps_vswitchd *vswitchd, struct dps_error *err)
{
    struct dps_buf reply = { 0 };
    int64_t longest_ns = -1;
    const char *at = dps_vswitchd_ask(vswitchd, "upcall/show", NULL, &reply, err) ? "" : reply.data;
    for (uint64_t ms; (at = dps_find_line(at, "  dump duration :")) && dps_scan_u64(&at, &ms);)
        longest_ns = DPS_MAX(longest_ns, (int64_t)DPS_MIN(ms, INT32_MAX) * DPS_MS);
    dps_buf_free(&reply);
    return longest_ns;
}

static int await_whole_round(struct dps_vswitchd *vswitchd, struct dps_error *err)
{
    int64_t start_ns = dps_now_ns(), end_ns = start_ns + PATIENCE_NS;
    int rc = await_round(vswitchd, end_ns, err);
    if (rc && rc != -EREMOTEIO)
        return rc;
    int64_t waited_ns = dps_now_ns() - start_ns, took_ns = round_ns(vswitchd, err);
    if (took_ns < 0)
        return 0;

    /* A round that ended long enough after the question has also begun after it. */
    int64_t whole_ns = 2 * took_ns + MARGIN_NS;
    if (!rc)
        return waited_ns > whole_ns ? 0 : await_round(vswitchd, end_ns, err);

    int64_t due_ns = start_ns + ROUND_PERIOD_NS + whole_ns;
    struct timespec due = dps_timespec(DPS_MIN(due_ns, end_ns));
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    return due_ns > end_ns ? -ETIME : 0;
}

/* It is a visit of its own, so that the wait is not taken for the cost of a reading. */
void dps_ovs_await_credit(struct dps_buf *events)
{
    struct dps_vswitchd vswitchd = { 0 };
    struct dps_error err;
    int64_t cost_ns;
    int rc = dps_vswitchd_visit(&vswitchd, true, &err) ?: await_whole_round(&vswitchd, &err);
    dps_vswitchd_leave(&vswitchd, rc, &cost_ns, &err);
    dps_vswitchd_close(&vswitchd);
    if (rc == -ETIME)
        dps_event_warn(events, "ovs: the switch has not credited its flows within 2.5 s, so their "
                               "counts are those of an earlier moment");
}
