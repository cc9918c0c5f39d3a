/* What is counted beside the functions: each interface and each perf event, with the history of its
 * counters. */
#pragma once

#include "series/intervals.h"
#include "series/timeline.h"

enum {
    DPS_RX_BYTES,
    DPS_TX_BYTES,
    DPS_RX_PACKETS,
    DPS_TX_PACKETS,
    DPS_NIC_COUNTERS = 8,
};

/* The metrics of an interface's counters. */
extern const char *const dps_nic_counters[DPS_NIC_COUNTERS];

struct dps_counter_history {
    struct dps_line *increases, *resets; /* NULL until there is one. */
    double total;
    size_t n_resets;
    size_t n_changes; /* The intervals in which it rose, or was reset. */
    bool ran;         /* It has had an interval.  Until then nothing is known. */
    bool scaled;      /* It was multiplexed, so its increases are estimates themselves. */
};

struct dps_counted_object {
    char *name;
    size_t n_counters; /* An event has one. */
    struct dps_counter_history counters[DPS_NIC_COUNTERS];
};

/* All interfaces, or all events.  All zeros, but for 'are_events', is empty. */
struct dps_counted_objects {
    struct dps_intervals intervals;
    bool are_events;
    DPS_MAP(struct dps_counted_object) list; /* By name, until it is sorted at the end. */

    struct dps_timeline timeline;
    size_t metrics[DPS_NIC_COUNTERS]; /* Where the table has each counter. */
};

/* False if memory ran out. */
bool dps_counted_objects_add(struct dps_counted_objects *objects, const struct dps_frame *frame);

/* After the last frame: puts the busiest interface first.  False if memory ran out. */
bool dps_counted_objects_finish(struct dps_counted_objects *objects);

bool dps_counted_object_moved(const struct dps_counted_object *object);

void dps_counted_objects_free(struct dps_counted_objects *objects);
