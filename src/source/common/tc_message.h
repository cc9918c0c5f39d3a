/* Reads tc's netlink messages, whose structs grow from one kernel to the next, and words their
 * values as tc does. */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "source/common/netlink.h"

#define DPS_TC_TICK_NS 64

/* Fills '*value' from the start of an attribute, which may be NULL.  What it lacks is zero. */
#define dps_tc_copy(value, attr) dps_tc_copy_bytes(value, sizeof *(value), attr)

static inline bool dps_tc_copy_bytes(void *value, size_t size, const struct nlattr *attr)
{
    memset(value, 0, size);
    if (attr)
        memcpy(value, mnl_attr_get_payload(attr), DPS_MIN(size, mnl_attr_get_payload_len(attr)));
    return attr;
}

/* An unsigned attribute of 32 or 64 bits, or else 'fallback'. */
static inline uint64_t dps_tc_number(const struct nlattr *attr, uint64_t fallback)
{
    size_t len = attr ? mnl_attr_get_payload_len(attr) : 0;
    return len == 8 ? mnl_attr_get_u64(attr) : len == 4 ? mnl_attr_get_u32(attr) : fallback;
}

/* A terminated text, or else "". */
static inline const char *dps_tc_text(const struct nlattr *attr)
{
    return attr && !mnl_attr_validate(attr, MNL_TYPE_NUL_STRING) ? mnl_attr_get_str(attr) : "";
}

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
