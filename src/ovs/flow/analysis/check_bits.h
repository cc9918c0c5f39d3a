/* Finds the bit that best divides a set of matches.  The searches for shadows and for overlaps both
 * divide by one bit after another, which works for any masks. */
#pragma once

#include "ovs/flow/analysis/check_rules.h"

/* One bit of a match.  Its mask is 0 if there is none. */
struct dps_match_bit {
    uint64_t slot, mask;
};

/* What a match asks of a bit. */
enum dps_bit_demand {
    DPS_BIT_CLEAR,
    DPS_BIT_SET,
    DPS_BIT_OPEN,
    DPS_N_BIT_DEMANDS,
};

static inline enum dps_bit_demand dps_term_demand(struct dps_match_term term,
                                                  struct dps_match_bit bit)
{
    return term.mask & bit.mask ? (enum dps_bit_demand)((term.value & bit.mask) != 0)
                                : DPS_BIT_OPEN;
}

static inline enum dps_bit_demand dps_rule_demand(const struct dps_check_rule *rule,
                                                  struct dps_match_bit bit)
{
    return dps_term_demand(dps_terms_at(rule->match, bit.slot), bit);
}

/* A few rules that stand for a set.  The same set always gives the same. */
struct dps_rule_sample {
    const struct dps_check_rule *at[120];
    size_t n;
};

void dps_sample_rules(struct dps_rule_sample *sample, struct dps_check_rules rules);

/* Rates a bit by how many rules of the two samples make each demand. */
typedef unsigned dps_bit_rater(const unsigned *first, const unsigned *second);

/* Returns the highest rating, and sets '*bit' unless that is 0.  The samples may be one. */
unsigned dps_choose_bit(const struct dps_rule_sample *first, const struct dps_rule_sample *second,
                        dps_bit_rater *rate, struct dps_match_bit *bit);

/* Reorders 'rules' by their demands, and sets a part for each. */
void dps_divide_rules(struct dps_check_rules rules, struct dps_match_bit bit,
                      struct dps_check_rules parts[DPS_N_BIT_DEMANDS]);
