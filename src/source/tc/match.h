/* What a u32 or flower filter asks of a packet's protocol, addresses and ports, in flower's words:
 * "ip_proto udp dst_ip 10.0.0.0/24 dst_port 9000".  The filter may ask more. */
#pragma once

#include "base/buf.h"
#include "source/common/netlink.h"

/* These append each word after a blank.  'protocol' is the filter's, such as ETH_P_IP. */
void dps_tc_put_u32_match(struct dps_buf *out, const struct nlattr *options, uint16_t protocol);
void dps_tc_put_flower_match(struct dps_buf *out, const struct nlattr *options, uint16_t protocol);
