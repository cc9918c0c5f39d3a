/* The events of metric/trace.h, taken apart.  Each function returns false for an event that lacks a
 * field or contradicts itself.  Texts point into the event. */
#pragma once

#include "metric/event.h"
#include "metric/trace.h"
#include "series/intervals.h"

struct dps_perf_sample_event {
    uint64_t cpu, pid, tid;
    const char *event;
    uint64_t count, enabled_ns, running_ns;
};

bool dps_perf_reading_of(const struct dps_event *event, struct dps_perf_sample_event *reading);

/* The count and the two times of such an event as a table: a scaled one, and a plain one. */
extern const struct dps_table dps_perf_sample_table, dps_perf_raw_table;

/* Gives the event's reading to 'intervals', which follows one of those tables.  'run' is as in the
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
