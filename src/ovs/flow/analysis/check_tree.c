/* Finds the rule that takes all packets of a match.  The rules are in a decision tree, each node of
 * which divides its rules by one bit.  A search follows the rules that wildcard the bit, and those
 * that agree with the match, so it reaches at most one leaf for each mask of the table, and mostly
 * far fewer. */
#include "base/map.h"
#include "ovs/flow/analysis/check_bits.h"

#define MOST_RULES_OF_LEAF 16
#define STEPS_OF_NODE 4

struct dps_rule_tree_node {
    struct dps_match_bit bit;           /* Its mask is 0 in a leaf. */
    uint32_t children[DPS_N_TERNARIES]; /* Indexes of nodes; 0 for none. */
    uint32_t first_rule, n_rules;
    uint64_t rank; /* The highest rank of its rules. */
};

struct tree_search {
    const struct dps_rule_tree *tree;
    struct dps_terms match;
    bool is_for_one_packet; /* For the packet that has 0 in all wildcarded bits. */
    uint64_t rank;          /* Only rules of a higher rank are of interest. */
    const struct dps_check_rule *found;
};

/* Of two rules of one priority, that with the earlier mask wins, so that findings fold well. */
static uint64_t rank_of(const struct dps_check_rule *rule)
{
    return (uint64_t)rule->flow->priority << 32 | ~rule->mask_id;
}

static bool can_cover(const struct dps_check_rule *rule)
{
    return !rule->partial && !rule->is_clause;
}

/* Of rules with the same match, keeps only the highest that can cover others and the highest that
 * cannot.  The tree could not divide the rest from these by any bit. */
static bool list_distinct(struct dps_check_rules *list, struct dps_check_rule *rules,
                          size_t n_rules)
{
    DPS_MAP(struct dps_check_rule *) highest = { 0 };
    bool ok = true;
    for (struct dps_check_rule *rule = rules; ok && rule < rules + n_rules; rule++) {
        uint64_t words[DPS_MAX_TERMS + 1];
        words[0] = (uint64_t)rule->mask_id << 1 | can_cover(rule);
        for (size_t i = 0; i < rule->match.n; i++)
            words[i + 1] = rule->match.at[i].value;
        struct dps_slice key = { (const char *)words, (rule->match.n + 1) * sizeof *words };
        struct dps_check_rule **best = dps_map_add(&highest, key, rule);
        ok = best;
        if (ok && rank_of(rule) > rank_of(*best))
            *best = rule;
    }
    dps_intern_free(&highest.keys);
    *list = (struct dps_check_rules){ highest.at, highest.n };
    return ok;
}

/* Counts the pairs of a match and a rule that the bit keeps from covering that match. */
static unsigned rate_bit(const unsigned *matches, const unsigned *rules)
{
    return rules[DPS_BIT_CLEAR] * (matches[DPS_BIT_SET] + matches[DPS_BIT_WILDCARD]) +
           rules[DPS_BIT_SET] * (matches[DPS_BIT_CLEAR] + matches[DPS_BIT_WILDCARD]);
}

static int compare_ranks(const void *a, const void *b)
{
    return DPS_COMPARE(rank_of(*(const struct dps_check_rule *const *)b),
                       rank_of(*(const struct dps_check_rule *const *)a));
}

/* Searches look only for higher rules, so a bit that divides the higher half of the rules well
 * spares them the most.  Half of a sample is less certain, so such a bit must be clearly better. */
static bool choose_bit(struct dps_check_rules rules, struct dps_match_bit *bit)
{
    struct dps_rule_sample all;
    dps_sample_rules(&all, rules);
    unsigned rating = dps_choose_bit(&all, &all, rate_bit, bit);
    if (rules.n < DPS_COUNT(all.at))
        return rating;

    struct dps_rule_sample higher = all;
    struct dps_match_bit other;
    dps_array_sort(&higher, compare_ranks);
    higher.n /= 2;
    if (2 * dps_choose_bit(&all, &higher, rate_bit, &other) > rating + rating / 3)
        *bit = other;
    return rating;
}

static bool add_node(struct dps_rule_tree *tree, struct dps_check_rules rules)
{
    size_t index = tree->nodes.n;
    struct dps_rule_tree_node node = { .first_rule = (uint32_t)(rules.at - tree->rules.at),
                                       .n_rules = (uint32_t)rules.n };
    if (!dps_array_push(&tree->nodes, node))
        return false;

    struct dps_check_rules parts[DPS_N_TERNARIES] = { 0 };
    if (rules.n > MOST_RULES_OF_LEAF && choose_bit(rules, &node.bit))
        dps_divide_rules(rules, node.bit, parts);
    for (size_t i = 0; !node.bit.mask && i < rules.n; i++)
        node.rank = DPS_MAX(node.rank, rank_of(rules.at[i]));
    for (size_t i = 0; i < DPS_N_TERNARIES; i++) {
        if (!parts[i].n)
            continue;
        node.children[i] = (uint32_t)tree->nodes.n;
        if (!add_node(tree, parts[i]))
            return false;
        node.rank = DPS_MAX(node.rank, tree->nodes.at[node.children[i]].rank);
    }
    tree->nodes.at[index] = node;
    return true;
}

/* A search reads the matches of a leaf one after the other, which is several times faster if they
 * lie together. */
static bool gather_matches(struct dps_rule_tree *tree)
{
    tree->matches = calloc(tree->rules.n + 1, sizeof *tree->matches);
    bool ok = tree->matches;
    for (size_t i = 0; ok && i < tree->rules.n; i++) {
        tree->matches[i] = dps_terms_copy(tree->rules.at[i]->match, &tree->terms);
        ok = tree->matches[i].at;
    }
    return ok;
}

bool dps_rule_tree_make(struct dps_rule_tree *tree, struct dps_check_rule *rules, size_t n_rules,
                        struct dps_check_budget *budget)
{
    *tree = (struct dps_rule_tree){ budget };
    return list_distinct(&tree->rules, rules, n_rules) && add_node(tree, tree->rules) &&
           gather_matches(tree);
}

void dps_rule_tree_free(struct dps_rule_tree *tree)
{
    dps_array_free(&tree->nodes);
    free(tree->rules.at);
    free(tree->matches);
    dps_arena_free(&tree->terms);
}

/* The bits that all packets of the search have in a slot. */
static struct dps_match_term known_bits(const struct tree_search *search, uint64_t slot)
{
    struct dps_match_term term = dps_terms_at(search->match, slot);
    if (search->is_for_one_packet)
        term.mask = UINT64_MAX;
    return term;
}

/* Whether 'match' takes all packets of the search.  It starts with the last terms, which are the
 * likeliest to differ: the first are the protocols. */
static bool takes(const struct tree_search *search, struct dps_terms match)
{
    for (size_t i = match.n; i--;) {
        struct dps_match_term wanted = match.at[i], known = known_bits(search, wanted.slot);
        if (wanted.mask & (~known.mask | (known.value ^ wanted.value)))
            return false;
    }
    return true;
}

static void search_leaf(struct tree_search *search, const struct dps_rule_tree_node *leaf)
{
    dps_budget_spend(search->tree->budget, leaf->n_rules);
    for (size_t i = leaf->first_rule; i < leaf->first_rule + leaf->n_rules; i++) {
        const struct dps_check_rule *rule = search->tree->rules.at[i];
        if (takes(search, search->tree->matches[i]) && rank_of(rule) > search->rank &&
            (search->is_for_one_packet || can_cover(rule))) {
            search->found = rule;
            /* For one packet, any rule will do. */
            search->rank = search->is_for_one_packet ? UINT64_MAX : rank_of(rule);
        }
    }
}

static void search_node(struct tree_search *search, const struct dps_rule_tree_node *node)
{
    if (node->rank <= search->rank || !dps_budget_spend(search->tree->budget, STEPS_OF_NODE))
        return;
    if (!node->bit.mask) {
        search_leaf(search, node);
        return;
    }
    const struct dps_rule_tree_node *nodes = search->tree->nodes.at;
    enum dps_ternary wanted = dps_term_bit(known_bits(search, node->bit.slot), node->bit);
    uint32_t wild = node->children[DPS_BIT_WILDCARD];
    uint32_t agreeing = wanted == DPS_BIT_WILDCARD ? 0 : node->children[wanted];

    /* What is found under the child of the higher rank may spare the search of the other. */
    bool wild_first = nodes[wild].rank >= nodes[agreeing].rank;
    uint32_t first = wild_first ? wild : agreeing, second = wild_first ? agreeing : wild;
    if (first)
        search_node(search, &nodes[first]);
    if (second)
        search_node(search, &nodes[second]);
}

static const struct dps_check_rule *find(const struct dps_rule_tree *tree, struct dps_terms match,
                                         bool is_for_one_packet, uint16_t priority)
{
    struct tree_search search = { tree, match, is_for_one_packet,
                                  (uint64_t)priority << 32 | UINT32_MAX };
    search_node(&search, tree->nodes.at);
    return search.found;
}

const struct dps_check_rule *dps_rule_tree_find_cover(const struct dps_rule_tree *tree,
                                                      struct dps_terms match, uint16_t priority)
{
    return find(tree, match, false, priority);
}

const struct dps_check_rule *dps_rule_tree_lookup(const struct dps_rule_tree *tree,
                                                  struct dps_terms packet, uint16_t priority)
{
    return find(tree, packet, true, priority);
}
