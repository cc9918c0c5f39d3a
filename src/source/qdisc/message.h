/* What the kernel says of one qdisc over netlink, and the metrics that we make of it. */
#pragma once

#include "metric/table.h"
#include "source/common/tc_message.h"

/* Those before DPS_QDISC_BYTES are counters of 32 bits in the kernel, but for the packets from
 * Linux 5.5 on. */
enum {
    DPS_QDISC_DROPS,
    DPS_QDISC_OVERLIMITS,
    DPS_QDISC_REQUEUES,
    DPS_QDISC_MARKS,
    DPS_QDISC_THRESHOLD_MARKS,
    DPS_QDISC_PACKETS,
    DPS_QDISC_BYTES,
    DPS_QDISC_BACKLOG_PACKETS,
    DPS_QDISC_BACKLOG_BYTES,
    DPS_QDISC_N_METRICS
};

/* The blocks of the source's sample. */
enum {
    DPS_QDISC_QUEUES,
    DPS_QDISC_SETTINGS,
    DPS_QDISC_CLASSES,
    DPS_QDISC_CLASS_SETTINGS
};

/* It has no padding, so that its bytes can be compared. */
struct dps_qdisc_id {
    int ifindex;
    uint32_t handle, parent;
    char kind[16];
};

struct dps_qdisc_reading {
    struct dps_qdisc_id id;
    uint64_t present; /* A bit for each of 'raw'. */
    uint64_t raw[DPS_QDISC_N_METRICS];
    bool has_wide_packets; /* The kernel gave all 64 bits, as it does once 32 are too few. */
};

/* Takes RTM_NEWQDISC or RTM_DELQDISC.  False for a qdisc that counts nothing, such as noqueue. */
bool dps_qdisc_parse(const struct nlmsghdr *message, struct dps_qdisc_reading *reading);

/* Extends the counters of 32 bits in 'now' from 'last', which has been extended.  Returns false,
 * and changes nothing, if the counts have not wrapped but fallen, as the sums of mq do when one of
 * its children is replaced. */
bool dps_qdisc_extend(struct dps_qdisc_reading *now, const struct dps_qdisc_reading *last);
