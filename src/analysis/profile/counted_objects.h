/* What is counted beside the functions: each interface and each perf event, with its meters. */
#pragma once

#include "analysis/profile/counter_history.h"
#include "base/intern.h"
#include "metric/frame.h"
#include "series/row_map.h"

enum {
    DPS_RX_BYTES,
    DPS_TX_BYTES,
    DPS_RX_PACKETS,
    DPS_TX_PACKETS,
    DPS_NIC_METERS = 8,
};

/* The metrics of an interface's meters. */
extern const char *const dps_nic_meters[DPS_NIC_METERS];

struct dps_counted_object {
    char *name;
    size_t n_meters; /* An event has one. */
    struct dps_counter_history meters[DPS_NIC_METERS];
};

/* Those of one kind.  All zeros, but for 'are_events', is empty. */
struct dps_counted_objects {
    bool are_events;
    DPS_ARRAY(struct dps_counted_object) list;

    struct dps_intern names;
    struct dps_row_map row_map;
    size_t metrics[DPS_NIC_METERS]; /* Where the table has them. */
    int64_t first_ns;
    bool out_of_memory;
};

/* False if memory ran out. */
bool dps_counted_objects_add(struct dps_counted_objects *subjects, const struct dps_frame *frame);

/* After the last frame: puts the busiest interface first. */
void dps_counted_objects_finish(struct dps_counted_objects *subjects);

bool dps_counted_object_moved(const struct dps_counted_object *subject);

void dps_counted_objects_free(struct dps_counted_objects *subjects);
