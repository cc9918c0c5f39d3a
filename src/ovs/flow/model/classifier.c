#include "ovs/flow/model/classifier.h"

struct dps_classifier_rule {
    const struct dps_flow *flow;
    struct dps_classifier_rule *lower;    /* The next rule with the same match. */
    struct dps_classifier_rule *neighbor; /* The rule that was added to the subtable before it. */
    uint64_t key[]; /* The index of its subtable, and then the values of its terms. */
};

struct dps_subtable {
    struct dps_terms masks; /* Their values mean nothing. */
    /* A term for each mask, with the bits that all rules agree on, such as a protocol.  They turn
     * most packets away without a look-up. */
    struct dps_match_term *common;
    uint16_t top_priority;
    struct dps_classifier_rule *last;
};

/* A flow with conditions that could not be read, so that it never matches for certain. */
struct dps_partial_rule {
    const struct dps_flow *flow;
    struct dps_terms terms;
};

struct search {
    const struct dps_classifier *classifier;
    struct dps_packet *packet;
    const struct dps_action_source *source;
    struct dps_lookup found;
    DPS_ARRAY(const struct dps_classifier_rule *)
    clauses; /* Those that match, one of each subtable. */
};

static struct dps_subtable *subtable_of(struct dps_classifier *classifier, struct dps_terms terms)
{
    uint64_t key[2 * DPS_MAX_TERMS];
    for (size_t i = 0; i < terms.n; i++) {
        key[2 * i] = terms.at[i].slot;
        key[2 * i + 1] = terms.at[i].mask;
    }
    struct dps_slice bytes = { (const char *)key, 2 * terms.n * sizeof *key };
    struct dps_subtable *subtable =
        dps_map_add(&classifier->subtables, bytes, (struct dps_subtable){ 0 });
    if (subtable && !subtable->last) {
        subtable->masks = dps_terms_copy(terms, &classifier->arena);
        subtable->common = (struct dps_match_term *)dps_terms_copy(terms, &classifier->arena).at;
    }
    return subtable && subtable->masks.at && subtable->common ? subtable : NULL;
}

/* Whether 'flow' wins if both match.  Of two with one priority, a switch dumps first the winner. */
static bool precedes(const struct dps_flow *flow, const struct dps_flow *other)
{
    return flow->priority > other->priority ||
           (flow->priority == other->priority && flow->dumped && flow < other);
}

bool dps_classifier_add(struct dps_classifier *classifier, const struct dps_flow *flow,
                        const struct dps_match *match)
{
    struct dps_terms terms = dps_match_terms(match);
    if (match->partial) {
        struct dps_partial_rule rule = { flow, dps_terms_copy(terms, &classifier->arena) };
        return rule.terms.at && dps_array_push(&classifier->partial, rule);
    }
    struct dps_subtable *subtable = subtable_of(classifier, terms);
    size_t key_size = (terms.n + 1) * sizeof(uint64_t);
    struct dps_classifier_rule *rule = dps_arena_alloc(&classifier->arena, sizeof *rule + key_size);
    if (!subtable || !rule)
        return false;
    *rule = (struct dps_classifier_rule){ flow, .neighbor = subtable->last };
    rule->key[0] = (uint64_t)(subtable - classifier->subtables.at);
    for (size_t i = 0; i < terms.n; i++) {
        rule->key[i + 1] = terms.at[i].value;
        subtable->common[i].mask &= ~(subtable->common[i].value ^ terms.at[i].value);
    }
    subtable->last = rule;
    subtable->top_priority = DPS_MAX(subtable->top_priority, flow->priority);

    classifier->heads.keys.borrows = true;
    struct dps_slice key = { (const char *)rule->key, key_size };
    struct dps_classifier_rule **place = dps_map_add(&classifier->heads, key, NULL);
    if (!place)
        return false;
    /* Of two equal flows in a file for add-flows, the later replaces the earlier.  In a dump they
     * differ in something that it does not show. */
    while (*place && precedes((*place)->flow, flow))
        place = &(*place)->lower;
    rule->lower = *place && (*place)->flow->priority == flow->priority ? (*place)->lower : *place;
    *place = rule;
    return true;
}

static int compare_subtables(const void *left, const void *right, void *subtables)
{
    const struct dps_subtable *all = subtables;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return DPS_COMPARE(all[b].top_priority, all[a].top_priority) ?: DPS_COMPARE(a, b);
}

bool dps_classifier_sort(struct dps_classifier *classifier)
{
    for (uint32_t i = 0; i < classifier->subtables.n; i++) {
        if (!dps_array_push(&classifier->order, i))
            return false;
    }
    if (classifier->order.n)
        qsort_r(classifier->order.at, classifier->order.n, sizeof *classifier->order.at,
                compare_subtables, classifier->subtables.at);
    return true;
}

void dps_classifier_free(struct dps_classifier *classifier)
{
    dps_map_free(&classifier->subtables);
    dps_array_free(&classifier->order);
    dps_map_free(&classifier->heads);
    dps_array_free(&classifier->partial);
    dps_arena_free(&classifier->arena);
}

static bool may_match(const struct dps_packet *packet, struct dps_match_term term)
{
    struct dps_packet_slot slot = dps_packet_slot(packet, term.slot);
    return !((slot.value ^ term.value) & term.mask & ~slot.unknown);
}

static void add_doubt(struct search *search, const struct dps_flow *flow)
{
    if (!search->found.doubt || !precedes(search->found.doubt, flow))
        search->found.doubt = flow;
}

static void find_partial_doubts(struct search *search)
{
    DPS_EACH (rule, &search->classifier->partial) {
        size_t i = 0;
        while (i < rule->terms.n && (rule->terms.at[i].slot == DPS_SLOT_CONJ_ID ||
                                     may_match(search->packet, rule->terms.at[i])))
            i++;
        if (i == rule->terms.n)
            add_doubt(search, rule->flow);
    }
}

static void find_doubts(struct search *search, const struct dps_subtable *subtable)
{
    struct dps_terms masks = subtable->masks;
    for (const struct dps_classifier_rule *rule = subtable->last; rule; rule = rule->neighbor) {
        size_t i = 0;
        while (i < masks.n && may_match(search->packet,
                                        (struct dps_match_term){ masks.at[i].slot, rule->key[i + 1],
                                                                 masks.at[i].mask }))
            i++;
        if (i == masks.n)
            add_doubt(search, rule->flow);
    }
}

static const struct dps_classifier_rule *find_in(struct search *search, uint32_t index)
{
    const struct dps_subtable *subtable = &search->classifier->subtables.at[index];
    uint64_t key[DPS_MAX_TERMS + 1], unknown = 0;
    key[0] = index;
    for (size_t i = 0; i < subtable->masks.n; i++) {
        if (!may_match(search->packet, subtable->common[i]))
            return NULL;
        struct dps_packet_slot slot = dps_packet_slot(search->packet, subtable->masks.at[i].slot);
        key[i + 1] = slot.value & subtable->masks.at[i].mask;
        unknown |= slot.unknown & subtable->masks.at[i].mask;
    }
    if (unknown) {
        find_doubts(search, subtable);
        return NULL;
    }
    struct dps_slice bytes = { (const char *)key, (subtable->masks.n + 1) * sizeof *key };
    struct dps_classifier_rule **head = dps_map_find(&search->classifier->heads, bytes);
    return head ? *head : NULL;
}

static struct dps_actions actions_of(const struct search *search,
                                     const struct dps_classifier_rule *rule)
{
    return search->source->actions_of(search->source->arg, rule->flow);
}

static bool outranks(const struct dps_flow *flow, const struct dps_flow *other)
{
    return !other || flow->priority > other->priority;
}

static void offer(struct dps_lookup *found, const struct dps_flow *flow)
{
    if (outranks(flow, found->flow)) {
        found->flow = flow;
        found->rival = NULL;
    } else if (flow->priority == found->flow->priority) {
        found->rival = DPS_MAX(flow, found->flow);
        found->flow = DPS_MIN(flow, found->flow);
    }
}

/* Finds the best flow that is no clause.  A clause hides the lower rules with the same match, until
 * it is known to complete no conjunction. */
static void search_subtables(struct search *search, bool wants_clauses)
{
    const struct dps_classifier *classifier = search->classifier;
    DPS_EACH (index, &classifier->order) {
        const struct dps_flow *best = search->found.flow;
        if (best && classifier->subtables.at[*index].top_priority < best->priority)
            break;
        const struct dps_classifier_rule *rule = find_in(search, *index);
        if (!rule || (best && rule->flow->priority < best->priority))
            continue;
        if (!dps_is_clause(actions_of(search, rule)))
            offer(&search->found, rule->flow);
        else if (wants_clauses && outranks(rule->flow, best))
            search->found.failed |= !dps_array_push(&search->clauses, rule);
    }
}

/* Searches the table again with the id of a conjunction that is complete.  False for a miss. */
static bool take_conjunction(struct search *search, uint32_t id)
{
    struct search inner = { search->classifier, search->packet, search->source };
    struct dps_packet_slot before = search->packet->slots[DPS_SLOT_CONJ_ID];
    dps_packet_set(search->packet, DPS_SLOT_CONJ_ID, id);
    search_subtables(&inner, false);
    search->packet->slots[DPS_SLOT_CONJ_ID] = before;
    if (inner.found.doubt)
        add_doubt(search, inner.found.doubt);
    if (inner.found.flow) {
        search->found.flow = inner.found.flow;
        search->found.rival = inner.found.rival;
    }
    return inner.found.flow;
}

/* Whether the clauses of one priority complete a conjunction that has a flow. */
static bool try_conjunctions(struct search *search, uint16_t priority)
{
    DPS_MAP(uint64_t) seen = { 0 }; /* By id: a bit for each clause. */
    bool is_taken = false;
    for (size_t i = 0; !is_taken && i < search->clauses.n; i++) {
        const struct dps_classifier_rule *rule = search->clauses.at[i];
        struct dps_actions actions =
            rule->flow->priority == priority ? actions_of(search, rule) : (struct dps_actions){ 0 };
        search->found.n_conjunctions += actions.n;
        DPS_EACH (action, &actions) {
            if (action->type != DPS_ACTION_CONJUNCTION)
                continue;
            uint64_t *clauses = dps_map_add(&seen, DPS_BYTES_OF(action->conjunction.id), 0);
            search->found.failed |= !clauses;
            if (action->is_garbled || !clauses) {
                add_doubt(search, rule->flow);
                continue;
            }
            *clauses |= DPS_BIT(action->conjunction.clause - 1);
            if (!(dps_low_bits(action->conjunction.n_clauses) & ~*clauses)) {
                is_taken = take_conjunction(search, action->conjunction.id);
                break;
            }
        }
    }
    dps_map_free(&seen);
    return is_taken;
}

/* Drops the clauses that can no longer win, and returns the highest priority of the others.  The
 * last takes the place of each, as in Open vSwitch, where that order decides between two
 * conjunctions that are both complete. */
static uint16_t prune_clauses(struct search *search)
{
    uint16_t top = 0;
    for (size_t i = 0; i < search->clauses.n;) {
        const struct dps_classifier_rule *rule = search->clauses.at[i];
        if (rule && outranks(rule->flow, search->found.flow)) {
            top = DPS_MAX(top, rule->flow->priority);
            i++;
        } else {
            search->clauses.at[i] = search->clauses.at[--search->clauses.n];
        }
    }
    return top;
}

static void search_conjunctions(struct search *search)
{
    for (uint16_t priority; priority = prune_clauses(search), search->clauses.n;) {
        size_t n_matching = 0;
        DPS_EACH (rule, &search->clauses)
            n_matching += (*rule)->flow->priority == priority;
        if (n_matching > 1 && try_conjunctions(search, priority))
            return;
        DPS_EACH (rule, &search->clauses) {
            if ((*rule)->flow->priority != priority || !(*rule = (*rule)->lower) ||
                dps_is_clause(actions_of(search, *rule)))
                continue;
            if (outranks((*rule)->flow, search->found.flow))
                offer(&search->found, (*rule)->flow);
            *rule = NULL;
        }
    }
}

struct dps_lookup dps_classifier_lookup(const struct dps_classifier *classifier,
                                        struct dps_packet *packet,
                                        const struct dps_action_source *source)
{
    struct search search = { classifier, packet, source };
    search_subtables(&search, true);
    search_conjunctions(&search);
    find_partial_doubts(&search);
    dps_array_free(&search.clauses);
    struct dps_lookup *found = &search.found;
    if (found->doubt && found->flow && precedes(found->flow, found->doubt))
        found->doubt = NULL;
    return *found;
}
