/* Samples of call stacks: asks the kernel for them, and makes events of them. */
#pragma once

#include "source/trace/feed.h"
#include "source/trace/kallsyms.h"
#include "source/trace/tasks.h"
#include "source/tracing.h"

#define DPS_MAX_FRAMES 512

struct dps_stacks {
    const struct dps_trace_opts *opts;
    struct dps_tasks *tasks;
    struct dps_buf *events;

    uint64_t period_ns;
    bool is_on;
    struct dps_kallsyms kallsyms;
    bool warned_of_throttling, warned_of_kallsyms;
    unsigned n_missing_files;

    /* The stack under way. */
    size_t n_frames;
    const char *functions[DPS_MAX_FRAMES], *modules[DPS_MAX_FRAMES];
    uint64_t offsets[DPS_MAX_FRAMES];
};

/* The caller sets 'opts', 'tasks' and 'events' first, and frees 'kallsyms' in the end. */
int dps_stacks_open(struct dps_stacks *stacks, struct dps_perf_feed *feed, pid_t pid,
                    struct dps_error *err);

/* Starts or stops the sampling if that is due, and returns when to call again. */
int64_t dps_stacks_schedule(struct dps_stacks *stacks, struct dps_perf_feed *feed);

void dps_stacks_take(struct dps_stacks *stacks, const struct dps_trace_item *item);
