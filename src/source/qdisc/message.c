#include "source/qdisc/message.h"

#include <linux/gen_stats.h>
#include <linux/pkt_sched.h>
#include <stdio.h>

#include "base/array.h"
#include "base/slice.h"

#define FIELD(type, member) offsetof(struct type, member), sizeof(((struct type *)0)->member)

/* Where each metric is among the attributes of TCA_STATS2. */
static const struct field {
    int metric;
    uint16_t attribute;
    size_t offset, size;
    const char *kind; /* Each kind has its own layout of TCA_STATS_APP. */
} fields[] = {
    { DPS_QDISC_BYTES, TCA_STATS_BASIC, FIELD(gnet_stats_basic, bytes) },
    { DPS_QDISC_PACKETS, TCA_STATS_BASIC, FIELD(gnet_stats_basic, packets) },
    { DPS_QDISC_PACKETS, TCA_STATS_PKT64, 0, sizeof(uint64_t) }, /* Overrides the row above. */
    { DPS_QDISC_DROPS, TCA_STATS_QUEUE, FIELD(gnet_stats_queue, drops) },
    { DPS_QDISC_OVERLIMITS, TCA_STATS_QUEUE, FIELD(gnet_stats_queue, overlimits) },
    { DPS_QDISC_REQUEUES, TCA_STATS_QUEUE, FIELD(gnet_stats_queue, requeues) },
    { DPS_QDISC_BACKLOG_PACKETS, TCA_STATS_QUEUE, FIELD(gnet_stats_queue, qlen) },
    { DPS_QDISC_BACKLOG_BYTES, TCA_STATS_QUEUE, FIELD(gnet_stats_queue, backlog) },
    { DPS_QDISC_MARKS, TCA_STATS_APP, FIELD(tc_fq_codel_xstats, qdisc_stats.ecn_mark), "fq_codel" },
    { DPS_QDISC_THRESHOLD_MARKS, TCA_STATS_APP, FIELD(tc_fq_codel_xstats, qdisc_stats.ce_mark),
      "fq_codel" },
    { DPS_QDISC_MARKS, TCA_STATS_APP, FIELD(tc_codel_xstats, ecn_mark), "codel" },
    { DPS_QDISC_THRESHOLD_MARKS, TCA_STATS_APP, FIELD(tc_codel_xstats, ce_mark), "codel" },
    { DPS_QDISC_THRESHOLD_MARKS, TCA_STATS_APP, FIELD(tc_fq_qd_stats, ce_mark), "fq" },
    { DPS_QDISC_MARKS, TCA_STATS_APP, FIELD(tc_red_xstats, marked), "red" },
    { DPS_QDISC_MARKS, TCA_STATS_APP, FIELD(tc_choke_xstats, marked), "choke" },
    { DPS_QDISC_MARKS, TCA_STATS_APP, FIELD(tc_sfb_xstats, marked), "sfb" },
    { DPS_QDISC_MARKS, TCA_STATS_APP, FIELD(tc_pie_xstats, ecn_mark), "pie" },
    { DPS_QDISC_MARKS, TCA_STATS_APP, FIELD(tc_fq_pie_xstats, ecn_mark), "fq_pie" },
};

static void read_field(struct dps_qdisc_reading *reading, const struct field *field,
                       const struct nlattr *stats)
{
    const struct nlattr *attr = dps_netlink_nested(stats, field->attribute);
    if (!attr || mnl_attr_get_payload_len(attr) < field->offset + field->size)
        return;
    union {
        uint32_t narrow;
        uint64_t wide;
    } value = { 0 };
    memcpy(&value, (const char *)mnl_attr_get_payload(attr) + field->offset, field->size);
    reading->raw[field->metric] = field->size == sizeof value.wide ? value.wide : value.narrow;
    reading->present |= DPS_BIT(field->metric);
}

bool dps_qdisc_parse(const struct nlmsghdr *message, struct dps_qdisc_reading *reading)
{
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *kind = dps_netlink_attr(message, sizeof *header, TCA_KIND);
    if (!kind || mnl_attr_validate(kind, MNL_TYPE_NUL_STRING) ||
        !strcmp(mnl_attr_get_str(kind), "noqueue") || !strcmp(mnl_attr_get_str(kind), "noop"))
        return false;

    *reading = (struct dps_qdisc_reading){
        .id = { header->tcm_ifindex, header->tcm_handle, header->tcm_parent },
    };
    snprintf(reading->id.kind, sizeof reading->id.kind, "%s", mnl_attr_get_str(kind));
    const struct nlattr *stats = dps_netlink_attr(message, sizeof *header, TCA_STATS2);
    for (size_t i = 0; i < DPS_COUNT(fields); i++) {
        if (!fields[i].kind || !strcmp(fields[i].kind, reading->id.kind))
            read_field(reading, &fields[i], stats);
    }
    reading->has_wide_packets = reading->raw[DPS_QDISC_PACKETS] > UINT32_MAX;
    return reading->present != 0;
}

/* Whether a counter of 32 bits has risen.  If it reads lower than before, it has wrapped or fallen;
 * a wrap is believed if the increase is under half the range, or if the bytes bear it out. */
static bool has_risen(const struct dps_qdisc_reading *now, const struct dps_qdisc_reading *last,
                      size_t metric)
{
    uint32_t before = (uint32_t)last->raw[metric], increase = (uint32_t)now->raw[metric] - before;
    return now->raw[metric] >= before || increase <= INT32_MAX ||
           (metric == DPS_QDISC_PACKETS &&
            increase <= now->raw[DPS_QDISC_BYTES] - last->raw[DPS_QDISC_BYTES]);
}

bool dps_qdisc_extend(struct dps_qdisc_reading *now, const struct dps_qdisc_reading *last)
{
    if (now->raw[DPS_QDISC_BYTES] < last->raw[DPS_QDISC_BYTES] ||
        !has_risen(now, last, DPS_QDISC_DROPS))
        return false;

    /* Any other counter that is in doubt shows as reset, which costs the drops nothing. */
    bool are_packets_wide = now->has_wide_packets || last->has_wide_packets;
    for (size_t metric = 0; metric < DPS_QDISC_BYTES; metric++) {
        if (!(metric == DPS_QDISC_PACKETS && are_packets_wide) && has_risen(now, last, metric))
            now->raw[metric] = last->raw[metric] + (uint32_t)(now->raw[metric] - last->raw[metric]);
    }
    return true;
}
