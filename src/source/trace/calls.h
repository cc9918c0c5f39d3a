/* Pairs the hits of probes into calls, by their stack pointers. */
#pragma once

#include "source/trace/feed.h"
#include "source/trace/plan.h"
#include "source/trace/tasks.h"

struct dps_calls {
    const struct dps_probe_plan *plan;
    struct dps_tasks *tasks;
    struct dps_buf *events;
};

void dps_calls_take(struct dps_calls *calls, const struct dps_trace_item *item);

/* Ends all calls that a thread is in.  'how' becomes that field of the exit events. */
void dps_calls_end(struct dps_calls *calls, struct dps_task *thread, const char *how,
                   int64_t time_ns);
