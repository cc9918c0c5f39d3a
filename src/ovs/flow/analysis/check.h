/* Mistakes in the OpenFlow flows of one bridge.   All flows of the dump count as evidence, but
 * only the selected ones get a finding. */
#pragma once

#include "ovs/flow/dump.h"

/* Some tables of arbitrary masks need nearly every flow compared with every other.  The searches
 * for shadows and for overlaps each have so many steps for a flow, and share the spare ones. */
#define DPS_CHECK_STEPS_PER_FLOW 1000
#define DPS_CHECK_SPARE_STEPS 100000000

enum dps_fault {
    DPS_SHADOWED,
    DPS_OVERLAP,
    DPS_EMPTY_TABLE,
    DPS_INCOMPLETE_CONJUNCTION,
    DPS_POSSIBLE_OVERLAP, /* Earlier tables or higher flows may keep all packets out of it. */
    DPS_N_FAULTS,
};

struct dps_check_problem {
    const struct dps_flow *flow;
    const struct dps_flow *other; /* One that shadows or overlaps it. */
    struct dps_slice table;       /* The empty one, as the action calls it. */
    uint32_t shapes[2];           /* Of the matches that cause it, within their table. */

    /* Findings that differ only in values are folded: they follow the first, which counts them
     * and itself. */
    size_t n_alike;
    uint32_t kind;

    /* Of a conjunction. */
    uint32_t id;
    uint64_t missing_clauses; /* The lowest bit is clause 1. */
    bool lacks_clauses;       /* It has none at all, so their number is unknown. */
    bool lacks_conj_id;       /* No flow matches its id. */
};

typedef DPS_ARRAY(struct dps_check_problem) dps_findings;

/* The flows of a table for which a search ran out of steps. */
struct dps_unchecked {
    uint32_t table;
    size_t n_flows;
};

typedef DPS_ARRAY(struct dps_unchecked) dps_unchecked_tables;

struct dps_check {
    dps_findings findings[DPS_N_FAULTS]; /* Each in the order of its first ones in the input. */
    size_t n_folded[DPS_N_FAULTS];       /* The first ones. */
    bool skipped[DPS_N_FAULTS];          /* What seems to be missing may be a damaged flow. */
    dps_unchecked_tables unchecked[DPS_N_FAULTS];
    size_t n_unchecked; /* The flows that are in any of those. */
};

/* Call dps_check_free() even after a failure. */
int dps_check_make(struct dps_check *check, const struct dps_dump *dump, struct dps_error *err);
void dps_check_free(struct dps_check *check);
