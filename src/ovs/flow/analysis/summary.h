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
    struct dps_slice name; /* Not escaped.  A NUL follows it. */
    struct dps_flow_totals totals;
};

enum dps_summary_aspect {
    DPS_BY_TABLE,
    DPS_BY_COOKIE,
    DPS_BY_MASK,
    DPS_BY_THREAD,
    DPS_BY_PORT,
    DPS_BY_OFFLOAD, /* Its parts are named DPS_OFFLOAD_*. */
    DPS_BY_DP,      /* What follows "dp:". */
    DPS_N_ASPECTS,
};

struct dps_aspect_class {
    enum dps_flow_kind kind;
    const char *key;     /* In JSON. */
    const char *noun;    /* What the summary's first line counts; NULL if it does not. */
    const char *title;   /* Of the table of its largest parts; NULL if there is none. */
    const char *heading; /* Of that table's column of names. */

    dps_key_maker *make_key;
    const char *arg;
    bool has_many; /* There may be thousands of parts, and only the largest are kept. */
};

extern const struct dps_aspect_class dps_aspect_classes[DPS_N_ASPECTS];

/* Where a datapath flow runs.  Open vSwitch uses "offloaded" in two senses: a dump says it of the
 * flows in hardware, but upcall/show, and so the metric ovs.datapath_offloaded_flows, counts every
 * flow that tc or DPDK's flow API has taken.  That count is the sum of the first three of these. */
#define DPS_OFFLOAD_HARDWARE "yes"
#define DPS_OFFLOAD_PARTIAL "partial" /* The NIC matches, and the datapath runs the actions. */
#define DPS_OFFLOAD_TC_SOFTWARE "tc_software" /* No NIC has it, so it costs the host's CPUs. */
#define DPS_OFFLOAD_NONE "no"

struct dps_summary_parts {
    size_t n_all; /* 0 if the dump does not tell. */
    /* The most flows first.  Of cookies and masks it has only DPS_N_RANKED. */
    DPS_ARRAY(struct dps_summary_part) largest;
};

/* All zeros is empty. */
struct dps_flow_summary {
    struct dps_flow_totals totals;
    struct dps_drops drops; /* Without paths. */
    struct dps_busiest busiest, busiest_drops;
    struct dps_summary_parts parts[DPS_N_ASPECTS];
    struct dps_arena names;
};

/* Sums up the selected flows.  Call dps_flow_summary_free() even after a failure. */
int dps_flow_summary_make(struct dps_flow_summary *summary, const struct dps_drop_context *context,
                          struct dps_error *err);
void dps_flow_summary_free(struct dps_flow_summary *summary);
