/* Whether two rules of one priority share packets but not actions.  check_rivals.c finds the pairs
 * that are worth asking about. */
#include "flow/analysis/check_rules.h"
#include "flow/analysis/spelling.h"

/* Besides those of the searches among the higher rules. */
#define STEPS_OF_TRY 20

/* The packets that both match.  False if there are none. */
static bool intersect(struct dps_terms a, struct dps_terms b, struct dps_match *both)
{
    both->n = 0;
    for (size_t i = 0, k = 0; i < a.n || k < b.n;) {
        int order = i == a.n ? 1 : k == b.n ? -1 : DPS_COMPARE(a.at[i].slot, b.at[k].slot);
        struct dps_term left = order <= 0 ? a.at[i++] : (struct dps_term){ 0 };
        struct dps_term right = order >= 0 ? b.at[k++] : (struct dps_term){ 0 };
        if ((left.value ^ right.value) & left.mask & right.mask || both->n == DPS_MAX_TERMS)
            return false;
        both->terms[both->n++] =
            (struct dps_term){ left.slot | right.slot, left.value | right.value,
                               left.mask | right.mask };
    }
    return true;
}

/* Whether a field whose name starts so must be other than 0. */
static bool needs(const struct dps_match *match, const char *prefix)
{
    for (size_t i = 0; i < match->n; i++) {
        if (match->terms[i].value &&
            dps_slice_starts(dps_field_name((uint16_t)(match->terms[i].slot / 2)), prefix))
            return true;
    }
    return false;
}

/* The constraints on ct_state are those of ovs-fields(7). */
static bool is_possible_state(const struct dps_match *match)
{
    struct dps_term state = dps_match_get(match, DPS_FIELD_CT_STATE);
    if (state.mask & ~state.value & DPS_CT_TRK)
        return !state.value && !needs(match, "ct_");
    if (state.value & DPS_CT_INV)
        return !(state.value & ~(uint64_t)(DPS_CT_INV | DPS_CT_TRK)) && !needs(match, "ct_mark") &&
               !needs(match, "ct_label");
    return !(state.value & DPS_CT_NEW && state.value & (DPS_CT_EST | DPS_CT_RPL));
}

/* Some fields exclude each other, though they share no bits. */
static bool is_possible(const struct dps_match *match)
{
    /* Unless told otherwise, a bridge hides the ports of a first fragment too. */
    if (dps_match_get(match, DPS_FIELD_IP_FRAG).value &&
        (dps_match_get(match, DPS_FIELD_TP_SRC).value ||
         dps_match_get(match, DPS_FIELD_TP_DST).value ||
         dps_match_get(match, DPS_FIELD_TCP_FLAGS).value))
        return false;
    if (needs(match, "tun_ipv6") && (needs(match, "tun_src") || needs(match, "tun_dst")))
        return false;
    return is_possible_state(match);
}

bool dps_slot_is_state(uint64_t slot)
{
    struct dps_slice name = dps_field_name((uint16_t)(slot / 2));
    return slot == DPS_SLOT_OF(DPS_FIELD_CT_STATE) || dps_slice_starts(name, "xxreg") ||
           dps_slice_starts(name, "ct_") || dps_slice_is(name, "metadata");
}

static bool matches_all_bits_of(struct dps_terms match, struct dps_terms other)
{
    for (size_t i = 0; i < other.n; i++) {
        if (other.at[i].mask & ~dps_terms_at(match, other.at[i].slot).mask)
            return false;
    }
    return true;
}

/* Earlier tables may see to it that some state never comes with another, or with some header, as
 * OVN's do with the bits of reg0.  That cannot help if one match holds all of the other. */
bool dps_overlap_is_conclusive(const struct dps_check_rule *a, const struct dps_check_rule *b)
{
    return a->state_shape == b->state_shape || matches_all_bits_of(a->match, b->match) ||
           matches_all_bits_of(b->match, a->match);
}

void dps_try_rival(const struct dps_cover *cover, struct dps_check_rule *rule,
                   const struct dps_check_rule *other)
{
    struct dps_match both;
    if (dps_references_may_agree(rule->references, other->references) ||
        !dps_budget_spend(cover->budget, STEPS_OF_TRY) ||
        !intersect(rule->match, other->match, &both) || !is_possible(&both))
        return;
    struct dps_terms shared = { both.terms, both.n };
    uint16_t priority = rule->flow->priority;
    if (dps_cover_find(cover, shared, priority))
        return;
    bool is_certain =
        dps_overlap_is_conclusive(rule, other) && dps_cover_has_gap(cover, shared, priority);
    if (dps_budget_is_spent(cover->budget) || (rule->rival && !is_certain))
        return;
    rule->rival = other;
    rule->rival_is_certain = is_certain;
}
