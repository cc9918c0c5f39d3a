/* The events of metric/trace.h, taken apart.  Each function returns false for an event that lacks a
 * field or contradicts itself.  Texts point into the event. */
#pragma once

#include "metric/trace.h"
#include "series/intervals.h"

struct dps_perf_sample_event {
    uint64_t cpu, pid, tid;
    const char *event;
    uint64_t count, enabled_ns, running_ns;
};

bool dps_perf_reading_of(const struct dps_event *event, struct dps_perf_sample_event *reading);

/* The count and the two times of such an event, as the scaled table whose readings it samples. */
extern const struct dps_table dps_perf_sample_table;

static inline const char *dps_sampled_metric(void)
{
    return dps_perf_sample_table.metrics[DPS_SCALED_COUNT].name;
}

/* Gives the event's reading to 'intervals', which follows that table.  'run' is as in the
 * latest block.  Returns false if memory ran out. */
bool dps_perf_reading_feed(const struct dps_perf_sample_event *reading, uint64_t run,
                           int64_t time_ns, struct dps_intervals *intervals);

/* An event with a thread and one or two texts: an entry, an exit or a name. */
struct dps_thread_event {
    uint64_t pid, tid;
    const char *text;
    const char *how; /* NULL if there is none. */
};

bool dps_thread_event_of(const struct dps_event *event, const char *text_name,
                         struct dps_thread_event *parts);

struct dps_stack_event {
    uint64_t cpu, pid, tid, period_ns;
    struct dps_cursor functions, modules, offsets;
};

bool dps_stack_event_of(const struct dps_event *event, struct dps_stack_event *stack);

/* A stack frame's function, or else its module's file in brackets: "[libc.so.6]".  The result may
 * be in 'scratch', which keeps its failure for the caller to check. */
const char *dps_stack_frame_name(struct dps_buf *scratch, const char *function, const char *module);

/* How many records of the kind 'what' an event says were lost; 0 for any other event. */
uint64_t dps_event_n_lost(const struct dps_event *event, const char *what);
