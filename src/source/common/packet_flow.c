#include "source/common/packet_flow.h"

#include <stdio.h>

int dps_packet_family(const struct dps_packet_flow *flow)
{
    if (!(flow->known & DPS_PACKET_HAS_DESTINATION))
        return AF_UNSPEC;
    return flow->ethertype == ETH_P_IPV6 ? AF_INET6 : AF_INET;
}

void dps_packet_protocol_name(const struct dps_packet_flow *flow,
                              char name[DPS_PROTOCOL_NAME_BYTES])
{
    static const char *const names[256] = {
        [IPPROTO_TCP] = "tcp",
        [IPPROTO_UDP] = "udp",
        [IPPROTO_ICMP] = "icmp",
        [IPPROTO_ICMPV6] = "icmp6",
    };
    bool has_protocol = flow->known & DPS_PACKET_HAS_PROTOCOL;
    const char *known = has_protocol                   ? names[flow->protocol]
                        : flow->ethertype == ETH_P_ARP ? "arp"
                                                       : NULL;
    *name = 0;
    if (known)
        snprintf(name, DPS_PROTOCOL_NAME_BYTES, "%s", known);
    else if (has_protocol)
        snprintf(name, DPS_PROTOCOL_NAME_BYTES, "%u", flow->protocol);
    else if (flow->ethertype && flow->ethertype != ETH_P_IP && flow->ethertype != ETH_P_IPV6)
        snprintf(name, DPS_PROTOCOL_NAME_BYTES, "0x%04x", flow->ethertype);
}
