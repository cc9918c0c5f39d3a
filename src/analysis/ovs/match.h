/* Holds the flows that the kernel has dropped against the matches of Open vSwitch.  The kernel says
 * whose packets its datapath dropped, but not by which OpenFlow flow or ACL. */
#pragma once

#include "analysis/losses/case.h"

/* In rising order of likelihood. */
enum dps_ovs_fit {
    DPS_OVS_CONTRADICTS, /* The match excludes the flow. */
    DPS_OVS_UNTESTED,    /* It says nothing that a flow's addresses, protocol and ports can show. */
    DPS_OVS_FITS,        /* It says such things, and the flow has them all. */
};

/* 'match' is that of an OpenFlow flow, "udp,tp_dst=53", or of an ACL, "udp && udp.dst == 53".
 * Masks, sets and alternatives are untested. */
enum dps_ovs_fit dps_ovs_match_fit(const char *match, const struct dps_lost_flow *flow);
