/* What the parts of the check share: rules, which are flows in the form in which they are compared;
 * the budget of the searches; and the tree. */
#pragma once

#include "ovs/flow/analysis/check_problems.h"
#include "ovs/flow/dump.h"
#include "ovs/flow/model/match.h"

struct dps_check_rule {
    const struct dps_flow *flow;
    struct dps_terms match;
    uint32_t mask_id;       /* The same for rules of one table that match the same bits. */
    uint32_t state_mask_id; /* Like 'mask_id', for only the fields that earlier tables set. */
    uint32_t actions;       /* The same for rules whose actions have the same effect. */
    uint32_t conj_id;       /* 0 if it matches none. */
    uint8_t references;     /* The enum dps_references of its actions. */
    bool selected;
    bool partial;   /* The flow has conditions that 'match' lacks, so it takes fewer packets. */
    bool is_clause; /* It is a clause of a conjunction, so its packets go on to other flows. */
    bool overlap_is_certain;
    bool shadow_unchecked, overlap_unchecked; /* That search ran out of steps. */
    const struct dps_check_rule *shadow;      /* A higher rule that takes all of its packets. */
    const struct dps_check_rule *overlapping; /* A rule of its priority that takes some of them. */
};

struct dps_check_rules {
    struct dps_check_rule **at;
    size_t n;
};

static inline void dps_swap_rules(struct dps_check_rules rules, size_t a, size_t b)
{
    struct dps_check_rule *rule = rules.at[a];
    rules.at[a] = rules.at[b];
    rules.at[b] = rule;
}

/* The steps that the searches may still take.  A step is the time to compare two matches. */
struct dps_check_budget {
    int64_t steps_per_flow;
    int64_t steps; /* Negative once a search has had to stop. */
};

/* Adds the steps for a search among so many flows.  An earlier search's debt is forgiven, so that
 * one hard table does not stop the check of the others. */
static inline void dps_budget_grant(struct dps_check_budget *budget, size_t n_flows)
{
    budget->steps = DPS_MAX(budget->steps, 0) + (int64_t)n_flows * budget->steps_per_flow;
}

static inline bool dps_budget_is_spent(const struct dps_check_budget *budget)
{
    return budget->steps < 0;
}

/* False if the search must stop. */
static inline bool dps_budget_spend(struct dps_check_budget *budget, size_t steps)
{
    budget->steps -= (int64_t)steps;
    return !dps_budget_is_spent(budget);
}

/* A decision tree over the rules of one table.  The answer of a search that has spent the budget
 * means nothing. */
struct dps_rule_tree {
    struct dps_check_budget *budget;
    DPS_ARRAY(struct dps_rule_tree_node) nodes;
    struct dps_check_rules rules; /* The rules of a leaf follow each other. */
    struct dps_terms *matches;    /* Copies of the rules' matches, whose terms are in 'terms'. */
    struct dps_arena terms;
};

/* The rules are borrowed.  False if memory ran out.  Call dps_rule_tree_free() even then. */
bool dps_rule_tree_make(struct dps_rule_tree *tree, struct dps_check_rule *rules, size_t n_rules,
                        struct dps_check_budget *budget);
void dps_rule_tree_free(struct dps_rule_tree *tree);

/* The highest rule above 'priority' that takes every packet of 'match', or NULL. */
const struct dps_check_rule *dps_rule_tree_find_cover(const struct dps_rule_tree *tree,
                                                      struct dps_terms match, uint16_t priority);

/* Any rule above 'priority' that may take a single packet, or NULL.  Partial rules and clauses
 * count too.  The packet has 0 in the bits that its terms do not match. */
const struct dps_check_rule *dps_rule_tree_lookup(const struct dps_rule_tree *tree,
                                                  struct dps_terms packet, uint16_t priority);

/* Whether a slot holds state that the pipeline sets, such as a register, and not a header. */
bool dps_slot_is_state(uint64_t slot);

/* Whether an overlap of the two rules would be real whatever earlier tables do.  Only their masks
 * decide that. */
bool dps_overlap_is_conclusive(const struct dps_check_rule *a, const struct dps_check_rule *b);

/* Sets 'rule->overlapping' to 'other' if a packet can reach their overlap, unless that would
 * replace a possible overlap by another.  They must have the same priority, terms that overlap, and
 * different actions. */
void dps_try_overlap(const struct dps_rule_tree *tree, struct dps_check_rule *rule,
                     const struct dps_check_rule *other);

/* Each of these returns false if memory ran out.  The first two take the rules of one table. */
bool dps_find_overlaps(struct dps_check_rule *rules, size_t n_rules,
                       const struct dps_rule_tree *tree);
bool dps_check_conjunctions(const struct dps_check_rule *rules, size_t n_rules,
                            dps_check_problems *findings);
bool dps_check_jumps(const struct dps_dump *dump, dps_check_problems *findings);
