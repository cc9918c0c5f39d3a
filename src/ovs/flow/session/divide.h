/* Turns inputs into the dumps that a view shows: one for each bridge, or two for diff. */
#pragma once

#include "ovs/flow/dump.h"

struct dps_divide_opts {
    enum dps_flow_kind kind; /* The inputs have no flows of another. */
    const char *bridge;      /* The name or label of the only bridge to keep, or NULL. */

    /* Make the older and then the newer dump of each bridge, from one input or from two.  One input
     * that has nothing to compare gives no dumps. */
    bool in_pairs;
    dps_warn_fn *warn;
};

/* Appends to 'dumps', which the caller frees even after a failure.  They borrow the text of
 * 'inputs', and may take their flows over. */
int dps_divide_inputs(dps_dumps *inputs, const struct dps_divide_opts *opts, dps_dumps *dumps,
                      struct dps_error *err);
