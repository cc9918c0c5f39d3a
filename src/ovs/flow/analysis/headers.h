/* What datapath flows tell of the headers of a packet.  The slots of these matches are not those of
 * OpenFlow, and what does not fit into one is left unknown. */
#pragma once

#include "ovs/flow/analysis/match_key.h"

/* Adds the headers that the dissector's flow matches. */
void dps_headers_learn(struct dps_match *headers, struct dps_dissector *dissector);

/* The headers that a flow's actions may change. */
struct dps_header_changes {
    struct dps_terms slots; /* Each stands for the slots that equal its own in its mask's bits. */
    bool has_all;           /* Any header may change. */
    bool joins_fragments;   /* It calls conntrack, which reassembles fragments. */
};

/* Reads the actions of the dissector's flow.  The terms go to 'arena'.  False if memory ran out. */
bool dps_header_changes_read(struct dps_header_changes *changes, struct dps_dissector *dissector,
                             struct dps_arena *arena);

/* Takes the headers that may have changed out of 'headers'. */
void dps_headers_forget(struct dps_match *headers, const struct dps_header_changes *changes);
