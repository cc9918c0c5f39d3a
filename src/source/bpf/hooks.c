#include "source/bpf/hooks.h"

#include <bpf/bpf.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <net/if.h>
#include <stdio.h>
#include <unistd.h>

#include "source/common/bpf_query.h"
#include "source/common/netlink.h"

struct interface {
    int ifindex;
    char name[IF_NAMESIZE];
    int n_tc_directions; /* An ingress qdisc has one, clsact has two. */
};

struct hook_search {
    const char *netns; /* Empty for our own. */
    dps_hook_fn *found;
    void *context;
    DPS_ARRAY(struct interface) interfaces;
    bool out_of_memory;

    /* What is being searched. */
    const struct interface *interface;
    const char *direction;
};

static const char *const directions[] = { " ingress", " egress" };

static void report(const struct hook_search *search, const char *hook, uint32_t id)
{
    char place[256];
    snprintf(place, sizeof place, "%s %s%s%s%s", hook, search->interface->name, search->direction,
             *search->netns ? ", netns " : "", search->netns);
    search->found(search->context, id, place);
}

static void handle_link(void *context, const struct nlmsghdr *message)
{
    static const struct {
        uint16_t type;
        const char *hook;
    } modes[] = {
        { IFLA_XDP_DRV_PROG_ID, "xdp" },
        { IFLA_XDP_SKB_PROG_ID, "xdpgeneric" },
        { IFLA_XDP_HW_PROG_ID, "xdpoffload" },
    };
    struct hook_search *search = context;
    const struct ifinfomsg *info = mnl_nlmsg_get_payload(message);
    const struct nlattr *name = dps_netlink_attr(message, sizeof *info, IFLA_IFNAME);
    const struct nlattr *xdp = dps_netlink_attr(message, sizeof *info, IFLA_XDP);
    if (!name)
        return;
    struct interface interface = { .ifindex = info->ifi_index };
    snprintf(interface.name, sizeof interface.name, "%s", mnl_attr_get_str(name));
    if (!dps_array_push(&search->interfaces, interface)) {
        search->out_of_memory = true;
        return;
    }

    search->interface = &search->interfaces.at[search->interfaces.n - 1];
    search->direction = "";
    for (size_t i = 0; i < DPS_COUNT(modes); i++) {
        const struct nlattr *id = dps_netlink_nested(xdp, modes[i].type);
        if (id)
            report(search, modes[i].hook, mnl_attr_get_u32(id));
    }
}

static bool has_kind(const struct nlmsghdr *message, const char *kind)
{
    const struct nlattr *attr = dps_netlink_attr(message, sizeof(struct tcmsg), TCA_KIND);
    return attr && !strcmp(mnl_attr_get_str(attr), kind);
}

static void handle_qdisc(void *context, const struct nlmsghdr *message)
{
    struct hook_search *search = context;
    const struct tcmsg *tc = mnl_nlmsg_get_payload(message);
    for (size_t i = 0; tc->tcm_parent == TC_H_CLSACT && i < search->interfaces.n; i++) {
        if (search->interfaces.at[i].ifindex == tc->tcm_ifindex)
            search->interfaces.at[i].n_tc_directions = has_kind(message, "clsact") ? 2 : 1;
    }
}

static void handle_filter(void *context, const struct nlmsghdr *message)
{
    const struct nlattr *options = dps_netlink_attr(message, sizeof(struct tcmsg), TCA_OPTIONS);
    const struct nlattr *id =
        has_kind(message, "bpf") ? dps_netlink_nested(options, TCA_BPF_ID) : NULL;
    if (id)
        report(context, "tc", mnl_attr_get_u32(id));
}

/* Failures mean that the interface has just gone, or that the kernel lacks the hook. */
static void search_direction(struct hook_search *search, struct dps_netlink *netlink, int egress)
{
    search->direction = directions[egress];
    uint32_t ids[DPS_MAX_HOOK_PROGRAMS];
    int n_ids = dps_bpf_query_device(search->interface->ifindex, DPS_TCX_INGRESS + egress, ids);
    for (int i = 0; i < n_ids; i++)
        report(search, "tcx", ids[i]);

    if (egress >= search->interface->n_tc_directions)
        return;
    union dps_netlink_request request;
    struct tcmsg *tc = dps_netlink_prepare(&request, RTM_GETTFILTER, true, sizeof *tc);
    tc->tcm_ifindex = search->interface->ifindex;
    tc->tcm_parent = TC_H_MAKE(TC_H_CLSACT, egress ? TC_H_MIN_EGRESS : TC_H_MIN_INGRESS);
    dps_netlink_ask(netlink, &request, handle_filter, search);
}

/* It runs inside the namespace, because bpf_prog_query() takes an ifindex of the caller's. */
static int search_namespace(void *context, struct dps_error *err)
{
    struct hook_search *search = context;
    struct dps_netlink netlink = { 0 };
    int rc = dps_netlink_open(&netlink, DPS_NETNS_OWN, 0, err);
    if (rc)
        return rc;
    rc = dps_netlink_dump_links(&netlink, handle_link, search);
    union dps_netlink_request request;
    dps_netlink_prepare(&request, RTM_GETQDISC, true, sizeof(struct tcmsg));
    dps_netlink_ask(&netlink, &request, handle_qdisc, search);
    DPS_EACH (interface, &search->interfaces) {
        search->interface = interface;
        search_direction(search, &netlink, 0);
        search_direction(search, &netlink, 1);
    }
    dps_netlink_close(&netlink);
    if (search->out_of_memory)
        return dps_no_memory(err);
    return rc && rc != -EINTR ? dps_fail(err, rc, "cannot list the interfaces") : 0;
}

int dps_hooks_of_interfaces(const char *netns, dps_hook_fn *found, void *context,
                            struct dps_error *err)
{
    struct hook_search search = { dps_netns_label(netns), found, context };
    int rc = dps_netns_run(netns, search_namespace, &search, err);
    dps_array_free(&search.interfaces);
    return rc;
}

static void append_field(struct dps_buf *place, const char *fdinfo, const char *key,
                         const char *prefix)
{
    const char *value = dps_find_line(fdinfo, key);
    if (value) {
        value += strspn(value, " \t");
        dps_buf_printf(place, "%s%.*s", prefix, (int)strcspn(value, "\n"), value);
    }
}

/* The text of fdinfo describes kinds of link that our headers do not know. */
static void describe_link(const char *fdinfo, struct dps_buf *place)
{
    dps_buf_clear(place);
    append_field(place, fdinfo, "link_type:", "");
    append_field(place, fdinfo, "tp_name:", " ");
    append_field(place, fdinfo, "name:", " ");
    append_field(place, fdinfo, "path:", " ");
    append_field(place, fdinfo, "target_name:", " ");
    append_field(place, fdinfo, "ifindex:", " ifindex ");
    append_field(place, fdinfo, "cgroup_id:", " id ");
    append_field(place, fdinfo, "netns_ino:", " inode ");
}

void dps_hooks_of_links(dps_hook_fn *found, dps_hook_fn *found_somewhere, void *context)
{
    struct dps_buf text = { 0 };
    struct dps_buf place = { 0 };
    for (uint32_t id = 0; !bpf_link_get_next_id(id, &id);) {
        int fd = bpf_link_get_fd_by_id(id);
        if (fd < 0)
            continue;
        int rc = dps_proc_readf(&text, "/proc/thread-self/fdinfo/%d", fd);
        close(fd);

        uint64_t program_id;
        uint64_t ifindex = 0;
        if (rc || !dps_find_u64(text.data, "prog_id:", &program_id))
            continue;
        describe_link(text.data, &place);
        /* A link whose interface has gone shows ifindex 0. */
        if (!dps_find_u64(text.data, "ifindex:", &ifindex))
            found(context, (uint32_t)program_id, dps_buf_str(&place));
        else if (ifindex)
            found_somewhere(context, (uint32_t)program_id, dps_buf_str(&place));
    }
    dps_buf_free(&text);
    dps_buf_free(&place);
}
