#include "source/tc/programs.h"

#include <stdio.h>

#include "metric/event.h"
#include "source/common/tc_message.h"

/* The program of a netkit pair's peer is attached through the primary, and sees what comes in by
 * it.
 */
static const struct device_hook {
    enum dps_bpf_device_hook type;
    const char *kind, *direction;
} device_hooks[] = {
    { DPS_TCX_INGRESS, "tcx", "ingress" },
    { DPS_TCX_EGRESS, "tcx", "egress" },
    { DPS_NETKIT_PEER, "netkit", "ingress" },
    { DPS_NETKIT_PRIMARY, "netkit", "egress" },
};

/* It has no padding, so that its bytes can be compared. */
struct dps_tc_program {
    char interface[IF_NAMESIZE];
    uint32_t hook; /* An index of 'device_hooks'. */
    uint32_t id;
};

static void query(struct dps_tc_namespace *netns, int ifindex, struct dps_tc_program program)
{
    const struct device_hook *hook = &device_hooks[program.hook];
    uint32_t ids[DPS_MAX_HOOK_PROGRAMS];
    int n = netns->source->is_refused ? 0 : dps_bpf_query_device(ifindex, hook->type, ids);
    if (n == -EPERM) {
        netns->source->is_refused = true;
        dps_event_warn(&netns->channel.sample->events,
                       "tc: cannot see tcx and netkit programs (needs CAP_NET_ADMIN)");
    }

    /* Other failures mean that the interface has just gone, or that it lacks the hook. */
    struct dps_tc_place place = { .direction = hook->direction };
    memcpy(place.interface, program.interface, sizeof place.interface);
    for (int i = 0; i < n; i++) {
        program.id = ids[i];
        netns->out_of_memory |= !dps_array_push(&netns->programs, program);
        dps_tc_row_values(netns, &(struct dps_tc_row){ &place, hook->kind, .program_id = ids[i] });
    }
}

static void handle_link(void *context, const struct nlmsghdr *message)
{
    struct dps_tc_namespace *netns = context;
    const struct ifinfomsg *link = mnl_nlmsg_get_payload(message);
    const struct nlattr *info = dps_netlink_link_attr(message, IFLA_LINKINFO);
    const char *kind = dps_netlink_text(dps_netlink_nested(info, IFLA_INFO_KIND));
    struct dps_tc_program program = { 0 };
    snprintf(program.interface, sizeof program.interface, "%s",
             dps_netlink_text(dps_netlink_link_attr(message, IFLA_IFNAME)));
    if (!dps_names_match(netns->source->patterns, program.interface))
        return;
    for (; program.hook < DPS_COUNT(device_hooks); program.hook++) {
        const char *wanted = device_hooks[program.hook].kind;
        if (!strcmp(wanted, "tcx") || !strcmp(wanted, kind))
            query(netns, link->ifi_index, program);
    }
}

/* It runs inside the namespace, because bpf_prog_query() takes an ifindex of the caller's. */
static int search(void *context, struct dps_error *err)
{
    struct dps_tc_namespace *netns = context;
    int rc = dps_netlink_dump_links(dps_tc_channel_asker(&netns->channel), handle_link, netns);
    return rc && rc != -EINTR ? dps_fail(err, rc, "cannot list the interfaces") : 0;
}

static int compare_programs(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct dps_tc_program));
}

typedef __typeof__(((struct dps_tc_namespace *)0)->programs) program_list;

/* Tells of those of 'these' that 'others' lacks. */
static void tell(struct dps_tc_namespace *netns, const program_list *these,
                 const program_list *others, const char *how)
{
    DPS_EACH (program, these) {
        if (others->n && bsearch(program, others->at, others->n, sizeof *program, compare_programs))
            continue;
        const struct device_hook *hook = &device_hooks[program->hook];
        const char *name = dps_tc_program_name(netns->source, program->id);
        dps_tc_channel_change(&netns->channel, DPS_TC_CHANGE_EVENT, program->interface,
                              "%s program %s%s(id %u) was %s %s %s", hook->kind, name,
                              *name ? " " : "", program->id, how, program->interface,
                              hook->direction);
    }
}

int dps_tc_programs_search(struct dps_tc_namespace *netns, struct dps_error *err)
{
    if (netns->source->is_refused)
        return 0;
    program_list before = netns->programs;
    netns->programs = (program_list){ 0 };
    int rc = dps_netns_enter(netns->channel.netns, search, netns, err);
    dps_array_sort(&netns->programs, compare_programs);
    if (!rc && netns->has_searched) {
        tell(netns, &before, &netns->programs, "detached from");
        tell(netns, &netns->programs, &before, "attached to");
    }
    netns->has_searched = !rc;
    dps_array_free(&before);
    return rc;
}
