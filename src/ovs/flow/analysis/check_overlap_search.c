/* Finds for each rule one of the same priority that it overlaps.  The rules that still lack one are
 * the queries.  Rather than compare each query with each candidate, it divides the queries by a bit
 * or by their actions, and leaves each part only the candidates that this does not rule out.  The
 * candidates stay in their order, so which one is found does not depend on the divisions. */
#include "ovs/flow/analysis/check_bits.h"

#define STEPS_OF_CHOICE 500
#define STEPS_OF_DIVIDING_ONE 2

/* Each level of division holds a list of candidates. */
#define MOST_LEVELS 64

/* Where overlaps abound, most queries find theirs among the first few candidates.  So those are
 * taken in batches that grow. */
#define FIRST_BATCH 64
#define BATCH_GROWTH 16
#define MOST_LARGE_MASKS 16

/* Divides rules by a bit or, if that has no mask, by whether they have these actions. */
struct division {
    struct dps_match_bit bit;
    uint32_t actions;
};

/* The index of the last candidate that has the same mask as that at 'at'. */
static size_t last_of_mask(struct dps_check_rules candidates, size_t at)
{
    uint32_t mask_id = candidates.at[at]->mask_id;
    for (size_t step = 1; step;) {
        bool is_alike = at + step < candidates.n && candidates.at[at + step]->mask_id == mask_id;
        at += is_alike ? step : 0;
        step = is_alike ? 2 * step : step / 2;
    }
    return at;
}

/* A file of flows may repeat a match many times, and one try then tells the outcome of all. */
static bool is_same_try(const struct dps_check_rule *a, const struct dps_check_rule *b)
{
    return a->mask_id == b->mask_id && a->references == b->references &&
           !memcmp(a->match.at, b->match.at, a->match.n * sizeof *a->match.at);
}

static void try_each(const struct dps_rule_tree *tree, struct dps_check_rule *rule,
                     struct dps_check_rules candidates)
{
    const struct dps_check_rule *last = NULL;
    size_t steps = 0;
    for (size_t i = 0; i < candidates.n && !dps_budget_is_spent(tree->budget); i++) {
        const struct dps_check_rule *other = candidates.at[i];
        steps++;
        if (other->actions == rule->actions || !dps_terms_overlap(rule->match, other->match))
            continue;
        steps += 2;
        /* Once a rule has a possible overlap, only a certain one is worth finding. */
        if (rule->overlapping && !dps_overlap_is_conclusive(rule, other))
            i = last_of_mask(candidates, i);
        else if (!last || !is_same_try(last, other))
            dps_try_overlap(tree, rule, other);
        last = other;
        if (rule->overlap_is_certain)
            break;
    }
    rule->overlap_unchecked = dps_budget_is_spent(tree->budget);
    dps_budget_spend(tree->budget, steps);
}

/* Counts the pairs of a query and a candidate that share no packet because of the bit. */
static unsigned rate_bit(const unsigned *queries, const unsigned *candidates)
{
    return queries[DPS_BIT_CLEAR] * candidates[DPS_BIT_SET] +
           queries[DPS_BIT_SET] * candidates[DPS_BIT_CLEAR];
}

static unsigned count_actions(const struct dps_rule_sample *sample, uint32_t actions)
{
    unsigned n = 0;
    for (size_t i = 0; i < sample->n; i++)
        n += sample->at[i]->actions == actions;
    return n;
}

/* False if no division would save more steps than it takes. */
static bool choose_division(struct dps_check_budget *budget, struct dps_check_rules queries,
                            struct dps_check_rules candidates, struct division *division)
{
    size_t n_pairs = queries.n * candidates.n;
    size_t steps = STEPS_OF_DIVIDING_ONE * (queries.n + 2 * candidates.n);
    if (n_pairs < 2 * (STEPS_OF_CHOICE + steps) || !dps_budget_spend(budget, STEPS_OF_CHOICE))
        return false;

    struct dps_rule_sample some_queries, some_candidates;
    dps_sample_rules(&some_queries, queries);
    dps_sample_rules(&some_candidates, candidates);
    *division = (struct division){ 0 };
    unsigned best = dps_choose_bit(&some_queries, &some_candidates, rate_bit, &division->bit);
    for (size_t i = 0; i < some_queries.n; i += 4) {
        uint32_t actions = some_queries.at[i]->actions;
        unsigned rating =
            count_actions(&some_queries, actions) * count_actions(&some_candidates, actions);
        if (rating > best) {
            best = rating;
            *division = (struct division){ .actions = actions };
        }
    }
    return n_pairs * best > steps * some_queries.n * some_candidates.n &&
           dps_budget_spend(budget, steps);
}

/* The part DPS_BIT_WILDCARD gets the queries for which the division rules no candidate out. */
static void divide_queries(struct dps_check_rules queries, const struct division *division,
                           struct dps_check_rules *parts)
{
    if (division->bit.mask) {
        dps_divide_rules(queries, division->bit, parts);
        return;
    }
    size_t n_alike = 0;
    for (size_t i = 0; i < queries.n; i++) {
        if (queries.at[i]->actions == division->actions)
            dps_swap_rules(queries, i, n_alike++);
    }
    parts[DPS_BIT_CLEAR] = (struct dps_check_rules){ 0 };
    parts[DPS_BIT_SET] = (struct dps_check_rules){ queries.at, n_alike };
    parts[DPS_BIT_WILDCARD] = (struct dps_check_rules){ queries.at + n_alike, queries.n - n_alike };
}

static bool search(const struct dps_rule_tree *tree, struct dps_check_rules queries,
                   struct dps_check_rules candidates, unsigned level);

/* Searches for a part of the queries, which all agree in the division's bit or actions. */
static bool search_part(const struct dps_rule_tree *tree, struct dps_check_rules part,
                        struct dps_check_rules candidates, const struct division *division,
                        unsigned level)
{
    if (!part.n)
        return true;
    struct dps_check_rules left = { reallocarray(NULL, candidates.n, sizeof(void *)) };
    if (!left.at)
        return false;
    enum dps_ternary opposite =
        dps_rule_bit(part.at[0], division->bit) == DPS_BIT_SET ? DPS_BIT_CLEAR : DPS_BIT_SET;
    for (size_t i = 0; i < candidates.n; i++) {
        left.at[left.n] = candidates.at[i];
        left.n += division->bit.mask ? dps_rule_bit(candidates.at[i], division->bit) != opposite
                                     : candidates.at[i]->actions != division->actions;
    }
    bool ok = search(tree, part, left, level + 1);
    free(left.at);
    return ok;
}

static bool search(const struct dps_rule_tree *tree, struct dps_check_rules queries,
                   struct dps_check_rules candidates, unsigned level)
{
    struct division division;
    while (level < MOST_LEVELS && choose_division(tree->budget, queries, candidates, &division)) {
        struct dps_check_rules parts[DPS_N_TERNARIES];
        divide_queries(queries, &division, parts);
        if (!search_part(tree, parts[DPS_BIT_CLEAR], candidates, &division, level) ||
            !search_part(tree, parts[DPS_BIT_SET], candidates, &division, level))
            return false;
        queries = parts[DPS_BIT_WILDCARD];
    }
    for (size_t i = 0; candidates.n && i < queries.n; i++)
        try_each(tree, queries.at[i], candidates);
    return true;
}

/* A mask with a large share of the rules has batches of its own.  In a mixture, a bit that only one
 * mask has would leave all rules of the others in both parts. */
static size_t end_of_batch(struct dps_check_rules peers, size_t first)
{
    size_t limit = DPS_MIN(peers.n, DPS_MAX(first * BATCH_GROWTH, (size_t)FIRST_BATCH));
    for (size_t start = first, end; start < limit; start = end) {
        end = last_of_mask(peers, start) + 1;
        if (end - start > FIRST_BATCH + peers.n / MOST_LARGE_MASKS)
            return start > first ? start : DPS_MIN(end, limit);
    }
    return limit;
}

/* 'peers' have one priority and conj_id.  'room' is scratch space for as many pointers. */
static bool search_peers(const struct dps_rule_tree *tree, struct dps_check_rules peers,
                         struct dps_check_rule **room)
{
    dps_budget_grant(tree->budget, peers.n);
    for (size_t first = 0, end; first < peers.n; first = end) {
        end = end_of_batch(peers, first);
        struct dps_check_rules queries = { room };
        for (size_t i = 0; i < peers.n; i++) {
            struct dps_check_rule *rule = peers.at[i];
            if (rule->selected && !rule->overlap_is_certain && !rule->overlap_unchecked)
                queries.at[queries.n++] = rule;
        }
        struct dps_check_rules batch = { peers.at + first, end - first };
        if (!search(tree, queries, batch, 0))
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
    int order = compare_peer_groups(a, b) ?: DPS_COMPARE(a->mask_id, b->mask_id);
    return order ?: DPS_COMPARE(a->actions, b->actions) ?: DPS_COMPARE(a, b);
}

bool dps_find_overlaps(struct dps_check_rule *rules, size_t n_rules,
                       const struct dps_rule_tree *tree)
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
        ok = search_peers(tree, (struct dps_check_rules){ sorted.at + first, end - first }, room);
    }
    free(sorted.at);
    free(room);
    return ok;
}
