/* Connection tracking in one network namespace: what it drops, and how full its table is.  A
 * question over netlink could load a module, so it is asked only where /proc has no answer. */
#pragma once

#include "source/source.h"

#define DPS_N_CONNTRACK_METRICS 5
#define DPS_N_CONNTRACK_COLUMNS 4

extern const struct dps_metric dps_conntrack_metrics[DPS_N_CONNTRACK_METRICS];
extern const struct dps_column dps_conntrack_columns[DPS_N_CONNTRACK_COLUMNS];

/* All zeros is closed. */
struct dps_conntrack {
    struct dps_row *row; /* NULL without connection tracking. */
    uint64_t counts[DPS_N_CONNTRACK_METRICS];
    bool is_empty;   /* It tracked nothing at the last reading. */
    bool was_absent; /* The kernel had no connection tracking at the last reading. */
};

/* The namespace has a row in 'block' for as long as the kernel has connection tracking, with
 * values if it is due.  A rise of its counters is posted as trouble.  'text' is scratch space. */
int dps_conntrack_read(struct dps_conntrack *conntrack, const struct dps_netns *netns,
                       struct dps_block *block, int64_t previous_ns, struct dps_buf *text,
                       struct dps_error *err);
void dps_conntrack_close(struct dps_conntrack *conntrack);
