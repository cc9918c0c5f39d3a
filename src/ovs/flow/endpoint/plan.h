/* The steps from two endpoints to a packet, and what they share.  Each returns -ENOENT if the input
 * does not lead to exactly one answer. */
#pragma once

#include "ovs/flow/endpoint/directory.h"
#include "ovs/flow/endpoint/endpoint.h"
#include "ovs/flow/endpoint/words.h"

/* One of those set aside for documentation, so that no real port has it. */
#define DPS_MADE_UP_MAC UINT64_C(0x00005e005301)

/* No error lists more candidates than this. */
#define DPS_MOST_CANDIDATES 4

struct dps_packet_end {
    const struct dps_known_port *port; /* NULL for a bare address. */
    struct dps_address address;        /* From the start if the user has given one. */
};

struct dps_packet_plan {
    struct dps_endpoint_query *query;
    struct dps_port_directory directory;
    struct dps_packet_words words;
    struct dps_packet_end from, to;

    const struct dps_known_port *entry;   /* NULL if the words have an in_port. */
    const struct dps_ovsdb_row *datapath; /* The logical switch that it enters, or NULL. */
    bool is_from_outside;

    struct dps_address next_hop;          /* Its 'bits' are 0 if only its MAC is known. */
    const struct dps_known_port *gateway; /* The router's port or the interface, if there is one. */

    dps_names *notes;
    bool failed;
    struct dps_error *err;
};

/* The best of several ports, which is unique if 'n' is 1.  All zeros is none. */
struct dps_candidates {
    int rank;
    size_t n;
    const struct dps_known_port *at[DPS_MOST_CANDIDATES];
};

/* A higher rank beats a lower one, and 0 is no candidate. */
void dps_offer_candidate(struct dps_candidates *best, const struct dps_known_port *port, int rank);

/* Adds the candidates and the remedy, either of which may be NULL, to the error.  Returns 'rc'. */
int dps_plan_explain(struct dps_packet_plan *plan, int rc, const struct dps_candidates *best,
                     const char *remedy);

/* These take a format, and reject with "MESSAGE: A, B (REMEDY)" and "MESSAGE (REMEDY)". */
#define dps_reject_candidates(plan, best, remedy, ...) \
    dps_plan_explain(plan, dps_reject((plan)->err, -ENOENT, __VA_ARGS__), best, remedy)
#define dps_plan_reject(plan, remedy, ...) dps_reject_candidates(plan, NULL, remedy, __VA_ARGS__)

dps_warn_fn dps_plan_add_note;
#define dps_plan_note(plan, ...) dps_warnf(dps_plan_add_note, plan, __VA_ARGS__)

/* The steps, in their order. */
int dps_find_ends(struct dps_packet_plan *plan);
int dps_choose_addresses(struct dps_packet_plan *plan);
int dps_find_entry(struct dps_packet_plan *plan);
int dps_find_next_hop(struct dps_packet_plan *plan);

/* balancer.c */

/* A load balancer with that VIP, or NULL.  'ovn' may be NULL. */
const struct dps_ovsdb_row *dps_find_balancer(const struct dps_ovn *ovn,
                                              const struct dps_address *address);

/* Makes the VIP of the load balancer 'name' the destination.  Returns 1 if none has that name. */
int dps_aim_at_balancer(struct dps_packet_plan *plan, struct dps_slice name);

/* Says so if the packet is for a VIP, but for none of its ports. */
void dps_note_balancer(struct dps_packet_plan *plan);

/* The addresses of a port, which for a switch's port to a router are the router's. */
static inline const dps_addresses *dps_port_addresses(const struct dps_known_port *port)
{
    return &(port->router_port ?: port)->addresses;
}
