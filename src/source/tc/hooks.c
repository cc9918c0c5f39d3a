#include "source/tc/hooks.h"

#include <linux/pkt_sched.h>
#include <stdio.h>

#include "base/slice.h"
#include "metric/event.h"
#include "source/common/tc_message.h"
#include "source/tc/filter.h"

/* An Open vSwitch that offloads has a filter for each flow, and to list 100,000 takes seconds. */
#define MAX_HOOK_FILTERS 4096
#define MAX_NAMESPACE_FILTERS 16384

#define KINDS_WITH_FILTERS "htb hfsc prio drr qfq ets multiq cbq fq_codel fq_pie sfq sfb cake"

/* What a dump of filters asks for.  It has no padding, so that its bytes can be compared. */
struct dps_tc_hook {
    int ifindex;
    uint32_t parent;
    uint32_t block; /* 0 unless its filters are shared. */
};

struct filter_listing {
    struct dps_tc_namespace *netns;
    struct dps_tc_place place;
    size_t n_filters, n_left; /* Of this hook; and how many more the namespace may have. */
};

/* Of a shared block, the messages have only the number. */
static struct dps_tc_hook key_of(struct dps_tc_hook hook)
{
    return hook.block ? (struct dps_tc_hook){ .block = hook.block } : hook;
}

static bool is_crowded(const struct dps_tc_namespace *netns, struct dps_tc_hook hook)
{
    hook = key_of(hook);
    return dps_intern_find(&netns->crowded, DPS_BYTES_OF(hook)) != DPS_NO_ID;
}

/* False if the interface has gone, or was not chosen. */
static bool find_place(const struct dps_tc_namespace *netns, struct dps_tc_hook hook,
                       struct dps_tc_place *place)
{
    *place = (struct dps_tc_place){ .direction = "" };
    if (hook.block)
        snprintf(place->block, sizeof place->block, "%u", hook.block);
    if (!hook.ifindex)
        return true;
    place->direction =
        hook.parent == TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_INGRESS) ? "ingress" : "egress";
    dps_tc_format_handle(TC_H_MAJ(hook.parent), place->qdisc);
    return dps_tc_channel_name(&netns->channel, hook.ifindex, place->interface) &&
           dps_names_match(netns->source->patterns, place->interface);
}

static void handle_notice(void *context, const struct nlmsghdr *message)
{
    struct dps_tc_namespace *netns = context;
    if (message->nlmsg_type != RTM_NEWTFILTER && message->nlmsg_type != RTM_DELTFILTER)
        return;

    /* The parent is as the user typed it, and an ingress qdisc takes any minor number. */
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    struct dps_tc_hook hook = { header->tcm_ifindex, TC_H_MAJ(header->tcm_parent) };
    if (hook.parent == TC_H_MAJ(TC_H_CLSACT))
        hook.parent |=
            TC_H_MIN(header->tcm_parent) == TC_H_MIN_EGRESS ? TC_H_MIN_EGRESS : TC_H_MIN_INGRESS;
    if ((uint32_t)header->tcm_ifindex == TCM_IFINDEX_MAGIC_BLOCK)
        hook = (struct dps_tc_hook){ .block = header->tcm_block_index };
    struct dps_tc_place place;
    if (is_crowded(netns, hook) || !find_place(netns, hook, &place))
        return;
    dps_tc_filter_tell(netns, &place, message);

    /* The counts in the notice of a change may be older than those of the last dump. */
    if (netns->keyed[DPS_TC_FILTERS].rows.n < MAX_NAMESPACE_FILTERS)
        dps_tc_filter_take(netns, &place, message, message->nlmsg_type == RTM_DELTFILTER);
}

void dps_tc_hooks_drain(struct dps_tc_namespace *netns)
{
    dps_netlink_drain(&netns->channel.notices, handle_notice, netns);
}

static void add_hook(struct dps_tc_namespace *netns, const struct nlmsghdr *message, uint32_t minor,
                     uint16_t block_attribute)
{
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    struct dps_tc_hook hook = { header->tcm_ifindex, header->tcm_handle | minor,
                                dps_netlink_number(dps_tc_attr(message, block_attribute), 0) };
    netns->out_of_memory |= !dps_array_push(&netns->hooks, hook);
}

/* The kernel's default qdiscs have no handle, by which a filter could be given to them. */
static void handle_qdisc(void *context, const struct nlmsghdr *message)
{
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    struct dps_slice kind = dps_slice_of(dps_netlink_text(dps_tc_attr(message, TCA_KIND)));
    if (dps_slice_index(kind, "ingress clsact") >= 0)
        add_hook(context, message, TC_H_MIN_INGRESS, TCA_INGRESS_BLOCK);
    if (dps_slice_is(kind, "clsact"))
        add_hook(context, message, TC_H_MIN_EGRESS, TCA_EGRESS_BLOCK);
    if (header->tcm_handle && dps_slice_index(kind, KINDS_WITH_FILTERS) >= 0)
        add_hook(context, message, 0, TCA_EGRESS_BLOCK);
}

static void handle_filter(void *context, const struct nlmsghdr *message)
{
    struct filter_listing *listing = context;
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    if (!listing->n_left || listing->n_filters == MAX_HOOK_FILTERS) {
        dps_tc_channel_asker(&listing->netns->channel)->is_abandoned = true;
        return;
    }
    listing->n_left--;

    /* A message without a handle only heads the filters of one pref. */
    listing->n_filters += header->tcm_handle != 0;
    dps_tc_filter_take(listing->netns, &listing->place, message, true);
}

/* The rest of an abandoned dump is still in the socket, so that is replaced. */
static int give_up(struct dps_tc_namespace *netns, struct dps_tc_hook hook, struct dps_error *err)
{
    if (!netns->crowded.keys.n)
        dps_event_warnf(&netns->channel.sample->events,
                        "tc: %s%s has too many filters to list: over %d on one hook, or %d in all",
                        *netns->channel.netns->label ? "namespace " : "the host",
                        netns->channel.netns->label, MAX_HOOK_FILTERS, MAX_NAMESPACE_FILTERS);
    hook = key_of(hook);
    netns->out_of_memory |= dps_intern(&netns->crowded, DPS_BYTES_OF(hook)) == DPS_NO_ID;
    dps_netlink_close(&netns->channel.requests);
    return dps_tc_channel_split(&netns->channel, RTM_DELTFILTER, err);
}

/* 'counts' has the number of filters of each shared block that has been listed in this reading. */
typedef DPS_MAP(size_t) block_counts;

static int list_hook(struct filter_listing *listing, struct dps_tc_hook hook, block_counts *counts,
                     struct dps_error *err)
{
    struct dps_tc_namespace *netns = listing->netns;
    struct dps_tc_place place;
    if (!find_place(netns, hook, &place))
        return 0;
    listing->place = place;
    if (hook.block)
        find_place(netns, key_of(hook), &listing->place);
    const size_t *known = dps_map_find(counts, DPS_BYTES_OF(hook.block));
    listing->n_filters = known ? *known : 0;

    int rc = 0;
    struct tcmsg which = { .tcm_ifindex = hook.ifindex, .tcm_parent = hook.parent };
    if (!known && !is_crowded(netns, hook))
        rc = dps_tc_channel_dump(&netns->channel, RTM_GETTFILTER, which, handle_filter, listing);
    if (rc == -ECANCELED)
        rc = give_up(netns, hook, err);
    else if (rc)
        rc = rc == -EINTR ? 0 : dps_fail(err, rc, "cannot list the filters of %s", place.interface);
    if (hook.block)
        netns->out_of_memory |= !dps_map_add(counts, DPS_BYTES_OF(hook.block), listing->n_filters);

    const char *labels[] = { place.interface, netns->channel.netns->label, place.direction,
                             place.qdisc, place.block };
    dps_keyed_set(&netns->keyed[DPS_TC_HOOKS], labels, DPS_TC_HOOK_CROWDED,
                  is_crowded(netns, hook));
    if (!is_crowded(netns, hook))
        dps_keyed_set(&netns->keyed[DPS_TC_HOOKS], labels, DPS_TC_HOOK_FILTERS, listing->n_filters);
    return rc;
}

int dps_tc_hooks_list(struct dps_tc_namespace *netns, struct dps_error *err)
{
    netns->hooks.n = 0;

    int rc = dps_tc_channel_dump(&netns->channel, RTM_GETQDISC, (struct tcmsg){ 0 }, handle_qdisc,
                                 netns);
    if (rc && rc != -EINTR)
        return dps_fail(err, rc, "cannot list the qdiscs");
    rc = netns->hooks.n ? dps_tc_channel_split(&netns->channel, RTM_DELTFILTER, err) : 0;

    struct filter_listing listing = { netns, .n_left = MAX_NAMESPACE_FILTERS };
    block_counts counts = { 0 };
    DPS_EACH (hook, &netns->hooks)
        rc = rc ?: list_hook(&listing, *hook, &counts, err);
    dps_map_free(&counts);
    return rc;
}
