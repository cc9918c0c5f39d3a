/* The problems that check.h finds. */
#pragma once

#include "ovs/flow/flow.h"

enum dps_fault {
    DPS_SHADOWED,
    DPS_OVERLAP,
    DPS_EMPTY_TABLE,
    DPS_INCOMPLETE_CONJUNCTION,
    DPS_POSSIBLE_OVERLAP, /* Earlier tables or higher flows may keep packets out of it. */
    DPS_N_FAULTS,
};

struct dps_check_problem {
    const struct dps_flow *flow;
    const struct dps_flow *other; /* A flow that shadows or overlaps 'flow', or NULL. */
    struct dps_slice table;       /* The empty table, as the action calls it. */
    uint32_t mask_ids[2];         /* The mask_id of the two matches that cause the problem. */

    /* Findings that differ only in values are folded: they follow the first, which counts them
     * and itself. */
    size_t n_alike;
    uint32_t kind; /* The same for findings that are folded together. */

    bool by_group; /* The flow reaches the empty table by the group 'id'. */
    uint32_t id;   /* Of that group, or of a conjunction. */

    /* Only for an incomplete conjunction. */
    uint64_t missing_clauses; /* The lowest bit is clause 1. */
    bool lacks_clauses;       /* It has none at all, so their number is unknown. */
    bool lacks_conj_id;       /* No flow matches its id. */
};

typedef DPS_ARRAY(struct dps_check_problem) dps_check_problems;

/* Sorts 'findings' so that those which differ only in values follow each other, and sets
 * '*n_folded' to the number of such runs.  False if memory ran out. */
bool dps_fold_findings(dps_check_problems *findings, enum dps_fault fault, size_t *n_folded);
