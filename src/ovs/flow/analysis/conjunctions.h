/* Leads from a clause of conjunctions to the flows that match on their conj_id, and so act for it.
 */
#pragma once

#include "base/map.h"
#include "ovs/flow/model/action.h"

/* All zeros is empty. */
struct dps_conjunctions {
    DPS_MAP(const struct dps_flow *) flows; /* By table and conj_id: the first such flow. */
};

/* Notes 'flow' if it matches on a conj_id.  False if memory ran out. */
bool dps_conjunctions_add(struct dps_conjunctions *conjunctions, const struct dps_flow *flow);
void dps_conjunctions_free(struct dps_conjunctions *conjunctions);

/* All zeros is ready for use, by one thread. */
struct dps_clause_reader {
    dps_flow_list targets; /* The conj_id flows of the last clause, as far as the dump has them. */
    struct dps_action_decoder decoder; /* Its 'failed' stands for the whole reader. */
};

/* Returns whether 'flow' is a clause, and sets the reader's targets. */
bool dps_clause_read(struct dps_clause_reader *reader, const struct dps_conjunctions *conjunctions,
                     const struct dps_flow *flow);
void dps_clause_reader_free(struct dps_clause_reader *reader);
