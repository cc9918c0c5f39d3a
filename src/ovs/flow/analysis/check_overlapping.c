/* Finds for each rule a rival: one of the same priority that it overlaps.  Rather than compare each
 * seeker with each candidate, it divides the seekers by a bit or an action, and leaves each part
 * only the candidates that this does not rule out.  The candidates stay in their order, so which
 * rival is found does not depend on how they were divided. */
#include "ovs/flow/analysis/check_bits.h"

#define STEPS_OF_CHOICE 500
#define STEPS_OF_DIVIDING_ONE 2

/* Each level of division holds a list of candidates. */
#define MOST_LEVELS 64

/* Where overlaps abound, most seekers find theirs among the first few candidates.  So those are
 * taken in batches that grow. */
#define FIRST_BATCH 64
#define BATCH_GROWTH 16
#define MOST_LARGE_SHAPES 16

/* By a bit, or else by having these actions. */
struct division {
    struct dps_match_bit bit;
    uint32_t actions;
};

static bool share_packets(struct dps_terms a, struct dps_terms b)
{
    for (size_t i = 0, k = 0; i < a.n && k < b.n;) {
        const struct dps_match_term *left = &a.at[i], *right = &b.at[k];
        if (left->slot == right->slot && (left->value ^ right->value) & left->mask & right->mask)
            return false;
        i += left->slot <= right->slot;
        k += right->slot <= left->slot;
    }
    return true;
}

static size_t last_of_shape(struct dps_check_rules candidates, size_t at)
{
    uint32_t shape = candidates.at[at]->shape;
    for (size_t step = 1; step;) {
        bool is_alike = at + step < candidates.n && candidates.at[at + step]->shape == shape;
        at += is_alike ? step : 0;
        step = is_alike ? 2 * step : step / 2;
    }
    return at;
}

/* A file of flows may repeat a match many times, and one try then tells the outcome of all. */
static bool is_same_try(const struct dps_check_rule *a, const struct dps_check_rule *b)
{
    return a->shape == b->shape && a->references == b->references &&
           !memcmp(a->match.at, b->match.at, a->match.n * sizeof *a->match.at);
}

static void try_each(const struct dps_cover *cover, struct dps_check_rule *rule,
                     struct dps_check_rules candidates)
{
    const struct dps_check_rule *last = NULL;
    size_t steps = 0;
    for (size_t i = 0; i < candidates.n && !dps_budget_is_spent(cover->budget); i++) {
        const struct dps_check_rule *other = candidates.at[i];
        steps++;
        if (other->actions == rule->actions || !share_packets(rule->match, other->match))
            continue;
        steps += 2;
        /* Only a certain overlap is better than the possible one that it has. */
        if (rule->rival && !dps_overlap_is_conclusive(rule, other))
            i = last_of_shape(candidates, i);
        else if (!last || !is_same_try(last, other))
            dps_try_rival(cover, rule, other);
        last = other;
        if (rule->rival_is_certain)
            break;
    }
    rule->rival_unchecked = dps_budget_is_spent(cover->budget);
    dps_budget_spend(cover->budget, steps);
}

/* The pairs that share no packet because of the bit. */
static unsigned rate_bit(const unsigned *seekers, const unsigned *candidates)
{
    return seekers[DPS_BIT_CLEAR] * candidates[DPS_BIT_SET] +
           seekers[DPS_BIT_SET] * candidates[DPS_BIT_CLEAR];
}

static unsigned count_actions(const struct dps_rule_sample *sample, uint32_t actions)
{
    unsigned n = 0;
    for (size_t i = 0; i < sample->n; i++)
        n += sample->at[i]->actions == actions;
    return n;
}

/* False if no division would save more steps than it takes. */
static bool choose_division(struct dps_check_budget *budget, struct dps_check_rules seekers,
                            struct dps_check_rules candidates, struct division *division)
{
    size_t n_pairs = seekers.n * candidates.n;
    size_t steps = STEPS_OF_DIVIDING_ONE * (seekers.n + 2 * candidates.n);
    if (n_pairs < 2 * (STEPS_OF_CHOICE + steps) || !dps_budget_spend(budget, STEPS_OF_CHOICE))
        return false;

    struct dps_rule_sample some_seekers, some_candidates;
    dps_sample_rules(&some_seekers, seekers);
    dps_sample_rules(&some_candidates, candidates);
    *division = (struct division){ 0 };
    unsigned best = dps_choose_bit(&some_seekers, &some_candidates, rate_bit, &division->bit);
    for (size_t i = 0; i < some_seekers.n; i += 4) {
        uint32_t actions = some_seekers.at[i]->actions;
        unsigned rating =
            count_actions(&some_seekers, actions) * count_actions(&some_candidates, actions);
        if (rating > best) {
            best = rating;
            *division = (struct division){ .actions = actions };
        }
    }
    return n_pairs * best > steps * some_seekers.n * some_candidates.n &&
           dps_budget_spend(budget, steps);
}

/* The open part is those for which the division rules no candidate out. */
static void divide_seekers(struct dps_check_rules seekers, const struct division *division,
                           struct dps_check_rules *parts)
{
    if (division->bit.mask) {
        dps_divide_rules(seekers, division->bit, parts);
        return;
    }
    size_t n_alike = 0;
    for (size_t i = 0; i < seekers.n; i++) {
        if (seekers.at[i]->actions == division->actions)
            dps_swap_rules(seekers, i, n_alike++);
    }
    parts[DPS_BIT_CLEAR] = (struct dps_check_rules){ 0 };
    parts[DPS_BIT_SET] = (struct dps_check_rules){ seekers.at, n_alike };
    parts[DPS_BIT_OPEN] = (struct dps_check_rules){ seekers.at + n_alike, seekers.n - n_alike };
}

static bool search(const struct dps_cover *cover, struct dps_check_rules seekers,
                   struct dps_check_rules candidates, unsigned level);

/* For seekers that all make one demand, or all have the division's actions. */
static bool search_part(const struct dps_cover *cover, struct dps_check_rules part,
                        struct dps_check_rules candidates, const struct division *division,
                        unsigned level)
{
    if (!part.n)
        return true;
    struct dps_check_rules left = { reallocarray(NULL, candidates.n, sizeof(void *)) };
    if (!left.at)
        return false;
    enum dps_bit_demand opposite =
        dps_rule_demand(part.at[0], division->bit) == DPS_BIT_SET ? DPS_BIT_CLEAR : DPS_BIT_SET;
    for (size_t i = 0; i < candidates.n; i++) {
        left.at[left.n] = candidates.at[i];
        left.n += division->bit.mask ? dps_rule_demand(candidates.at[i], division->bit) != opposite
                                     : candidates.at[i]->actions != division->actions;
    }
    bool ok = search(cover, part, left, level + 1);
    free(left.at);
    return ok;
}

static bool search(const struct dps_cover *cover, struct dps_check_rules seekers,
                   struct dps_check_rules candidates, unsigned level)
{
    struct division division;
    while (level < MOST_LEVELS && choose_division(cover->budget, seekers, candidates, &division)) {
        struct dps_check_rules parts[DPS_N_BIT_DEMANDS];
        divide_seekers(seekers, &division, parts);
        if (!search_part(cover, parts[DPS_BIT_CLEAR], candidates, &division, level) ||
            !search_part(cover, parts[DPS_BIT_SET], candidates, &division, level))
            return false;
        seekers = parts[DPS_BIT_OPEN];
    }
    for (size_t i = 0; candidates.n && i < seekers.n; i++)
        try_each(cover, seekers.at[i], candidates);
    return true;
}

/* A shape with a large share of the rules has batches of its own.  In a mixture, a bit that only
 * one shape has would leave all rules of the others in both parts. */
static size_t end_of_batch(struct dps_check_rules peers, size_t first)
{
    size_t limit = DPS_MIN(peers.n, DPS_MAX(first * BATCH_GROWTH, (size_t)FIRST_BATCH));
    for (size_t start = first, end; start < limit; start = end) {
        end = last_of_shape(peers, start) + 1;
        if (end - start > FIRST_BATCH + peers.n / MOST_LARGE_SHAPES)
            return start > first ? start : DPS_MIN(end, limit);
    }
    return limit;
}

/* 'peers' can be each other's rivals, and 'room' is for as many. */
static bool search_peers(const struct dps_cover *cover, struct dps_check_rules peers,
                         struct dps_check_rule **room)
{
    dps_budget_grant(cover->budget, peers.n);
    for (size_t first = 0, end; first < peers.n; first = end) {
        end = end_of_batch(peers, first);
        struct dps_check_rules seekers = { room };
        for (size_t i = 0; i < peers.n; i++) {
            struct dps_check_rule *rule = peers.at[i];
            if (rule->selected && !rule->rival_is_certain && !rule->rival_unchecked)
                seekers.at[seekers.n++] = rule;
        }
        struct dps_check_rules batch = { peers.at + first, end - first };
        if (!search(cover, seekers, batch, 0))
            return false;
    }
    return true;
}

/* A conjunction is looked up only if no plain flow of its priority matches. */
static int compare_peer_groups(const struct dps_check_rule *a, const struct dps_check_rule *b)
{
    return DPS_COMPARE(a->flow->priority, b->flow->priority) ?: DPS_COMPARE(a->conj_id, b->conj_id);
}

static int compare_rules(const void *left, const void *right)
{
    const struct dps_check_rule *a = *(struct dps_check_rule *const *)left;
    const struct dps_check_rule *b = *(struct dps_check_rule *const *)right;
    int order = compare_peer_groups(a, b) ?: DPS_COMPARE(a->shape, b->shape);
    return order ?: DPS_COMPARE(a->actions, b->actions) ?: DPS_COMPARE(a, b);
}

bool dps_find_rivals(struct dps_check_rule *rules, size_t n_rules, const struct dps_cover *cover)
{
    struct dps_check_rules sorted = { calloc(n_rules, sizeof(void *)) };
    struct dps_check_rule **room = calloc(n_rules, sizeof(void *));
    bool ok = sorted.at && room;
    for (size_t i = 0; ok && i < n_rules; i++) {
        if (!rules[i].partial && !rules[i].is_clause && !rules[i].shadow)
            sorted.at[sorted.n++] = &rules[i];
    }
    dps_array_sort(&sorted, compare_rules);
    for (size_t first = 0, end = 0; ok && first < sorted.n; first = end) {
        while (end < sorted.n && !compare_peer_groups(sorted.at[first], sorted.at[end]))
            end++;
        ok = search_peers(cover, (struct dps_check_rules){ sorted.at + first, end - first }, room);
    }
    free(sorted.at);
    free(room);
    return ok;
}
