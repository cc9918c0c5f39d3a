/* Finds the flow of one table that takes a packet, as the classifier of Open vSwitch does.  Flows
 * that match the same bits form a subtable, in which one hash lookup finds the best. */
#pragma once

#include "base/map.h"
#include "ovs/flow/model/action.h"
#include "ovs/flow/model/packet.h"

/* All zeros is empty.  Add the flows in the order of their dump, and then sort. */
struct dps_classifier {
    DPS_MAP(struct dps_subtable) subtables; /* By the slots and masks of their terms. */
    DPS_ARRAY(uint32_t) order;              /* The subtables with the highest priorities first. */
    DPS_MAP(struct dps_classifier_rule *)
    heads; /* By subtable and values: the highest such rule. */
    DPS_ARRAY(struct dps_partial_rule) partial;
    struct dps_arena arena;
};

/* These return false if memory ran out. */
bool dps_classifier_add(struct dps_classifier *classifier, const struct dps_flow *flow,
                        const struct dps_match *match);
bool dps_classifier_sort(struct dps_classifier *classifier);
void dps_classifier_free(struct dps_classifier *classifier);

/* How the classifier gets at the actions of the few flows that match, to tell clauses from others.
 */
struct dps_action_source {
    struct dps_actions (*actions_of)(void *arg, const struct dps_flow *flow);
    void *arg;
};

struct dps_lookup {
    const struct dps_flow *flow; /* NULL for a miss. */

    /* Another flow of that priority matches too.  Open vSwitch takes the one that it dumps first.
     */
    const struct dps_flow *rival;

    /* This flow may match and would then win, but that depends on something that is not known. */
    const struct dps_flow *doubt;

    size_t n_conjunctions; /* Those that it has looked at: a measure of its work. */
    bool failed;           /* Memory ran out. */
};

/* 'packet' is changed on the way, and then restored. */
struct dps_lookup dps_classifier_lookup(const struct dps_classifier *classifier,
                                        struct dps_packet *packet,
                                        const struct dps_action_source *source);
