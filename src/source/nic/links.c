#include "source/nic/links.h"

#include <stdio.h>
#include <sys/epoll.h>

#include "source/nic/metrics.h"

static struct dps_block *link_block(const struct dps_links *links)
{
    return &links->sample->blocks[DPS_NIC_LINKS];
}

/* The index of the link, or of the place where it belongs. */
static size_t position(const struct dps_links *links, int ifindex)
{
    size_t low = 0;
    for (size_t high = links->links.n; low < high;) {
        size_t middle = (low + high) / 2;
        if (links->links.at[middle].ifindex < ifindex)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct dps_nic_link *dps_links_find(struct dps_links *links, int ifindex)
{
    /* A dump mostly comes in our order. */
    size_t index = links->last_found + 1;
    if (index >= links->links.n || links->links.at[index].ifindex != ifindex)
        index = position(links, ifindex);
    links->last_found = index;
    bool found = index < links->links.n && links->links.at[index].ifindex == ifindex;
    return found ? &links->links.at[index] : NULL;
}

static size_t count_counters(const struct dps_block *block, const struct nlattr *stats)
{
    size_t n = stats ? mnl_attr_get_payload_len(stats) / sizeof(uint64_t) : 0;
    return DPS_MIN(n, block->table->n_metrics);
}

static uint64_t counter_at(const struct nlattr *stats, size_t index)
{
    uint64_t value;
    memcpy(&value, (const char *)mnl_attr_get_payload(stats) + index * sizeof value, sizeof value);
    return value;
}

void dps_link_set_values(struct dps_block *block, const struct dps_row *row,
                         const struct nlattr *stats)
{
    struct dps_values *values = dps_block_values(block, row);
    size_t n = count_counters(block, stats);
    memcpy(values->raw, mnl_attr_get_payload(stats), n * sizeof(uint64_t));
    values->present = DPS_BIT(n) - 1;
}

/* What the first reading finds is no change, and nor is that of a link that was not chosen.  The
 * links of a namespace that we have just found may have been there for long. */
static struct dps_link_identity identity_of(const struct dps_links *links,
                                            const struct dps_nic_link *link)
{
    bool is_told = links->sample->previous_ns && (link->row || link->old) &&
                   (links->has_listed || links->netns->is_named);
    return (struct dps_link_identity){ is_told ? &links->sample->events : NULL, links->netns->label,
                                       link->name, link->ifindex };
}

static void announce(struct dps_links *links, const struct dps_nic_link *link, const char *type,
                     const char *old_name)
{
    struct dps_link_identity identity = identity_of(links, link);
    if (!identity.events)
        return;
    size_t start =
        old_name
            ? dps_link_event_begin(&identity, type, "%s was renamed %s", old_name, link->name)
            : dps_link_event_begin(&identity, type, "%s was %s", link->name, strchr(type, '.') + 1);
    if (old_name)
        dps_event_text(identity.events, "old_name", old_name);
    dps_event_end(identity.events, start);
}

static void start_series(struct dps_links *links, struct dps_nic_link *link, int64_t born_ns)
{
    link->row = NULL;
    link->sampled = false;
    if (!dps_names_match(links->patterns, link->name))
        return;

    char ifindex[16];
    snprintf(ifindex, sizeof ifindex, "%d", link->ifindex);
    link->row = dps_block_add(link_block(links),
                              (const char *[]){ link->name, ifindex, links->netns->label });
    if (link->row)
        link->row->born_ns = born_ns;
    else
        links->out_of_memory = true;
}

/* A link that was moved here brings its counts along; a new one shows only zeros. */
static int64_t birth(const struct dps_links *links, const struct nlattr *stats)
{
    size_t n = count_counters(link_block(links), stats);
    for (size_t i = 0; i < n; i++) {
        if (counter_at(stats, i))
            return 0;
    }
    return n ? links->sample->previous_ns : 0;
}

static void add_link(struct dps_links *links, int ifindex, const char *name,
                     const struct nlattr *stats)
{
    if (!dps_array_reserve(&links->links, links->links.n + 1)) {
        links->out_of_memory = true;
        return;
    }
    size_t index = position(links, ifindex);
    struct dps_nic_link *link = &links->links.at[index];
    memmove(link + 1, link, (links->links.n++ - index) * sizeof *link);
    *link = (struct dps_nic_link){ .ifindex = ifindex, .listed = true };
    snprintf(link->name, sizeof link->name, "%s", name);
    start_series(links, link, birth(links, stats));
    announce(links, link, "nic.added", NULL);
}

/* The name is a label, so a new name is a new series.  Both get the next reading, and no packet
 * falls between them. */
static void rename_link(struct dps_links *links, struct dps_nic_link *link, const char *name,
                        const struct nlattr *stats)
{
    int64_t born_ns = 0;
    if (link->sampled) {
        link->old = link->row;
    } else {
        born_ns = link->old ? 0 : link->row ? link->row->born_ns : birth(links, stats);
        dps_block_retire(link_block(links), link->row);
    }

    char old_name[IF_NAMESIZE];
    memcpy(old_name, link->name, sizeof old_name);
    snprintf(link->name, sizeof link->name, "%s", name);
    start_series(links, link, born_ns);
    announce(links, link, "nic.renamed", old_name);
}

/* The notice of a removal has the final counts, but a driver may have cleared some by then: veth
 * keeps what it received in its peer.  Only a count that has risen can be believed. */
static void set_last_values(struct dps_block *block, const struct dps_row *row,
                            const struct nlattr *stats)
{
    struct dps_values *values = dps_block_values(block, row);
    for (size_t i = 0; i < count_counters(block, stats); i++) {
        if (counter_at(stats, i) > values->raw[i])
            dps_values_set(values, i, counter_at(stats, i));
    }
}

static void remove_link(struct dps_links *links, struct dps_nic_link *link,
                        const struct nlattr *stats)
{
    announce(links, link, "nic.removed", NULL);
    if (link->old || link->row)
        set_last_values(link_block(links), link->old ?: link->row, stats);
    struct dps_block *notes = &links->sample->blocks[DPS_NIC_NOTES];
    links->out_of_memory |= !dps_topology_note(&link->topology, link->row, notes);
    links->out_of_memory |= !dps_link_state_note(&link->state, link->row, links->sample);
    dps_link_state_note(&link->state, NULL, links->sample);
    dps_block_retire(notes, link->topology.note.row);
    dps_block_retire(&links->sample->blocks[DPS_NIC_DRIVER_NOTES], link->driver.note.row);
    dps_block_retire(link_block(links), link->row);
    dps_block_retire(link_block(links), link->old);
    dps_driver_retire(&link->driver, &links->sample->blocks[DPS_NIC_DRIVER]);

    size_t index = (size_t)(link - links->links.at);
    memmove(link, link + 1, (--links->links.n - index) * sizeof *link);
}

static void note_link(struct dps_links *links, int ifindex, const char *name,
                      const struct nlattr *stats)
{
    struct dps_nic_link *link = dps_links_find(links, ifindex);
    if (!link) {
        add_link(links, ifindex, name, stats);
        return;
    }
    link->listed = true;
    if (strcmp(link->name, name) != 0)
        rename_link(links, link, name, stats);
}

static void handle_topology(void *context, const struct nlmsghdr *message)
{
    const struct ifinfomsg *info = mnl_nlmsg_get_payload(message);
    struct dps_nic_link *link = dps_links_find(context, info->ifi_index);
    if (!link || message->nlmsg_type != RTM_NEWLINK)
        return;
    dps_topology_learn(&link->topology, message);
    struct dps_link_identity identity = identity_of(context, link);
    dps_link_state_learn(&link->state, message, &identity);
}

static void handle_notification(void *context, const struct nlmsghdr *message)
{
    struct dps_links *links = context;
    const struct ifinfomsg *info = mnl_nlmsg_get_payload(message);
    /* A bridge reports its ports with the same message types, in a family of its own. */
    if (info->ifi_family != AF_UNSPEC)
        return;

    const struct nlattr *name = dps_netlink_attr(message, sizeof *info, IFLA_IFNAME);
    const struct nlattr *stats = dps_netlink_attr(message, sizeof *info, IFLA_STATS64);
    struct dps_nic_link *link = dps_links_find(links, info->ifi_index);
    if (message->nlmsg_type == RTM_DELLINK && link)
        remove_link(links, link, stats);
    else if (message->nlmsg_type == RTM_NEWLINK && name)
        note_link(links, info->ifi_index, mnl_attr_get_str(name), stats);
    handle_topology(links, message);
}

/* A dump of the counters and an ioctl for each name are quick, and so seldom interrupted. */
static void handle_listed(void *context, const struct nlmsghdr *message)
{
    struct dps_links *links = context;
    const struct if_stats_msg *header = mnl_nlmsg_get_payload(message);
    char name[IF_NAMESIZE];
    if (dps_netlink_link_name(&links->notifications, (int)header->ifindex, name))
        note_link(links, (int)header->ifindex, name,
                  dps_netlink_attr(message, sizeof *header, IFLA_STATS_LINK_64));
}

int dps_links_ask_stats(struct dps_links *links, int ifindex, dps_netlink_fn *handle)
{
    union dps_netlink_request request;
    struct if_stats_msg *header =
        dps_netlink_prepare(&request, RTM_GETSTATS, !ifindex, sizeof *header);
    header->ifindex = (uint32_t)ifindex;
    header->filter_mask = IFLA_STATS_FILTER_BIT(IFLA_STATS_LINK_64);
    return dps_netlink_ask(&links->requests, &request, handle, links);
}

/* A quiet namespace is one of many and mostly has two links, so one dump is cheaper than two. */
static bool list_in_one_dump(struct dps_links *links)
{
    return links->netns->is_quiet && !links->links.n && !links->sample->previous_ns &&
           !dps_netlink_dump_links(&links->requests, handle_notification, links);
}

static int synchronise(struct dps_links *links, struct dps_error *err)
{
    links->synchronised = list_in_one_dump(links);
    if (links->synchronised)
        return 0;
    for (size_t i = 0; i < links->links.n; i++)
        links->links.at[i].listed = false;
    int rc = dps_links_ask_stats(links, 0, handle_listed);
    if (rc)
        return rc == -EINTR ? 0 : dps_fail(err, rc, "cannot list the interfaces");

    for (size_t i = links->links.n; i-- > 0;) {
        if (!links->links.at[i].listed)
            remove_link(links, &links->links.at[i], NULL);
    }
    /* RTM_GETLINK is expensive, so it is sent once.  Notifications tell of all later changes. */
    rc = dps_netlink_dump_links(&links->requests, handle_topology, links);
    links->synchronised = !rc;
    return rc && rc != -EINTR ? dps_fail(err, rc, "cannot list the interfaces' masters and peers")
                              : 0;
}

/* Listening comes first, so that nothing happens unseen after the listing. */
static int open_sockets(struct dps_links *links, struct dps_error *err)
{
    int rc =
        dps_netlink_open_in(&links->notifications, links->netns, NETLINK_ROUTE, RTMGRP_LINK, err)
            ?: dps_netlink_open_in(&links->requests, links->netns, NETLINK_ROUTE, 0, err);
    struct epoll_event event = { EPOLLIN, { .ptr = links } };
    if (!rc && epoll_ctl(links->epoll_fd, EPOLL_CTL_ADD,
                         mnl_socket_get_fd(links->notifications.socket), &event))
        rc = dps_fail(err, -errno, "cannot listen for changes of the links");
    if (rc)
        dps_links_close(links);
    return rc;
}

int dps_links_update(struct dps_links *links, struct dps_error *err)
{
    int rc = links->requests.socket ? 0 : open_sockets(links, err);
    if (rc)
        return rc;
    if (dps_netlink_drain(&links->notifications, handle_notification, links))
        links->synchronised = false;
    rc = links->synchronised ? 0 : synchronise(links, err);
    links->has_listed = true;
    return links->out_of_memory ? dps_no_memory(err) : rc;
}

void dps_links_close(void *state)
{
    struct dps_links *links = state;
    while (links->links.n)
        remove_link(links, &links->links.at[links->links.n - 1], NULL);
    dps_array_free(&links->links);
    /* A child that has yet to exec holds a copy of the socket, so closing it is not enough. */
    if (links->notifications.socket)
        epoll_ctl(links->epoll_fd, EPOLL_CTL_DEL, mnl_socket_get_fd(links->notifications.socket),
                  NULL);
    dps_netlink_close(&links->notifications);
    dps_netlink_close(&links->requests);
    links->synchronised = links->has_listed = links->out_of_memory = false;
}
