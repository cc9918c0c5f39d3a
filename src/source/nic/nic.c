/* The nic source: link counters by RTM_GETSTATS, and driver counters for the chosen interfaces. */
#include <sys/epoll.h>

#include "base/file.h"
#include "source/nic/links.h"
#include "source/nic/metrics.h"
#include "source/options.h"

/* Asking for one link costs as much as ten links of a dump. */
#define DUMP_ADVANTAGE 10
#define MAX_ATTEMPTS 3

/* A read may cover many more namespaces than the one before, and is allowed this much for each. */
#define NETNS_READ_NS 30000

/* To read a driver's counters may cost a firmware command, so unasked it is done no more often. */
#define XDP_COUNTERS_PERIOD_NS DPS_SECOND

struct nic {
    const dps_names *patterns;
    int epoll_fd;           /* Tells which namespaces have notifications. */
    bool reads_drivers;     /* Of all chosen links. */
    bool reads_xdp_drivers; /* Of those with an XDP program, whose drops show nowhere else. */
    char *ethtool_space;    /* NULL unless one of those is set. */
    int64_t usual_read_ns;
};

/* What a driver drops passes no tracepoint, so only we can tell the other sources of it. */
static void post_losses(const struct dps_links *links, struct dps_nic_link *link,
                        const struct dps_values *values)
{
    if (!links->netns->is_quiet)
        return;
    const struct dps_table *table = &dps_nic_tables[DPS_NIC_LINKS];
    uint64_t n_lost = 0;
    DPS_EACH_BIT (metric, values->present)
        n_lost += table->metrics[metric].role == DPS_METRIC_LOSS ? values->raw[metric] : 0;
    if (link->sampled && n_lost > link->n_lost)
        dps_netns_post_trouble(links->netns);
    link->n_lost = n_lost;
}

static void handle_stats(void *context, const struct nlmsghdr *message)
{
    struct dps_links *links = context;
    const struct if_stats_msg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *stats = dps_netlink_attr(message, sizeof *header, IFLA_STATS_LINK_64);
    struct dps_nic_link *link = stats ? dps_links_find(links, (int)header->ifindex) : NULL;
    struct dps_block *block = &links->sample->blocks[DPS_NIC_LINKS];
    if (link && link->row) {
        dps_link_set_values(block, link->row, stats);
        post_losses(links, link, dps_block_values(block, link->row));
    }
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

static bool wants_driver_counters(const struct nic *nic, struct dps_nic_link *link,
                                  const struct dps_sample *sample)
{
    if (nic->reads_drivers)
        return true;
    if (!nic->reads_xdp_drivers || !dps_link_state_has_native_xdp(&link->state) ||
        (!sample->is_last && !link->old && link->driver.rows.n &&
         sample->time_ns - link->driver_read_ns < XDP_COUNTERS_PERIOD_NS))
        return false;
    link->driver_read_ns = sample->time_ns;
    return true;
}

static int read_driver(char *ethtool_space, struct dps_links *links, struct dps_nic_link *link,
                       struct dps_error *err)
{
    struct dps_driver_query query = {
        .socket = mnl_socket_get_fd(links->requests.socket),
        .interface = link->name,
        .link = link->row,
        .space = ethtool_space,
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
    int64_t n_due = 0;
    DPS_EACH (netns, &sample->namespaces)
        n_due += ((struct dps_links *)netns->state)->is_due;
    int64_t limit_ns = 2 * nic->usual_read_ns + DPS_MS + n_due * NETNS_READ_NS;
    for (int attempt = 1;; attempt++) {
        int rc = 0;
        sample->time_ns = dps_now_ns();
        DPS_EACH (netns, &sample->namespaces) {
            if (((struct dps_links *)netns->state)->is_due)
                rc = read_link_counters(netns->state, err) ?: rc;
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
    struct dps_block *blocks = links->sample->blocks;
    int rc = 0;
    DPS_EACH (link, &links->links) {
        /* A virtual link's kind says enough, which spares a host with many of them the question. */
        char *space = wants_driver_counters(nic, link, links->sample) ? nic->ethtool_space : NULL;
        if (watched(link) && (space || !*link->topology.kind))
            rc = read_driver(space, links, link, err) ?: rc;
        dps_block_retire(&blocks[DPS_NIC_LINKS], link->old);
        link->old = NULL;
        struct dps_driver *driver = &link->driver;
        if (!dps_link_state_note(&link->state, link->row, links->sample) ||
            !dps_topology_note(&link->topology, link->row, &blocks[DPS_NIC_NOTES]) ||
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
        return links->netns->is_named
                   ? dps_reject(err, -ENOENT, "network namespace %s is gone", links->netns->name)
                   : 0;
    return dps_links_update(links, err);
}

static struct dps_links *links_of(const struct nic *nic, struct dps_netns *netns,
                                  struct dps_sample *sample)
{
    struct dps_links *links = netns->state;
    if (!links->netns)
        *links = (struct dps_links){ netns, nic->patterns, sample, nic->epoll_fd };
    return links;
}

/* What finds no room in one call is still there at the next tick. */
static void choose_namespaces(const struct nic *nic, struct dps_sample *sample)
{
    DPS_EACH (netns, &sample->namespaces)
        links_of(nic, netns, sample)->is_due = netns->is_due || netns->has_changed;
    struct epoll_event ready[256];
    int n_ready =
        sample->namespaces.n > 1 ? epoll_wait(nic->epoll_fd, ready, DPS_COUNT(ready), 0) : 0;
    for (int i = 0; i < n_ready; i++)
        ((struct dps_links *)ready[i].data.ptr)->is_due = true;
}

static int nic_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct nic *nic = state;
    int rc = 0;
    choose_namespaces(nic, sample);
    DPS_EACH (netns, &sample->namespaces) {
        if (((struct dps_links *)netns->state)->is_due)
            rc = update_namespace(netns->state, err) ?: rc;
    }
    rc = read_all_link_counters(nic, sample, err) ?: rc;
    DPS_EACH (netns, &sample->namespaces) {
        if (((struct dps_links *)netns->state)->is_due)
            rc = finish_links(nic, netns->state, err) ?: rc;
    }
    return rc;
}

static int nic_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                    struct dps_error *err)
{
    struct nic *nic = state;
    nic->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (nic->epoll_fd < 0)
        return dps_fail(err, -errno, "cannot listen for changes of the links");
    const bool *no_driver_counters = dps_source_own_opts(opts, "nic");
    nic->patterns = &opts->interfaces;
    nic->reads_drivers = opts->interfaces.n && !*no_driver_counters;
    nic->reads_xdp_drivers = opts->diagnoses;
    if ((nic->reads_drivers || nic->reads_xdp_drivers) &&
        !(nic->ethtool_space = dps_ethtool_space_map()))
        return dps_no_memory(err);
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces)
        rc = rc ?: dps_links_update(links_of(nic, netns, sample), err);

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
    struct nic *nic = state;
    dps_close(&nic->epoll_fd);
    dps_ethtool_space_unmap(nic->ethtool_space);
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
