/* The nic source: link counters by RTM_GETSTATS, and driver counters for the chosen interfaces. */
#include "source/common/netns.h"
#include "source/nic/links.h"
#include "source/nic/metrics.h"
#include "source/options.h"

/* Asking for one link costs as much as ten links of a dump. */
#define DUMP_ADVANTAGE 10
#define MAX_ATTEMPTS 3

struct nic_netns {
    const char *name;
    ino_t identity; /* The inode of the namespace that is open, or 0. */
    struct dps_links links;
};

struct nic {
    const dps_names *patterns;
    struct dps_sample *sample;
    bool reads_drivers;
    DPS_ARRAY(struct nic_netns) namespaces;
    struct dps_ethtool_space ethtool;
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

static int read_driver_counters(struct nic *nic, struct dps_links *links, struct dps_nic_link *link,
                                struct dps_error *err)
{
    struct dps_driver_query query = {
        .socket = mnl_socket_get_fd(links->requests.socket),
        .interface = link->name,
        .driver = link->driver_info.name,
        .link = link->row,
        .space = &nic->ethtool,
        .block = &links->sample->blocks[DPS_NIC_DRIVER],
    };
    int rc = dps_driver_read(&link->driver, &query);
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
        for (size_t i = 0; i < nic->namespaces.n; i++) {
            if (nic->namespaces.at[i].links.requests.socket)
                rc = read_link_counters(&nic->namespaces.at[i].links, err) ?: rc;
        }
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
    int rc = 0;
    for (size_t i = 0; i < links->links.n; i++) {
        struct dps_nic_link *link = &links->links.at[i];
        /* A virtual link's kind says enough, which spares a host with many of them the question. */
        if (link->row && (nic->reads_drivers || !*link->topology.kind))
            dps_driver_info_ask(&link->driver_info, mnl_socket_get_fd(links->requests.socket),
                                link->name);
        if (nic->reads_drivers && watched(link))
            rc = read_driver_counters(nic, links, link, err) ?: rc;
        dps_block_retire(&links->sample->blocks[DPS_NIC_LINKS], link->old);
        link->old = NULL;
        if (!dps_topology_note(&link->topology, link->row, &links->sample->blocks[DPS_NIC_NOTES]) ||
            !dps_driver_info_note(&link->driver_info, link->row,
                                  &links->sample->blocks[DPS_NIC_DRIVER_NOTES]))
            rc = dps_no_memory(err);
        link->sampled = link->row != NULL;
    }
    return rc;
}

static int open_links(void *links, struct dps_error *err)
{
    return dps_links_open(links, err);
}

static int enter_namespace(struct nic_netns *namespace, struct dps_error *err)
{
    ino_t identity = dps_netns_identify(namespace->name);
    int rc = dps_netns_run(namespace->name, open_links, &namespace->links, err);
    namespace->identity = rc ? 0 : identity;
    return rc;
}

/* Our sockets would keep a deleted namespace alive, and with it the peers of its veth devices.  So
 * let go when its name is gone, and come back if the name does. */
static int update_namespace(struct nic_netns *namespace, struct dps_error *err)
{
    struct dps_links *links = &namespace->links;
    ino_t identity = *links->netns ? dps_netns_identify(namespace->name) : namespace->identity;
    if (links->requests.socket && identity == namespace->identity)
        return dps_links_update(links, err);

    if (links->requests.socket) {
        struct dps_error ignored;
        dps_links_update(links, &ignored);
        read_link_counters(links, &ignored);
        dps_links_close(links);
    }
    if (!identity)
        return dps_reject(err, -ENOENT, "network namespace %s is gone", namespace->name);
    return enter_namespace(namespace, err);
}

static int nic_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct nic *nic = state;
    int rc = 0;
    for (size_t i = 0; i < nic->namespaces.n; i++)
        rc = update_namespace(&nic->namespaces.at[i], err) ?: rc;

    rc = read_all_link_counters(nic, sample, err) ?: rc;
    for (size_t i = 0; i < nic->namespaces.n; i++)
        rc = finish_links(nic, &nic->namespaces.at[i].links, err) ?: rc;
    return rc;
}

static int add_namespace(void *state, const char *name, struct dps_error *err)
{
    struct nic *nic = state;
    struct nic_netns namespace = { name,
                                   .links = { dps_netns_label(name), nic->patterns, nic->sample } };
    if (!dps_array_push(&nic->namespaces, namespace))
        return dps_no_memory(err);
    return enter_namespace(&nic->namespaces.at[nic->namespaces.n - 1], err);
}

static int nic_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                    struct dps_error *err)
{
    struct nic *nic = state;
    nic->patterns = &opts->interfaces;
    const bool *no_driver_counters = dps_source_own_opts(opts, "nic");
    nic->reads_drivers = opts->interfaces.n && !*no_driver_counters;
    nic->sample = sample;
    int rc = dps_netns_each(&opts->namespaces, add_namespace, nic, err);

    /* A pattern without a match may be mistyped, or be for an interface that COMMAND will create.
     */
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
    struct nic *nic = state;
    for (size_t i = 0; i < nic->namespaces.n; i++)
        dps_links_close(&nic->namespaces.at[i].links);
    dps_array_free(&nic->namespaces);
    dps_ethtool_space_free(&nic->ethtool);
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
};
