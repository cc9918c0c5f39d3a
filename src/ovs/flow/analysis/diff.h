/* What differs between two dumps.  All their flows are paired, so that a filter cannot make one
 * look added or removed; a pair is reported if either of its flows is selected. */
#pragma once

#include "ovs/flow/dump.h"

enum dps_diff_list {
    DPS_DIFF_ADDED,
    DPS_DIFF_REMOVED,
    DPS_DIFF_CHANGED,
    DPS_DIFF_MOVED, /* The counters differ. */
    DPS_N_DIFF_LISTS,
};

struct dps_flow_change {
    const struct dps_flow *old, *new; /* An added or a removed flow has NULL for one of them. */

    /* Only in DPS_DIFF_MOVED. */
    bool has_packets, has_bytes; /* Both are false if the flow was added anew in between. */
    uint64_t packets, bytes;     /* The increase; 0 if unknown. */
    double seconds;              /* Between the two readings; NaN if unknown. */
};

struct dps_diff {
    /* In the order of the input, except that DPS_DIFF_MOVED has the most packets first. */
    DPS_ARRAY(struct dps_flow_change) lists[DPS_N_DIFF_LISTS];
    size_t n_inferred_ports; /* Names in one dump that were taken for numbers in the other. */
    bool ports_differ;       /* Only one dump of a datapath names its ports. */
};

/* Call dps_diff_free() even after a failure. */
int dps_diff_make(struct dps_diff *diff, const struct dps_dump *old, const struct dps_dump *new,
                  bool ignore_cookie, struct dps_error *err);
void dps_diff_free(struct dps_diff *diff);
