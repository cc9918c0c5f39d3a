/* Where a datapath flow runs.  Open vSwitch uses "offloaded" in two senses: a dump says it of the
 * flows in hardware, but upcall/show, and so the metric ovs.datapath_offloaded_flows, counts every
 * flow that tc or DPDK's flow API has taken.  That count is the sum of the first three kinds. */
#pragma once

#include "ovs/flow/analysis/groups.h"

enum dps_offload {
    DPS_OFFLOAD_HARDWARE,
    DPS_OFFLOAD_PARTIAL,     /* The NIC matches, and the datapath runs the actions. */
    DPS_OFFLOAD_TC_SOFTWARE, /* tc has the flow, but no NIC has, so it costs the host's CPUs. */
    DPS_OFFLOAD_NONE,
    DPS_N_OFFLOADS,
};

/* The name of a kind in JSON. */
const char *dps_offload_name(enum dps_offload offload);

/* Appends dps_offload_name(), or nothing for a flow that was dumped without -m. */
dps_key_maker dps_key_offload;
