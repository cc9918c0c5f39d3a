/* Finds the bit that best divides a set of matches.  The searches for shadows and for overlaps both
 * divide by one bit after another, which works for any masks. */
#pragma once

#include "ovs/flow/analysis/check_rules.h"

/* One bit of a match.  Its mask is 0 if there is none. */
struct dps_match_bit {
    uint64_t slot, mask;
};

/* What a match requires of one bit. */
enum dps_ternary {
    DPS_BIT_CLEAR,
    DPS_BIT_SET,
    DPS_BIT_WILDCARD,
    DPS_N_TERNARIES,
};

static inline enum dps_ternary dps_term_bit(struct dps_match_term term, struct dps_match_bit bit)
{
    return term.mask & bit.mask ? (enum dps_ternary)((term.value & bit.mask) != 0)
                                : DPS_BIT_WILDCARD;
}

static inline enum dps_ternary dps_rule_bit(const struct dps_check_rule *rule,
                                            struct dps_match_bit bit)
{
    return dps_term_bit(dps_terms_at(rule->match, bit.slot), bit);
}

/* A few rules that stand for a set.  The same set always gives the same sample. */
struct dps_rule_sample {
    const struct dps_check_rule *at[120];
    size_t n;
};

void dps_sample_rules(struct dps_rule_sample *sample, struct dps_check_rules rules);

/* Rates a bit by how many rules of each sample have each enum dps_ternary in it. */
typedef unsigned dps_bit_rater(const unsigned *first, const unsigned *second);

/* Returns the highest rating of any bit, and sets '*bit' unless that rating is 0.  The two samples
 * may be the same. */
unsigned dps_choose_bit(const struct dps_rule_sample *first, const struct dps_rule_sample *second,
                        dps_bit_rater *rate, struct dps_match_bit *bit);

/* Reorders 'rules' into those that need 'bit' clear, need it set or ignore it, and points each of
 * 'parts' at one of those groups. */
void dps_divide_rules(struct dps_check_rules rules, struct dps_match_bit bit,
                      struct dps_check_rules parts[DPS_N_TERNARIES]);
