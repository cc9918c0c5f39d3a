/* What datapath flows tell of the headers of a packet.  The slots of these matches are not those of
 * OpenFlow, and what does not fit into one is left unknown. */
#pragma once

#include "ovs/flow/analysis/match.h"

/* Adds what the dissector's flow matches. */
void dps_headers_learn(struct dps_match *headers, struct dps_dissector *dissector);

/* The headers that a flow's actions may change. */
struct dps_header_changes {
    const struct dps_match_term *terms;
    size_t n_terms;
    bool has_all;
    bool joins_fragments; /* The connection tracker does. */
};

/* The terms are put in 'arena'.  False if memory ran out. */
bool dps_header_changes_read(struct dps_header_changes *changes, struct dps_dissector *dissector,
                             struct dps_arena *arena);

/* Takes out what may have changed. */
void dps_headers_forget(struct dps_match *headers, const struct dps_header_changes *changes);

bool dps_headers_contradict(const struct dps_match *headers, const struct dps_match_term *terms,
                            size_t n_terms);
