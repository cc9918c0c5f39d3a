/* The drops of the selected flows, summed and grouped by cause. */
#pragma once

#include "base/map.h"
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/drop/words.h"

#define DPS_LONGEST_DROP_PATH 8

/* A flow that floods can precede thousands of drops.  If its text is longer than this, only the
 * first path has all of it, so that the output does not grow as the square of the input. */
#define DPS_LONGEST_REPEATED_FLOW 2000

/* All zeros is none. */
struct dps_drop_sums {
    struct dps_flow_totals fates[DPS_N_FATES]; /* Idle flows are in them too. */
    unsigned __int128 packets[DPS_N_FATES][DPS_N_DROP_KINDS];
};

/* Adds to 'totals' as if the drop were a flow.  Bytes are known only if they are of all packets. */
void dps_flow_totals_add_drop(struct dps_flow_totals *totals, const struct dps_drop *drop);

void dps_drop_sums_add(struct dps_drop_sums *sums, const struct dps_drop_sums *more);

/* One cause of drops: the OpenFlow flows with the same name, table, priority and cookie; or a block
 * of datapath flows; or a meter; or the misses of a table. */
struct dps_drop_cause {
    const struct dps_dump *dump;
    const struct dps_drop *drop; /* The drop with the most packets. */
    const char *name;            /* Empty if the flows say all. */
    dps_flow_list flows;         /* The busiest first.  A meter or a table's misses have none. */
    struct dps_flow_totals totals;

    /* A flow of each earlier pass through the datapath, the latest first. */
    const struct dps_flow *path[DPS_LONGEST_DROP_PATH];
    bool is_long_repeat[DPS_LONGEST_DROP_PATH]; /* See DPS_LONGEST_REPEATED_FLOW. */
    size_t n_path;
};

/* All zeros is empty. */
struct dps_drops {
    struct dps_drop_sums sums;
    DPS_MAP(struct dps_drop_cause) causes;
};

/* Adds the drops of a dump that has not been added before.  Its causes come last, sorted by
 * dps_drop_causes_compare() and without paths.  Call dps_drops_free() even after a failure. */
int dps_drops_add(struct dps_drops *drops, const struct dps_drop_context *context,
                  struct dps_error *err);
void dps_drops_free(struct dps_drops *drops);

/* For qsort(): orders causes by fate, and then the most packets first. */
int dps_drop_causes_compare(const void *left, const void *right);
