/* Whether a datapath flow runs in the NIC, and what is likely to keep it out.  A dump does not give
 * the reason, so this infers it from what tc and DPDK's rte_flow can take from Open vSwitch 3.5. */
#pragma once

#include "ovs/flow/dump.h"

enum dps_offload_state {
    DPS_OFFLOAD_UNUSED, /* The dump shows no offload, or does not say of this flow. */
    DPS_OFFLOADED,
    DPS_OFFLOAD_PARTIAL, /* The NIC only marks the packets, and the actions run in software. */
    DPS_OFFLOAD_IN_TC,   /* tc has the flow, and runs it in software. */
    DPS_NOT_OFFLOADED,
};

/* What a whole dump shows. */
struct dps_offload_survey {
    bool uses_tc, uses_dpdk;
    bool has_hardware; /* Some flow is offloaded in full. */
    bool tc_has_ct;
};

struct dps_offload {
    enum dps_offload_state state;
    struct dps_slice culprit; /* The match or action; empty if none stands out. */
    const char *why;          /* A clause, or NULL if nothing is inferred. */
};

struct dps_offload_survey dps_survey_offload(const struct dps_dump *dump);
struct dps_offload dps_infer_offload(const struct dps_offload_survey *survey,
                                     const struct dps_flow *flow);

/* Whether a member of a match such as "src=0.0.0.0/0.0.0.0", or all of one, tests no bit. */
bool dps_is_wildcard(struct dps_slice value);
