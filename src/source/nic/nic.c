/* The nic source: link counters by RTM_GETSTATS, and driver counters for the chosen interfaces. */
#include "source/nic/links.h"
#include "source/nic/metrics.h"
#include "source/options.h"

/* Asking for one link costs as much as ten links of a dump. */
#define DUMP_ADVANTAGE 10
#define MAX_ATTEMPTS 3

struct nic {
    char *ethtool_space; /* NULL unless we read the drivers' counters. */
    int64_t usual_read_ns;
};

static void handle_stats(void *context, const struct nlmsghdr *message)
{
    struct dps_links *links = context;
    const struct if_stats_msg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *stats = dps_netlink_attr(message, sizeof *header, IFLA_STATS_LINK_64);
    const struct dps_nic_link *link = stats ? dps_links_find(links, (int)header->ifindex) : NULL;
    struct dps_block *block = &links->sample->blocks[DPS_NIC_LINKS];
    if (link && link->row)
        dps_link_set_values(block, link->row, stats);
    if (link && link->old)
        dps_link_set_values(block, link->old, stats);
}

static int ask_stats(struct dps_links *links, int ifindex, struct dps_error *err)
{
    int rc = dps_links_ask_stats(links, ifindex, handle_stats);
    /* Links that come and go meanwhile are no failure. */
    if (!rc || rc == -EINTR || rc == -ENODEV)
        return 0;
    return dps_fail(err, rc, "cannot read the link counters");
}

static bool watched(const struct dps_nic_link *link)
{
    return link->row || link->old;
}

static int read_link_counters(struct dps_links *links, struct dps_error *err)
{
    size_t n_watched = 0;
    for (size_t i = 0; i < links->links.n; i++)
        n_watched += watched(&links->links.at[i]);
    if (n_watched * DUMP_ADVANTAGE > links->links.n)
        return ask_stats(links, 0, err);

    int rc = 0;
    for (size_t i = 0; i < links->links.n && !rc; i++) {
        if (watched(&links->links.at[i]))
            rc = ask_stats(links, links->links.at[i].ifindex, err);
    }
    return rc;
}

static int read_driver(struct nic *nic, struct dps_links *links, struct dps_nic_link *link,
                       struct dps_error *err)
{
    struct dps_driver_query query = {
        .socket = mnl_socket_get_fd(links->requests.socket),
        .interface = link->name,
        .link = link->row,
        .space = nic->ethtool_space,
        .block = &links->sample->blocks[DPS_NIC_DRIVER],
    };
    if (link->row)
        dps_driver_identify(&link->driver, &query);
    int rc = query.space ? dps_driver_read(&link->driver, &query) : 0;
    if (!link->row)
        dps_driver_retire(&link->driver, query.block);
    if (!rc || rc == -EOPNOTSUPP || rc == -ENODEV || rc == -EAGAIN)
        return 0;
    return dps_fail(err, rc, "cannot read the driver counters of %s", link->name);
}

/* The kernel keeps us waiting while links are created or deleted.  Counts that are that much later
 * than their time would show as a spike and a hole, so such a reading is taken again. */
static int read_all_link_counters(struct nic *nic, struct dps_sample *sample, struct dps_error *err)
{
    int64_t limit_ns = 2 * nic->usual_read_ns + DPS_MS;
    for (int attempt = 1;; attempt++) {
        int rc = 0;
        sample->time_ns = dps_now_ns();
        DPS_EACH (netns, &sample->namespaces)
            rc = read_link_counters(netns->state, err) ?: rc;
        int64_t spent_ns = dps_now_ns() - sample->time_ns;
        if (spent_ns <= limit_ns || attempt == MAX_ATTEMPTS) {
            nic->usual_read_ns = DPS_MIN(spent_ns, limit_ns);
            /* A wait comes before the counts. */
            sample->time_ns += spent_ns - nic->usual_read_ns;
            return rc;
        }
    }
}

static int finish_links(struct nic *nic, struct dps_links *links, struct dps_error *err)
{
    struct dps_block *blocks = links->sample->blocks;
    int rc = 0;
    DPS_EACH (link, &links->links) {
        /* A virtual link's kind says enough, which spares a host with many of them the question. */
        if (watched(link) && (nic->ethtool_space || !*link->topology.kind))
            rc = read_driver(nic, links, link, err) ?: rc;
        dps_block_retire(&blocks[DPS_NIC_LINKS], link->old);
        link->old = NULL;
        struct dps_driver *driver = &link->driver;
        if (!dps_topology_note(&link->topology, link->row, &blocks[DPS_NIC_NOTES]) ||
            !dps_note_set(&driver->note, &blocks[DPS_NIC_DRIVER_NOTES],
                          *driver->name ? link->row : NULL,
                          (const char *[]){ driver->name, driver->version }))
            rc = dps_no_memory(err);
        link->sampled = link->row != NULL;
    }
    return rc;
}

/* A namespace that has been deleted is read one last time, and then let go. */
static int update_namespace(struct dps_links *links, struct dps_error *err)
{
    if (links->netns->has_changed && links->requests.socket) {
        struct dps_error ignored;
        dps_links_update(links, &ignored);
        read_link_counters(links, &ignored);
        dps_links_close(links);
    }
    if (dps_netns_is_gone(links->netns))
        return dps_reject(err, -ENOENT, "network namespace %s is gone", links->netns->name);
    return dps_links_update(links, err);
}

static int nic_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct nic *nic = state;
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces)
        rc = update_namespace(netns->state, err) ?: rc;

    rc = read_all_link_counters(nic, sample, err) ?: rc;
    DPS_EACH (netns, &sample->namespaces)
        rc = finish_links(nic, netns->state, err) ?: rc;
    return rc;
}

static int nic_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                    struct dps_error *err)
{
    struct nic *nic = state;
    const bool *no_driver_counters = dps_source_own_opts(opts, "nic");
    if (opts->interfaces.n && !*no_driver_counters &&
        !(nic->ethtool_space = dps_ethtool_space_map()))
        return dps_no_memory(err);
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces) {
        *(struct dps_links *)netns->state = (struct dps_links){ netns, &opts->interfaces, sample };
        rc = rc ?: dps_links_update(netns->state, err);
    }

    /* A pattern without a match may be mistyped, or be for an interface that COMMAND creates. */
    DPS_EACH (pattern, &opts->interfaces) {
        struct dps_error present;
        if (!rc && dps_netns_find_interface(&opts->namespaces, *pattern, true, &present) == -ENODEV)
            dps_event_warnf(&sample->events, "nic: no interface matches '%s' yet; there are %s",
                            *pattern, present.text);
    }
    return rc;
}

static void nic_close(void *state)
{
    dps_ethtool_space_unmap(((struct nic *)state)->ethtool_space);
}

static bool nic_wanted(const struct dps_source_opts *opts)
{
    return opts->interfaces.n || opts->namespaces.n;
}

static const struct dps_option options[] = {
    { 0, "no-driver-counters", NULL, dps_set_flag, 0, .is_internal = true },
};

const struct dps_source_class dps_nic_source = {
    .name = "nic",
    .help = "packets, bytes, drops and errors by interface; driver counters",
    .by_default = true,
    DPS_TABLES(dps_nic_tables),
    DPS_OPTIONS(options, bool),
    .wanted = nic_wanted,
    .state_size = sizeof(struct nic),
    .open = nic_open,
    .read = nic_read,
    .close = nic_close,
    .netns_state_size = sizeof(struct dps_links),
    .close_netns = dps_links_close,
};
