#include "source/tc/filter.h"

#include <arpa/inet.h>
#include <linux/gen_stats.h>
#include <linux/pkt_cls.h>
#include <linux/tc_act/tc_bpf.h>
#include <linux/tc_act/tc_gact.h>
#include <linux/tc_act/tc_mirred.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "source/common/tc_message.h"
#include "source/tc/match.h"

/* Each kind numbers its attributes anew.  'police' is that of tc's older syntax, without "action".
 */
static const struct classifier {
    const char *kind;
    uint16_t actions, police, class;
    void (*put_match)(struct dps_buf *out, const struct nlattr *options, uint16_t protocol);
} classifiers[] = {
    { "u32", TCA_U32_ACT, TCA_U32_POLICE, TCA_U32_CLASSID, dps_tc_put_u32_match },
    { "flower", TCA_FLOWER_ACT, 0, TCA_FLOWER_CLASSID, dps_tc_put_flower_match },
    { "bpf", TCA_BPF_ACT, TCA_BPF_POLICE, TCA_BPF_CLASSID },
    { "matchall", TCA_MATCHALL_ACT, 0, TCA_MATCHALL_CLASSID },
    { "basic", TCA_BASIC_ACT, TCA_BASIC_POLICE, TCA_BASIC_CLASSID },
    { "fw", TCA_FW_ACT, TCA_FW_POLICE, TCA_FW_CLASSID },
    { "route", TCA_ROUTE4_ACT, TCA_ROUTE4_POLICE, TCA_ROUTE4_CLASSID },
    { "flow", TCA_FLOW_ACT, TCA_FLOW_POLICE },
    { "cgroup", TCA_CGROUP_ACT, TCA_CGROUP_POLICE },
    { NULL },
};

struct filter_reading {
    struct dps_tc_namespace *netns;
    struct dps_tc_row row;
    bool has_counts;
    unsigned n_rows;
};

struct action_reading {
    const char *kind;
    const struct nlattr *options;
    uint64_t packets, drops, overlimits;
    int target; /* The ifindex to which it redirects, or -1. */
};

static bool put_gact(struct dps_buf *out, const struct nlattr *options)
{
    struct tc_gact gact;
    struct tc_gact_p chance;
    dps_netlink_copy(&gact, dps_netlink_nested(options, TCA_GACT_PARMS));
    dps_netlink_copy(&chance, dps_netlink_nested(options, TCA_GACT_PROB));
    bool is_by_chance = chance.ptype && chance.paction == TC_ACT_SHOT;
    if (is_by_chance)
        dps_buf_printf(out, " random %s drop %u",
                       chance.ptype == PGACT_DETERM ? "determ" : "netrand", chance.pval);
    else
        dps_buf_puts(out, " drop");
    return is_by_chance || gact.action == TC_ACT_SHOT;
}

static bool put_police(struct dps_buf *out, const struct nlattr *options)
{
    struct tc_police police;
    dps_netlink_copy(&police, dps_netlink_nested(options, TCA_POLICE_TBF));
    uint64_t rate =
        dps_netlink_number(dps_netlink_nested(options, TCA_POLICE_RATE64), police.rate.rate);
    uint64_t packet_rate = dps_netlink_number(dps_netlink_nested(options, TCA_POLICE_PKTRATE64), 0);
    if (rate)
        dps_tc_put_bucket(out, rate, police.burst);
    if (packet_rate)
        dps_buf_printf(out, " pkts_rate %llu", (unsigned long long)packet_rate);
    if (police.mtu && police.mtu != UINT32_MAX)
        dps_buf_printf(out, " mtu %ub", police.mtu);
    return police.action == TC_ACT_SHOT ||
           dps_netlink_number(dps_netlink_nested(options, TCA_POLICE_RESULT), 0) == TC_ACT_SHOT;
}

/* A redirect that fails is counted as over a limit, and its packet is dropped. */
static bool put_mirred(struct dps_buf *out, const struct dps_tc_channel *channel,
                       struct action_reading *action)
{
    struct tc_mirred mirred;
    dps_netlink_copy(&mirred, dps_netlink_nested(action->options, TCA_MIRRED_PARMS));
    if (mirred.eaction != TCA_EGRESS_REDIR && mirred.eaction != TCA_INGRESS_REDIR)
        return false;
    char name[IF_NAMESIZE] = "*";
    dps_tc_channel_name(channel, (int)mirred.ifindex, name);
    dps_buf_printf(out, " %s redirect dev %s",
                   mirred.eaction == TCA_EGRESS_REDIR ? "egress" : "ingress", name);
    action->drops = action->overlimits;
    action->target = (int)mirred.ifindex;
    return true;
}

static bool is_down(const struct dps_tc_channel *channel, int ifindex)
{
    struct ifreq request = { 0 };
    return !dps_tc_channel_name(channel, ifindex, request.ifr_name) ||
           ioctl(mnl_socket_get_fd(channel->notices.socket), SIOCGIFFLAGS, &request) ||
           !(request.ifr_flags & IFF_RUNNING);
}

static void take_action(struct filter_reading *filter, struct action_reading *action, int order)
{
    struct dps_tc_row row = filter->row;
    struct dps_buf *words = &filter->netns->source->action;
    dps_buf_clear(words);
    dps_buf_puts(words, action->kind);
    action->target = -1;
    bool can_drop = false;
    if (!strcmp(action->kind, "gact")) {
        can_drop = put_gact(words, action->options);
    } else if (!strcmp(action->kind, "police")) {
        can_drop = put_police(words, action->options);
    } else if (!strcmp(action->kind, "mirred")) {
        can_drop = put_mirred(words, &filter->netns->channel, action);
    } else if (!strcmp(action->kind, "bpf")) {
        can_drop = true;
        row.program_id = dps_netlink_number(dps_netlink_nested(action->options, TCA_ACT_BPF_ID), 0);
        row.program = dps_netlink_text(dps_netlink_nested(action->options, TCA_ACT_BPF_NAME));
    }
    if (!can_drop && !action->drops)
        return;

    row.action = dps_buf_str(words);
    snprintf(row.order, sizeof row.order, "%d", order);
    filter->n_rows++;
    struct dps_values *values = dps_tc_row_values(filter->netns, &row);
    if (!values || !filter->has_counts)
        return;
    dps_values_set(values, DPS_TC_DROPS, action->drops);
    dps_values_set(values, DPS_TC_PACKETS, action->packets);
    if (action->target >= 0)
        dps_values_set(values, DPS_TC_TARGET_DOWN,
                       is_down(&filter->netns->channel, action->target));
}

static void take_actions(struct filter_reading *filter, const struct nlattr *actions)
{
    const struct nlattr *nest;
    mnl_attr_for_each_nested(nest, actions)
    {
        const struct nlattr *stats = dps_netlink_nested(nest, TCA_ACT_STATS);
        struct gnet_stats_basic basic;
        struct gnet_stats_queue queue;
        dps_netlink_copy(&basic, dps_netlink_nested(stats, TCA_STATS_BASIC));
        dps_netlink_copy(&queue, dps_netlink_nested(stats, TCA_STATS_QUEUE));
        struct action_reading action = {
            dps_netlink_text(dps_netlink_nested(nest, TCA_ACT_KIND)),
            dps_netlink_nested(nest, TCA_ACT_OPTIONS),
            dps_netlink_number(dps_netlink_nested(stats, TCA_STATS_PKT64), basic.packets),
            queue.drops,
            queue.overlimits,
        };
        take_action(filter, &action, mnl_attr_get_type(nest));
    }
}

static void name_filter(struct dps_tc_row *row, const struct nlmsghdr *message)
{
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    uint32_t handle = header->tcm_handle;
    row->kind = dps_netlink_text(dps_tc_attr(message, TCA_KIND));
    snprintf(row->chain, sizeof row->chain, "%u",
             (uint32_t)dps_netlink_number(dps_tc_attr(message, TCA_CHAIN), 0));
    snprintf(row->pref, sizeof row->pref, "%u", TC_H_MAJ(header->tcm_info) >> 16);
    if (!strcmp(row->kind, "u32"))
        snprintf(row->handle, sizeof row->handle, "%x:%.0x:%x", TC_U32_USERHTID(handle),
                 TC_U32_HASH(handle), TC_U32_NODE(handle));
    else
        snprintf(row->handle, sizeof row->handle, "%#x", handle);
    if (strcmp(row->kind, "bpf") != 0)
        return;
    const struct nlattr *options = dps_tc_attr(message, TCA_OPTIONS);
    row->program_id = dps_netlink_number(dps_netlink_nested(options, TCA_BPF_ID), 0);
    row->program = dps_netlink_text(dps_netlink_nested(options, TCA_BPF_NAME));
    if (dps_netlink_number(dps_netlink_nested(options, TCA_BPF_FLAGS), 0) & TCA_BPF_FLAG_ACT_DIRECT)
        row->action = "direct-action";
}

/* The number 0 stands for an attribute that the kind lacks. */
static const struct nlattr *option(const struct nlattr *options, uint16_t type)
{
    return type ? dps_netlink_nested(options, type) : NULL;
}

void dps_tc_filter_take(struct dps_tc_namespace *netns, const struct dps_tc_place *place,
                        const struct nlmsghdr *message, bool has_counts)
{
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *options = dps_tc_attr(message, TCA_OPTIONS);
    struct filter_reading filter = { netns, { place }, has_counts };
    name_filter(&filter.row, message);
    const struct classifier *classifier = classifiers;
    while (classifier->kind && strcmp(classifier->kind, filter.row.kind) != 0)
        classifier++;

    struct dps_buf *match = &netns->source->match;
    dps_buf_clear(match);
    if (classifier->put_match)
        classifier->put_match(match, options, ntohs(TC_H_MIN(header->tcm_info)));
    filter.row.match = match->len ? dps_buf_str(match) + 1 : NULL;
    uint32_t class = dps_netlink_number(option(options, classifier->class), 0);
    if (class && *place->qdisc && strcmp(place->qdisc, "ffff:") != 0)
        dps_tc_format_handle(class, filter.row.class);

    /* With direct action, the program's result is the verdict, and no action runs. */
    if (!filter.row.action && option(options, classifier->actions))
        take_actions(&filter, option(options, classifier->actions));
    struct tc_stats stats;
    dps_netlink_copy(&stats, dps_tc_attr(message, TCA_STATS));
    struct action_reading police = { "police", option(options, classifier->police), stats.packets,
                                     stats.drops };
    if (police.options)
        take_action(&filter, &police, 1);
    if (!filter.n_rows && (filter.row.action || *filter.row.class))
        dps_tc_row_values(netns, &filter.row);
}

void dps_tc_filter_tell(struct dps_tc_namespace *netns, const struct dps_tc_place *place,
                        const struct nlmsghdr *message)
{
    struct dps_tc_row row = { 0 };
    name_filter(&row, message);
    const char *program = row.program_id ? dps_tc_program_name(netns->source, row.program_id) : "";
    char filter[DPS_BPF_NAME_BYTES + 64] = "all filters were";
    if (*row.kind)
        snprintf(filter, sizeof filter, "filter %s pref %s%s%s%s was", row.kind, row.pref,
                 *program ? " (" : "", program, *program ? ")" : "");
    bool is_block = *place->block;
    dps_tc_channel_change(&netns->channel, DPS_TC_CHANGE_EVENT, place->interface, "%s %s %s %s",
                          filter, message->nlmsg_type == RTM_NEWTFILTER ? "set on" : "removed from",
                          is_block ? "block" : place->interface,
                          is_block ? place->block : place->direction);
}
