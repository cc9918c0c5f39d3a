/* What the parts of the check share: flows in the form in which they are compared. */
#pragma once

#include "ovs/flow/analysis/check.h"
#include "ovs/flow/analysis/match.h"

struct dps_terms {
    const struct dps_match_term *at;
    size_t n;
};

/* Its mask is 0 if the slot is not matched. */
static inline struct dps_match_term dps_terms_at(struct dps_terms terms, uint64_t slot)
{
    for (size_t i = 0; i < terms.n; i++) {
        if (terms.at[i].slot == slot)
            return terms.at[i];
    }
    return (struct dps_match_term){ 0 };
}

static inline struct dps_slice dps_slot_name(uint64_t slot)
{
    return dps_field_name((uint16_t)(slot / 2));
}

/* For choices among equals.  It goes by names, so that no finding depends on the order of the rows
 * in the table of keys. */
static inline int dps_slots_compare(uint64_t a, uint64_t b)
{
    return dps_slice_compare(dps_slot_name(a), dps_slot_name(b)) ?: DPS_COMPARE(a, b);
}

struct dps_check_rule {
    const struct dps_flow *flow;
    struct dps_terms match;
    uint32_t shape;       /* The same for rules of one table that match the same bits. */
    uint32_t state_shape; /* The same if that holds of the fields that earlier tables set. */
    uint32_t actions;     /* The same for the same actions. */
    uint32_t conj_id;     /* 0 if it matches none. */
    uint8_t references;
    bool selected;
    bool partial;   /* It matches less than 'match' says. */
    bool is_clause; /* Of a conjunction: a packet that matches it goes on to other flows. */
    bool rival_is_certain;
    bool shadow_unchecked, rival_unchecked; /* That search ran out of steps. */
    const struct dps_check_rule *shadow, *rival;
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
    int64_t steps; /* Negative once a search has had to stop. */
};

/* Adds the steps for a search among so many flows.  An earlier search's debt is forgiven, so that
 * one hard table does not stop the check of the others. */
static inline void dps_budget_grant(struct dps_check_budget *budget, size_t n_flows)
{
    budget->steps = DPS_MAX(budget->steps, 0) + (int64_t)n_flows * DPS_CHECK_STEPS_PER_FLOW;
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

/* Finds, among the rules of one table, those that take every packet of a match.  The answer of a
 * search that has spent the budget means nothing. */
struct dps_cover {
    struct dps_check_budget *budget;
    DPS_ARRAY(struct dps_cover_node) nodes;
    struct dps_check_rules rules; /* Those of a leaf follow each other. */
    struct dps_terms *matches;    /* Copies of theirs, with the terms in 'terms'. */
    struct dps_match_term *terms;
};

/* The rules are borrowed.  False if memory ran out.  Call dps_cover_free() even then. */
bool dps_cover_make(struct dps_cover *cover, struct dps_check_rule *rules, size_t n_rules,
                    struct dps_check_budget *budget);
void dps_cover_free(struct dps_cover *cover);

/* The highest such rule above 'priority', or NULL. */
const struct dps_check_rule *dps_cover_find(const struct dps_cover *cover, struct dps_terms match,
                                            uint16_t priority);

/* Any rule above 'priority' that may take one packet, be it a partial one or a clause; or
 * NULL.  The packet has 0 in the bits that its terms leave open. */
const struct dps_check_rule *dps_cover_look_up(const struct dps_cover *cover,
                                               struct dps_terms packet, uint16_t priority);

/* Whether it is the pipeline that sets a field, and not the sender of a packet. */
bool dps_slot_is_state(uint64_t slot);

/* Whether an overlap of the two would not hang on what earlier tables do.  Their shapes decide. */
bool dps_overlap_is_conclusive(const struct dps_check_rule *a, const struct dps_check_rule *b);

/* Makes 'other' the rival of 'rule' if they overlap, unless that has as good a one.  They have the
 * same priority and other actions. */
void dps_try_rival(const struct dps_cover *cover, struct dps_check_rule *rule,
                   const struct dps_check_rule *other);

/* Each of these returns false if memory ran out.  The first two take the rules of one table. */
bool dps_find_rivals(struct dps_check_rule *rules, size_t n_rules, const struct dps_cover *cover);
bool dps_check_conjunctions(const struct dps_check_rule *rules, size_t n_rules,
                            dps_findings *findings);
bool dps_check_jumps(const struct dps_dump *dump, dps_findings *findings);
bool dps_fold_findings(dps_findings *findings, enum dps_fault fault, size_t *n_folded);
