/* Follows metrics through a stream, by name or by role, and tells how each of their rows moves.
 * The analyses build on it: a recording may have a metric in any table, or not at all. */
#pragma once

#include "series/rate_window.h"

#define DPS_WATCH_METRICS 8

/* What a row did between two readings.  If a counter has come back from reading zero, the first of
 * them is the last before it fell: the increase may be from any time since. */
struct dps_move {
    int64_t from_ns, to_ns, period_ns;
    uint64_t known;               /* Of the watch's metrics. */
    double by[DPS_WATCH_METRICS]; /* A counter's increase or a gauge's level; 0 if unknown. */
    bool is_estimate;             /* A count was scaled up. */
};

/* A watch's state for a row begins with this. */
struct dps_watched {
    struct dps_row_state state;
    const struct dps_table *table;
    bool ignored;   /* 'moved' may set this, to hear no more of the row. */
    uint8_t metric; /* The index in 'table' of the watch's first metric. */
};

struct dps_watch {
    const char *metrics[DPS_WATCH_METRICS]; /* A table that has the first is followed. */
    size_t size;                            /* Of the state, which starts as zeros. */

    /* Each may be NULL.  If 'joined' returns false, no more is heard of that row. */
    bool (*joined)(void *context, const struct dps_watch *watch, void *state);
    void (*moved)(void *context, void *state, const struct dps_move *move);
    void (*left)(void *context, void *state);

    bool skips_rest; /* 'moved' is called only if a counter has risen. */

    /* Chooses metrics by role, if 'metrics' is empty.  Each metric with this role, in any table, is
     * followed with a state of its own for each row.  dps_watched_metric() tells which it is. */
    enum dps_metric_role role;
};

/* All zeros is empty. */
struct dps_watcher {
    DPS_ARRAY(struct dps_watch_order {
        const struct dps_watch *watch;
        void *context;
    })
    orders;
    DPS_ARRAY(const struct dps_table *) tables; /* Those that have been seen. */
    DPS_ARRAY(struct dps_follower) followers;
    int64_t start_ns;
    size_t max_rows;      /* If set, a frame with a followed table of more rows is left out. */
    const char *left_out; /* The source of such a frame, or NULL. */
    bool failed;          /* Memory ran out; the watches set it too. */
};

/* Before the first frame.  Both pointers must outlast the watcher. */
void dps_watcher_order(struct dps_watcher *watcher, const struct dps_watch *watch, void *context);

void dps_watcher_add(struct dps_watcher *watcher, const struct dps_frame *frame);

/* Calls 'visit' with the state of each row that 'watch' follows at present, and with the context
 * of the watch's order.  The rows stay, so this can be done between any two frames. */
void dps_watcher_visit(const struct dps_watcher *watcher, const struct dps_watch *watch,
                       void (*visit)(void *context, void *state));

/* Lets the remaining rows leave, and frees all.  False if memory ever ran out. */
bool dps_watcher_finish(struct dps_watcher *watcher);

static inline const char *dps_watched_label(const struct dps_watched *watched, const char *name)
{
    return dps_label_of(watched->table, watched->state.row, name);
}

/* The first of the metrics that are followed for this state. */
static inline const struct dps_metric *dps_watched_metric(const struct dps_watched *watched)
{
    return &watched->table->metrics[watched->metric];
}

/* False for dpscope's own BPF programs, whose names all begin with "dpscope_". */
bool dps_program_is_theirs(const struct dps_watched *program);

/* As a watch's 'joined': chooses the row that sums up all CPUs. */
bool dps_watch_all_cpus(void *context, const struct dps_watch *watch, void *state);
