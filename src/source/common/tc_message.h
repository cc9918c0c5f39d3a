/* Reads tc's netlink messages, and words their values as tc does. */
#pragma once

#include "base/buf.h"
#include "source/common/netlink.h"

#define DPS_TC_TICK_NS 64

/* An attribute of a message about a qdisc, a class or a filter. */
static inline const struct nlattr *dps_tc_attr(const struct nlmsghdr *message, uint16_t type)
{
    return dps_netlink_attr(message, sizeof(struct tcmsg), type);
}

/* Writes a handle or a parent as tc does: "1:", "1:10", ":3", "0:" or "root". */
#define DPS_TC_HANDLE_BYTES 16
void dps_tc_format_handle(uint32_t handle, char text[DPS_TC_HANDLE_BYTES]);

/* Appends " NAME 1Mbit". */
void dps_tc_put_rate(struct dps_buf *out, const char *name, uint64_t bytes_per_s);

/* Appends " rate 1Mbit burst 1600b".  The kernel keeps a burst as the time that it takes to send.
 */
void dps_tc_put_bucket(struct dps_buf *out, uint64_t bytes_per_s, uint32_t burst_ticks);
