/* Finds mistakes in the OpenFlow flows of one bridge.  All flows of the dump count as evidence, but
 * only the selected ones get a finding. */
#pragma once

#include "base/map.h"
#include "ovs/flow/analysis/check_problems.h"
#include "ovs/flow/dump.h"

/* Some tables of arbitrary masks need nearly every flow compared with every other.  The searches
 * for shadows and for overlaps each have so many steps for a flow, and share the spare ones. */
#define DPS_CHECK_STEPS_PER_FLOW 1000
#define DPS_CHECK_SPARE_STEPS 100000000

/* The flows of a table for which a search ran out of steps. */
struct dps_unchecked {
    uint32_t table;
    size_t n_flows;
};

typedef DPS_MAP(struct dps_unchecked) dps_unchecked_tables;

struct dps_check {
    dps_check_problems findings[DPS_N_FAULTS]; /* Folded, in the order of the input. */
    size_t n_folded[DPS_N_FAULTS]; /* How many remain when alike findings count as one. */
    bool skipped[DPS_N_FAULTS];    /* Not looked for: what seems missing may be a damaged flow. */
    dps_unchecked_tables unchecked[DPS_N_FAULTS];
    size_t n_unchecked; /* The flows that are in any of 'unchecked'. */
};

/* Call dps_check_free() even after a failure. */
int dps_check_make(struct dps_check *check, const struct dps_dump *dump, struct dps_error *err);
void dps_check_free(struct dps_check *check);
