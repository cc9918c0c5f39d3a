/* Finds the flows by which packets get to a datapath flow with a recirc_id.  The id stands for a
 * table and for registers that only the flow which has recirculated the packet can tell. */
#pragma once

#include "ovs/flow/analysis/recirc.h"
#include "ovs/flow/explain/effects.h"

#define DPS_LONGEST_CHAIN 64

/* A flow of a chain, decoded. */
struct dps_link {
    const struct dps_flow *flow;
    struct dps_slice dumped_port; /* Its in_port as it stands; the match has the name if it can. */
    struct dps_datapath_match match;
    struct dps_effects effects;
    const struct dps_effect *onward; /* The effect that leads to the next link; NULL in the last. */
};

/* All zeros is empty. */
struct dps_chains {
    const struct dps_dump *dump;
    const struct dps_bridge_config *config; /* For Geneve options; may be NULL. */
    struct dps_recirc recirc;
    struct dps_chain_node *nodes;     /* One for each of 'recirc'. */
    const struct dps_flow **previous; /* By flow: the one before it, once that is chosen. */

    /* The chain that was found last.  Its first link has a recirc_id if the dump lacks the start.
     */
    struct dps_link *links;
    size_t n_links;
    struct dps_link candidate;
};

/* Call dps_chains_free() even after a failure. */
int dps_chains_make(struct dps_chains *chains, const struct dps_dump *dump,
                    const struct dps_bridge_config *config, struct dps_error *err);
void dps_chains_free(struct dps_chains *chains);

/* Sets the links to a chain that ends in 'flow'.  False if memory ran out. */
bool dps_chains_find(struct dps_chains *chains, const struct dps_flow *flow);

/* In how many slots the packets that 'effect' sends on cannot have the headers of 'match'. */
size_t dps_count_conflicts(const struct dps_effect *effect, const struct dps_match *match);
