/* Rules of one priority that share packets but not actions.  Two shapes are compared by hashing
 * the bits that both match. */
#include "flow/analysis/check_rules.h"
#include "flow/analysis/spelling.h"

/* Up to so many rules, trying each is cheaper than hashing. */
#define FEW 4

/* Trying all that agree in the common bits would take quadratic time. */
#define MOST_TRIED 8

enum {
    CT_NEW = 1,
    CT_EST = 2,
    CT_RPL = 8,
    CT_INV = 16,
    CT_TRK = 32
};
enum {
    FRAG_LATER = 2
};

/* Rules with the same priority and shape. */
struct run {
    struct dps_check_rule **rules;
    size_t n;
    bool mixed; /* Their actions are not all the same. */
};

struct bucket {
    const struct dps_check_rule *rules[MOST_TRIED];
    size_t n;
};

static struct dps_terms terms_of(const struct dps_match *match)
{
    return (struct dps_terms){ match->terms, match->n };
}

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
    if (state.mask & ~state.value & CT_TRK)
        return !state.value && !needs(match, "ct_");
    if (state.value & CT_INV)
        return !(state.value & ~(uint64_t)(CT_INV | CT_TRK)) && !needs(match, "ct_mark") &&
               !needs(match, "ct_label");
    return !(state.value & CT_NEW && state.value & (CT_EST | CT_RPL));
}

/* Some fields exclude each other, though they share no bits. */
static bool is_possible(const struct dps_match *match)
{
    if (dps_match_get(match, DPS_FIELD_IP_FRAG).value & FRAG_LATER &&
        (dps_match_get(match, DPS_FIELD_TP_SRC).value ||
         dps_match_get(match, DPS_FIELD_TP_DST).value ||
         dps_match_get(match, DPS_FIELD_TCP_FLAGS).value))
        return false;
    if (needs(match, "tun_ipv6") && (needs(match, "tun_src") || needs(match, "tun_dst")))
        return false;
    return is_possible_state(match);
}

static void try_rival(struct dps_check_rule *rule, const struct dps_check_rule *other,
                      const struct dps_cover *cover)
{
    struct dps_match both;
    /* A conjunction is looked up only if no plain flow of its priority matches. */
    if (!rule->rival && rule->actions != other->actions && rule->conj_id == other->conj_id &&
        !dps_references_may_agree(rule->references, other->references) &&
        intersect(rule->match, other->match, &both) && is_possible(&both) &&
        !dps_cover_find(cover, terms_of(&both), rule->flow->priority))
        rule->rival = other;
}

static void find_common_bits(struct dps_terms a, struct dps_terms b, struct dps_match *common)
{
    common->n = 0;
    for (size_t i = 0, k = 0; i < a.n; i++) {
        while (k < b.n && b.at[k].slot < a.at[i].slot)
            k++;
        if (k < b.n && b.at[k].slot == a.at[i].slot)
            common->terms[common->n++] =
                (struct dps_term){ a.at[i].slot, 0, a.at[i].mask & b.at[k].mask };
    }
}

/* Rules with the same actions must leave room for others. */
static void offer(struct bucket *bucket, const struct dps_check_rule *rule)
{
    size_t n_alike = 0;
    for (size_t i = 0; i < bucket->n; i++)
        n_alike += bucket->rules[i]->actions == rule->actions;
    if (bucket->n < MOST_TRIED && n_alike < MOST_TRIED / 2)
        bucket->rules[bucket->n++] = rule;
}

static bool probe_hashed(const struct run *run, const struct run *others,
                         const struct dps_cover *cover)
{
    struct dps_match common;
    find_common_bits(run->rules[0]->match, others->rules[0]->match, &common);
    uint64_t values[DPS_MAX_TERMS] = { 0 };
    const struct dps_slice key = { (const char *)values, DPS_MAX(common.n, 1) * sizeof *values };
    struct dps_intern ids = { 0 };
    struct bucket *buckets = calloc(others->n, sizeof *buckets);
    bool ok = buckets;
    for (size_t i = 0; ok && i < others->n; i++) {
        dps_terms_project(others->rules[i]->match, terms_of(&common), values);
        uint32_t id = dps_intern(&ids, key);
        ok = id != DPS_NO_ID;
        if (ok)
            offer(&buckets[id], others->rules[i]);
    }
    for (size_t i = 0; ok && i < run->n; i++) {
        dps_terms_project(run->rules[i]->match, terms_of(&common), values);
        uint32_t id = dps_intern_find(&ids, key);
        for (size_t k = 0; id != DPS_NO_ID && k < buckets[id].n; k++)
            try_rival(run->rules[i], buckets[id].rules[k], cover);
    }
    free(buckets);
    dps_intern_free(&ids);
    return ok;
}

/* Gives the rules of 'run' their rivals among 'others'. */
static bool probe(const struct run *run, const struct run *others, const struct dps_cover *cover)
{
    if (!run->mixed && !others->mixed && run->rules[0]->actions == others->rules[0]->actions)
        return true;
    if (run->n > FEW && others->n > FEW)
        return probe_hashed(run, others, cover);
    for (size_t i = 0; i < run->n; i++) {
        for (size_t k = 0; k < others->n; k++)
            try_rival(run->rules[i], others->rules[k], cover);
    }
    return true;
}

static int compare_kinds(const struct dps_check_rule *a, const struct dps_check_rule *b)
{
    return DPS_COMPARE(a->flow->priority, b->flow->priority) ?: DPS_COMPARE(a->shape, b->shape);
}

static int compare_rules(const void *left, const void *right)
{
    const struct dps_check_rule *const *a = left, *const *b = right;
    return compare_kinds(*a, *b) ?: DPS_COMPARE(*a, *b);
}

static size_t split_runs(struct dps_check_rule **sorted, size_t n_rules, struct run *runs)
{
    size_t n_runs = 0;
    for (size_t i = 0; i < n_rules; i++) {
        if (!i || compare_kinds(sorted[i - 1], sorted[i]))
            runs[n_runs++] = (struct run){ &sorted[i] };
        struct run *run = &runs[n_runs - 1];
        run->n++;
        run->mixed |= sorted[i]->actions != run->rules[0]->actions;
    }
    return n_runs;
}

static bool probe_all(const struct run *runs, size_t n_runs, const struct dps_cover *cover)
{
    for (size_t i = 0, first = 0; i < n_runs; i++) {
        uint16_t priority = runs[i].rules[0]->flow->priority;
        if (runs[first].rules[0]->flow->priority != priority)
            first = i;
        for (size_t k = first; k < n_runs && runs[k].rules[0]->flow->priority == priority; k++) {
            if (!probe(&runs[i], &runs[k], cover))
                return false;
        }
    }
    return true;
}

bool dps_find_rivals(struct dps_check_rule *rules, size_t n_rules, const struct dps_cover *cover)
{
    struct dps_check_rule **sorted = calloc(n_rules, sizeof(struct dps_check_rule *));
    struct run *runs = calloc(n_rules, sizeof *runs);
    bool ok = sorted && runs;
    if (ok) {
        size_t n_sorted = 0;
        for (size_t i = 0; i < n_rules; i++) {
            if (!rules[i].partial && !rules[i].is_clause && !rules[i].shadow)
                sorted[n_sorted++] = &rules[i];
        }
        qsort(sorted, n_sorted, sizeof(struct dps_check_rule *), compare_rules);
        ok = probe_all(runs, split_runs(sorted, n_sorted, runs), cover);
    }
    free(sorted);
    free(runs);
    return ok;
}
