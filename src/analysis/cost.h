/* What a packet costs: CPU time, BPF time and perf events, set against the packets of traffic.h.
 * Besides the totals it keeps how each grew, so that dps_traffic_between() and dps_line_between()
 * can answer for any stretch of at least 'resolution_ns'. */
#pragma once

#include "analysis/traffic.h"

/* With fewer packets, a cost is that of whatever else the host did. */
#define DPS_COST_MIN_PACKETS 100

/* The first items, which are always there. */
enum {
    DPS_COST_HOST,    /* "host_cpu_ns": all cores' time but idle, iowait and steal. */
    DPS_COST_SOFTIRQ, /* "softirq_ns": a part of that. */
    DPS_COST_PROCESS, /* "process_cpu_ns": of the processes that were followed. */
    DPS_COST_BPF,     /* "bpf_ns": of all programs but dpscope's own. */
    DPS_COST_EVENTS,  /* From here on "perf:EVENT", over all CPUs. */
};

struct dps_cost_item {
    const char *name;
    const char *what; /* For people: which time this is. */
    bool is_time;     /* In ns; else a count. */
    bool is_coarse;   /* Counted in steps of 10 ms, so that it takes stretches of a second. */
    bool is_estimate; /* Scaled up from a part of the time. */

    struct dps_line *line; /* NULL if the recording does not have it.  See dps_line_total(). */
};

struct dps_wall_offset {
    int64_t since_ns, offset_ns;
};

/* All zeros, but for 'interface', is a fresh model.  It must not move after its first frame. */
struct dps_cost {
    const char *interface; /* NULL, or the choice of dps_traffic_start(). */

    /* The caller's to set: how much of the recording lies before the first frame that was added. */
    int64_t skipped_ns;

    /* As of dps_cost_update() or dps_cost_finish(). */
    struct dps_traffic traffic; /* Has 'packets' and 'where'. */
    const char *where;          /* Whose packets, as in "eth0 rx+tx"; empty if there were none. */
    DPS_MAP(struct dps_cost_item) items; /* By name. */
    struct dps_span span;
    int64_t paused_ns;     /* The part of the span between runs of the recorder. */
    int64_t resolution_ns; /* Figures for a shorter stretch than this were not measured. */

    uint64_t run;
    DPS_ARRAY(struct dps_wall_offset) wall_offsets;
    struct dps_watcher watcher;
    struct dps_timeline timeline;
};

void dps_cost_add(struct dps_cost *cost, const struct dps_frame *frame);

/* Brings the figures up to date.  More frames may follow, and it does not change later figures. */
int dps_cost_update(struct dps_cost *cost, struct dps_error *err);

/* Ends the stream.  Fails if 'interface' has matched none.  Needs the frames' tables still to be
 * there, as dps_cost_free() does if this was not called. */
int dps_cost_finish(struct dps_cost *cost, struct dps_error *err);
void dps_cost_free(struct dps_cost *cost);

/* The Unix time of a monotonic one, as the wall clock was set then. */
int64_t dps_cost_unix_ns(const struct dps_cost *cost, int64_t time_ns);

/* The time since the recording's start, whichever part of it was chosen.  --from counts so too. */
static inline int64_t dps_cost_offset_ns(const struct dps_cost *cost, int64_t time_ns)
{
    return time_ns - cost->span.start_ns + cost->skipped_ns;
}
