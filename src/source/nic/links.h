/* The interfaces of one network namespace.  RTM_GETSTATS carries no names, so this table is kept
 * up to date from link notifications, and it starts and ends the series as links come and go. */
#pragma once

#include <net/if.h>

#include "source/common/netlink.h"
#include "source/nic/driver.h"
#include "source/nic/state.h"
#include "source/nic/topology.h"
#include "source/source.h"

struct dps_nic_link {
    int ifindex;
    char name[IF_NAMESIZE];
    struct dps_row *row; /* NULL if it was not chosen. */
    struct dps_row *old; /* The row of its former name, until that has had its last values. */
    bool sampled;        /* 'row' has been in a frame. */
    bool listed;         /* Scratch, for a resynchronisation. */
    struct dps_driver driver;
    struct dps_topology topology;
    struct dps_link_state state;
    uint64_t n_lost;        /* The sum of its counters of loss, while its namespace is quiet. */
    int64_t driver_read_ns; /* When its counters were last read for its XDP program. */
};

/* Set the first four members. */
struct dps_links {
    const struct dps_netns *netns;
    const dps_names *patterns;
    struct dps_sample *sample;
    int epoll_fd; /* Gets the socket of notifications, with this struct as its data. */

    bool is_due; /* It is read in this frame: its turn has come, or a link has changed. */
    struct dps_netlink requests, notifications;
    DPS_ARRAY(struct dps_nic_link) links; /* By ifindex. */
    size_t last_found;
    bool synchronised, has_listed;
    bool out_of_memory;
};

/* Ends all series, and lets go of the namespace.  'state' is a struct dps_links. */
void dps_links_close(void *state);

/* Takes in what has changed.  If the sockets are closed, it opens them and lists the links. */
int dps_links_update(struct dps_links *links, struct dps_error *err);

struct dps_nic_link *dps_links_find(struct dps_links *links, int ifindex);

/* Passes the counters of one link, or for 'ifindex' 0 of all, to 'handle', with 'links' as its
 * context.  Returns what dps_netlink_ask() does. */
int dps_links_ask_stats(struct dps_links *links, int ifindex, dps_netlink_fn *handle);

/* Copies the counters of an rtnl_link_stats64 attribute, of which older kernels have fewer. */
void dps_link_set_values(struct dps_block *block, const struct dps_row *row,
                         const struct nlattr *stats);
