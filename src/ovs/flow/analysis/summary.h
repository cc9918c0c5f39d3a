/* The first things that one wants to know of a dump. */
#pragma once

#include "ovs/flow/analysis/drops.h"

#define DPS_N_RANKED 10

/* The flows that have seen the most packets; none that has seen none. */
struct dps_busiest {
    const struct dps_flow *flows[DPS_N_RANKED];
    size_t n;
};

/* A table, a cookie, a mask, a thread and so on, and what its flows add up to. */
struct dps_summary_part {
    const struct dps_flow *first;
    struct dps_slice key;
    struct dps_totals totals;
};

enum dps_aspect {
    DPS_BY_TABLE,
    DPS_BY_COOKIE,
    DPS_BY_MASK,
    DPS_BY_THREAD,
    DPS_BY_PORT,
    DPS_BY_OFFLOAD, /* The names of offload.h. */
    DPS_BY_DP,      /* What follows "dp:". */
    DPS_N_ASPECTS,
};

struct dps_parts {
    size_t n_all; /* 0 if the dump does not tell. */
    /* The most flows first.  Of cookies and masks it has only DPS_N_RANKED. */
    DPS_ARRAY(struct dps_summary_part) largest;
    struct dps_arena keys;
};

/* All zeros is empty. */
struct dps_flow_summary {
    struct dps_totals totals;
    struct dps_drops drops; /* Without paths. */
    struct dps_busiest busiest, busiest_drops;
    struct dps_parts parts[DPS_N_ASPECTS];
};

/* Sums up the selected flows.  Call dps_flow_summary_free() even after a failure. */
int dps_flow_summary_make(struct dps_flow_summary *summary, const struct dps_drop_context *context,
                          struct dps_error *err);
void dps_flow_summary_free(struct dps_flow_summary *summary);
