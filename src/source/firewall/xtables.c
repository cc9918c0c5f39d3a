#include "source/firewall/xtables.h"

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/xt_NFQUEUE.h>
#include <linux/netfilter/xt_conntrack.h>
#include <linux/netfilter/xt_limit.h>
#include <linux/netfilter/xt_multiport.h>
#include <linux/netfilter/xt_tcpudp.h>

/* A copy is aligned, and has zeros where an older revision of the struct ends. */
union xtables_info {
    struct xt_tcp tcp;
    struct xt_udp udp;
    uint8_t icmp[4];
    struct xt_multiport_v1 multiport;
    struct xt_conntrack_mtinfo2 conntrack;
    struct xt_rateinfo limit;
    struct xt_NFQ_info_v3 queue;
};

static union xtables_info copy_of(struct dps_slice bytes)
{
    union xtables_info info;
    memset(&info, 0, sizeof info);
    if (bytes.len)
        memcpy(&info, bytes.at, DPS_MIN(bytes.len, sizeof info));
    return info;
}

static struct dps_rule_range port_range(uint16_t low, uint16_t high)
{
    return (struct dps_rule_range){ { { low >> 8, low & 0xff } }, { { high >> 8, high & 0xff } } };
}

static void say_ports(struct dps_firewall_rule *rule, bool is_destination, bool is_negated,
                      const struct dps_rule_range *ranges, size_t n)
{
    const struct dps_nft_field *field =
        dps_nft_payload_field(NFT_PAYLOAD_TRANSPORT_HEADER, is_destination ? 2 : 0, 0, 0);
    dps_rule_say_ranges(rule, field, is_negated ? "!=" : "", ranges, n);
}

static void say_port_pair(struct dps_firewall_rule *rule, const uint16_t *source,
                          const uint16_t *destination, unsigned inverted)
{
    for (unsigned i = 0; i < 2; i++) {
        const uint16_t *ports = i ? destination : source;
        struct dps_rule_range range = port_range(ports[0], ports[1]);
        bool is_negated = inverted & (i ? XT_TCP_INV_DSTPT : XT_TCP_INV_SRCPT);
        if (ports[0] || ports[1] != UINT16_MAX || is_negated)
            say_ports(rule, i, is_negated, &range, 1);
    }
}

static void say_multiport(struct dps_firewall_rule *rule, const struct xt_multiport_v1 *info)
{
    struct dps_rule_range ranges[XT_MULTI_PORTS];
    size_t n = 0, count = DPS_MIN(info->count, XT_MULTI_PORTS);
    for (size_t i = 0; i < count; i++) {
        uint16_t low = info->ports[i];
        i += info->pflags[i] && i + 1 < count;
        ranges[n++] = port_range(low, info->ports[i]);
    }
    say_ports(rule, info->flags == XT_MULTIPORT_DESTINATION, info->invert, ranges, n);
}

static void say_conntrack(struct dps_firewall_rule *rule, const struct xt_conntrack_mtinfo2 *info)
{
    /* iptables has the bit of UNTRACKED two places above nft's, after those of SNAT and DNAT. */
    uint32_t states = info->state_mask & 0xf;
    states |= info->state_mask & XT_CONNTRACK_STATE_UNTRACKED ? 1 << 6 : 0;
    bool is_plain = info->match_flags & XT_CONNTRACK_STATE &&
                    !(info->state_mask & (XT_CONNTRACK_STATE_SNAT | XT_CONNTRACK_STATE_DNAT));
    if (is_plain) {
        struct dps_rule_range range = { 0 };
        memcpy(&range.low, &states, sizeof states);
        range.high = range.low;
        dps_rule_say_ranges(rule, dps_nft_ct_field(NFT_CT_STATE),
                            info->invert_flags & XT_CONNTRACK_STATE ? "!" : "", &range, 1);
    }
    if (!is_plain || info->match_flags & ~(XT_CONNTRACK_STATE | XT_CONNTRACK_STATE_ALIAS))
        dps_rule_say_unknown(rule);
}

/* The options of icmp and icmp6: a type, a range of codes, and a flag that negates them. */
static void say_icmp(struct dps_firewall_rule *rule, unsigned protocol, const uint8_t info[4])
{
    bool has_code = info[1] != 0 || info[2] != UINT8_MAX;
    if (protocol == IPPROTO_ICMP && info[0] == UINT8_MAX && !info[3])
        return;
    if (info[3] || (has_code && info[1] != info[2])) {
        dps_rule_say_unknown(rule);
        return;
    }
    struct dps_rule_range type = { { { info[0] } }, { { info[0] } } };
    dps_rule_say_ranges(rule, dps_nft_payload_field(NFT_PAYLOAD_TRANSPORT_HEADER, 0, 0, protocol),
                        "", &type, 1);
    if (has_code)
        dps_rule_say(rule, "%s code %u", protocol == IPPROTO_ICMP ? "icmp" : "icmpv6", info[1]);
}

static const struct xtables_period {
    uint64_t seconds;
    const char *name;
} periods[] = {
    { 1, "second" }, { 60, "minute" }, { 3600, "hour" }, { 86400, "day" }, { 604800, "week" },
};

void dps_rule_say_limit(struct dps_firewall_rule *rule, bool is_over, uint64_t rate,
                        const char *unit, uint64_t seconds)
{
    for (size_t i = 0; i < DPS_COUNT(periods); i++) {
        if (periods[i].seconds == seconds) {
            dps_rule_say(rule, "limit rate %s%llu%s/%s", is_over ? "over " : "",
                         (unsigned long long)rate, unit, periods[i].name);
            return;
        }
    }
    dps_rule_say_unknown(rule);
}

/* iptables keeps the time between two packets.  This takes the shortest period that has a whole
 * number of them, give or take what that time was rounded by. */
static void say_limit(struct dps_firewall_rule *rule, uint64_t gap)
{
    const struct xtables_period *period = periods;
    while (period < periods + DPS_COUNT(periods) - 1 &&
           period->seconds * XT_LIMIT_SCALE / gap < period->seconds * XT_LIMIT_SCALE % gap)
        period++;
    dps_rule_say_limit(rule, false, period->seconds * XT_LIMIT_SCALE / gap, "", period->seconds);
}

void dps_xtables_match(struct dps_firewall_rule *rule, const char *name, unsigned revision,
                       struct dps_slice bytes)
{
    union xtables_info info = copy_of(bytes);
    if (!strcmp(name, "comment")) {
        dps_buf_clear(&rule->comment);
        dps_buf_put_slice(&rule->comment, dps_slice_cut(&bytes, '\0'));
    } else if (!strcmp(name, "tcp")) {
        say_port_pair(rule, info.tcp.spts, info.tcp.dpts, info.tcp.invflags);
        if (info.tcp.option || info.tcp.flg_mask)
            dps_rule_say_unknown(rule);
    } else if (!strcmp(name, "udp")) {
        say_port_pair(rule, info.udp.spts, info.udp.dpts, info.udp.invflags);
    } else if (!strcmp(name, "icmp") || !strcmp(name, "icmp6")) {
        say_icmp(rule, name[4] ? IPPROTO_ICMPV6 : IPPROTO_ICMP, info.icmp);
    } else if (!strcmp(name, "multiport") && revision == 1 &&
               info.multiport.flags != XT_MULTIPORT_EITHER) {
        say_multiport(rule, &info.multiport);
    } else if (!strcmp(name, "conntrack") && revision >= 2) {
        say_conntrack(rule, &info.conntrack);
    } else if (!strcmp(name, "limit") && info.limit.avg) {
        say_limit(rule, info.limit.avg);
    } else {
        dps_rule_say_unknown(rule);
    }
}

void dps_rule_decide_queue(struct dps_firewall_rule *rule, unsigned first, unsigned n, bool bypass)
{
    dps_rule_decide(rule, "queue %sto %u", bypass ? "flags bypass " : "", first);
    if (n > 1)
        dps_buf_printf(&rule->verdict, "-%u", first + n - 1);
}

void dps_xtables_target(struct dps_firewall_rule *rule, const char *name, struct dps_slice bytes)
{
    union xtables_info info = copy_of(bytes);
    if (!strcmp(name, "REJECT")) {
        dps_rule_decide(rule, "reject");
    } else if (!strcmp(name, "NFQUEUE")) {
        dps_rule_decide_queue(rule, info.queue.queuenum, info.queue.queues_total,
                              info.queue.flags & NFQ_FLAG_BYPASS);
    }
}
