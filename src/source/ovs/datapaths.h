/* The counters of datapaths, with one meaning on the kernel's and on the one in userspace, and in
 * every release of Open vSwitch.  counters.c finds the datapaths, and reads their ports. */
#pragma once

#include "ovs/client/vswitchd.h"
#include "source/common/keyed.h"

enum {
    DPS_DP_HITS,
    DPS_DP_MISSES,
    DPS_DP_LOST,
    DPS_DP_MASK_HITS,
    DPS_DP_FLOWS,
    DPS_DP_MASKS,
    DPS_DP_OFFLOADED,
    DPS_DP_RX_PACKETS,
    DPS_DP_N_METRICS
};

extern const struct dps_metric dps_datapath_metrics[DPS_DP_N_METRICS];

/* Set 'rows' and 'vswitchd'.  The functions below are for the time of a visit to that. */
struct dps_datapaths {
    struct dps_keyed *rows;
    struct dps_vswitchd *vswitchd;

    int64_t instance;    /* The ovs-vswitchd that the next two are of. */
    uint64_t version;    /* 100 * major + minor. */
    bool counts_offload; /* Where upcall/show names no offloaded flows, there are none. */

    /* Of the current reading. */
    struct dps_buf upcalls, reply;
    const char *in_kernel; /* The name of the kernel's datapath, or NULL. */
    DPS_ARRAY(const char *) in_userspace;
};

/* Asks for the version of ovs-vswitchd, unless it is known. */
int dps_datapaths_identify(struct dps_datapaths *datapaths, struct dps_error *err);

/* A reading is these three in turn, with the second for each datapath.  'totals' is the rest of its
 * line in dpif/show, and 'name' must last until the end of the reading. */
int dps_datapaths_begin(struct dps_datapaths *datapaths, struct dps_error *err);
int dps_datapaths_read(struct dps_datapaths *datapaths, const char *name, const char *totals,
                       struct dps_error *err);
int dps_datapaths_end(struct dps_datapaths *datapaths, struct dps_error *err);

void dps_datapaths_free(struct dps_datapaths *datapaths);
