/* What the route source keeps, and the parts of one read of a namespace. */
#pragma once

#include "source/route/rejects.h"
#include "source/route/tables.h"
#include "source/source.h"

/* A number of changes that may be told one by one in a second. */
struct dps_change_budget {
    int64_t second_ns;
    unsigned n_told;
};

struct dps_route_netns {
    ino_t identity; /* Of the namespace that the listener is in, whatever has its name by now. */
    struct dps_netlink listener;
    struct dps_route_client client; /* Its socket is open only during a read. */

    /* Each namespace finds and retires its own rows, as a read covers only some namespaces. */
    struct dps_keyed rows[DPS_ROUTE_NEIGHBOUR_TABLES];

    bool has_notifications;
    bool are_addresses_stale;
    uint32_t n_overruns; /* The notifications that the listener has had no room for. */
    struct dps_change_budget budget;

    int64_t neighbours_ns; /* When they were last read. */
    bool is_asking;        /* A neighbour had not been waited for long enough to tell. */

    /* The questions that have been answered since 'asked_ns', and so are not asked again. */
    struct dps_intern asked;
    int64_t asked_ns;
    struct dps_rejects rejects[2]; /* Of IPv4 and IPv6. */

    /* The rejecting routes that were deleted last, which a lookup comes too late for. */
    DPS_ARRAY(struct dps_route) deleted;
    int64_t deleted_ns;
};

struct dps_route_visit {
    struct dps_sample *sample;
    const struct dps_netns *netns;
    struct dps_route_netns *state;
    struct dps_route_client *client;
};

/* The name of an interface, also while the client has no socket. */
static inline struct dps_ifname dps_route_visit_ifname(const struct dps_route_visit *visit,
                                                       int ifindex)
{
    const struct dps_netlink *own = &visit->client->netlink;
    return dps_route_ifname(own->socket ? own : &visit->state->listener, ifindex);
}

/* How long an answer holds if no change is announced: a link that goes down takes its IPv4 routes
 * with it in silence. */
#define DPS_ROUTE_ANSWERS_NS (2 * DPS_SECOND)

/* The limit of a dump whose replies are few, or are not kept. */
#define DPS_ROUTE_ALL SIZE_MAX

/* addresses.c: the first returns whether the address is new. */
bool dps_route_note_address(struct dps_route_visit *visit, const struct nlmsghdr *message);
int dps_route_read_addresses(struct dps_route_visit *visit, struct dps_error *err);

struct dps_interface_address {
    struct dps_prefix prefix;
    struct dps_ifname interface;
};

/* False for what says nothing of a namespace, such as 127.0.0.1. */
bool dps_route_parse_address(const struct dps_route_visit *visit, const struct nlmsghdr *message,
                             struct dps_interface_address *address);

/* changes.c: turns the listener's notifications into events.  'budget' is that of all namespaces.
 */
void dps_route_read_changes(struct dps_route_visit *visit, struct dps_change_budget *budget);

/* The notifications that it wants, as a mask. */
extern const unsigned dps_route_groups;

/* neighbours.c */
int dps_route_read_neighbours(struct dps_route_visit *visit, struct dps_error *err);
int dps_route_read_neighbour_tables(struct dps_keyed *rows, struct dps_error *err);

/* A healthy neighbour answers well within this time, also on a wireless link. */
#define DPS_NEIGHBOUR_PATIENCE_NS (250 * DPS_MS)

/* lookup.c */
void dps_route_look_up(struct dps_route_visit *visit, const struct dps_dropped_flow *flow);
void dps_route_read_main_table(struct dps_route_visit *visit, int family);
void dps_route_read_rejects(struct dps_route_visit *visit, int family);

/* links.c */
void dps_route_read_link(struct dps_route_visit *visit, int ifindex);

/* 1 or 0, or -1 if the link cannot be read. */
int dps_route_has_carrier(struct dps_route_client *client, int ifindex);
