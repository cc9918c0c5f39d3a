#include "source/firewall/sets.h"

#include <linux/netfilter.h>

/* For each table.  The kernel finds a set by walking the list of all. */
#define MAX_QUESTIONS 1024
#define MAX_ELEMENTS 8192

void dps_nft_put_verdict(struct dps_buf *out, struct dps_slice data)
{
    struct dps_slice verdict = dps_nft_attr(data, NFTA_DATA_VERDICT);
    if (!verdict.at)
        return;
    int32_t code = (int32_t)dps_nft_number(verdict, NFTA_VERDICT_CODE);
    if (code == NFT_JUMP || code == NFT_GOTO) {
        dps_buf_printf(out, "%s %s", code == NFT_JUMP ? "jump" : "goto",
                       dps_nft_text(verdict, NFTA_VERDICT_CHAIN));
    } else {
        dps_buf_puts(out, code == NF_DROP      ? "drop"
                          : code == NF_ACCEPT  ? "accept"
                          : code == NFT_RETURN ? "return"
                                               : "");
    }
}

struct set_reading {
    struct dps_nft_objects *objects;
    struct dps_nft_set set;
    size_t max_elements;
    uint64_t flags;
    struct dps_buf verdict;
};

static bool take_description(void *context, uint8_t family, struct dps_slice attrs)
{
    struct set_reading *reading = context;
    reading->flags = dps_nft_number(attrs, NFTA_SET_FLAGS);
    reading->set.key_len = dps_nft_number(attrs, NFTA_SET_KEY_LEN);
    return true;
}

static bool take_element(struct set_reading *reading, struct dps_slice attrs)
{
    struct dps_slice key = dps_nft_attr(dps_nft_attr(attrs, NFTA_SET_ELEM_KEY), NFTA_DATA_VALUE);
    struct dps_slice state = dps_nft_attr(attrs, NFTA_SET_ELEM_EXPR);
    uint64_t flags = dps_nft_number(attrs, NFTA_SET_ELEM_FLAGS);
    struct dps_nft_element element = {
        .is_end = flags & NFT_SET_ELEM_INTERVAL_END,
        .is_catch_all = flags & NFT_SET_ELEM_CATCHALL,
        .has_counter = !strcmp(dps_nft_text(state, NFTA_EXPR_NAME), "counter"),
        .packets = dps_nft_number(dps_nft_attr(state, NFTA_EXPR_DATA), NFTA_COUNTER_PACKETS),
    };
    /* An element with a limit or a quota does not match every packet that has its key. */
    if (key.len > sizeof element.key || (state.at && !element.has_counter) ||
        dps_nft_attr(attrs, NFTA_SET_ELEM_EXPRESSIONS).at ||
        dps_nft_attr(attrs, NFTA_SET_ELEM_KEY_END).at)
        return false;
    if (key.len)
        memcpy(element.key, key.at, key.len);
    memcpy(&element.high, element.key, sizeof element.high);

    dps_buf_clear(&reading->verdict);
    dps_nft_put_verdict(&reading->verdict, dps_nft_attr(attrs, NFTA_SET_ELEM_DATA));
    char *verdict = dps_arena_alloc(&reading->objects->texts, reading->verdict.len + 1);
    if (!verdict || reading->verdict.failed)
        return false;
    element.verdict = memcpy(verdict, dps_buf_str(&reading->verdict), reading->verdict.len + 1);
    return reading->set.elements.n < reading->max_elements &&
           dps_array_push(&reading->set.elements, element);
}

static bool take_elements(void *context, uint8_t family, struct dps_slice attrs)
{
    struct dps_slice list = dps_nft_attr(attrs, NFTA_SET_ELEM_LIST_ELEMENTS), element;
    for (uint16_t type; dps_nft_next(&list, &type, &element);) {
        if (!take_element(context, element))
            return false;
    }
    return true;
}

static int compare_elements(const void *a_, const void *b_)
{
    const struct dps_nft_element *a = a_, *b = b_;
    return a->is_catch_all - b->is_catch_all ?: memcmp(a->key, b->key, sizeof a->key) ?: b->is_end - a->is_end;
}

/* The kernel has an interval as its first value, and an element that marks the first beyond it.
 * That is left out if the interval goes on to the highest value. */
static void join_intervals(struct dps_nft_set *set, size_t len)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < set->elements.n; i++) {
        struct dps_nft_element element = set->elements.at[i];
        if (element.is_end)
            continue;
        element.high = (struct dps_rule_value){ 0 };
        if (i + 1 < set->elements.n)
            memcpy(&element.high, set->elements.at[i + 1].key, len);
        for (size_t at = len; at && element.high.bytes[at - 1]-- == 0;)
            at--;
        set->elements.at[n_kept++] = element;
    }
    set->elements.n = n_kept;
}

static struct dps_nft_set read_set(struct dps_nft_objects *objects, const char *name,
                                   size_t max_elements)
{
    struct set_reading reading = { objects };
    struct dps_nft_question question = { NFT_MSG_GETSET, objects->family,
                                         .names = { { NFTA_SET_TABLE, objects->table },
                                                    { NFTA_SET_NAME, name } } };
    if (objects->n_questions++ >= MAX_QUESTIONS || objects->n_elements >= MAX_ELEMENTS ||
        dps_nft_ask(&objects->socket, &question, take_description, &reading))
        return reading.set;
    bool has_intervals = reading.flags & NFT_SET_INTERVAL;
    if (reading.flags & (NFT_SET_TIMEOUT | NFT_SET_EVAL) ||
        (has_intervals && reading.set.key_len > sizeof(struct dps_rule_value)))
        return reading.set;

    question = (struct dps_nft_question){ NFT_MSG_GETSETELEM,
                                          objects->family,
                                          true,
                                          { { NFTA_SET_ELEM_LIST_TABLE, objects->table },
                                            { NFTA_SET_ELEM_LIST_SET, name } } };
    reading.max_elements = has_intervals ? 2 * max_elements + 1 : max_elements;
    reading.set.is_known = !dps_nft_ask(&objects->socket, &question, take_elements, &reading);
    objects->n_elements += reading.set.elements.n;
    dps_buf_free(&reading.verdict);
    dps_array_sort(&reading.set.elements, compare_elements);
    if (has_intervals)
        join_intervals(&reading.set, reading.set.key_len);
    return reading.set;
}

const struct dps_nft_set *dps_nft_find_set(struct dps_nft_objects *objects, const char *name,
                                           size_t max_elements)
{
    struct dps_nft_set *set = dps_map_find(&objects->sets, dps_slice_of(name));
    if (!set && objects->n_questions < MAX_QUESTIONS &&
        (set = dps_map_add(&objects->sets, dps_slice_of(name), (struct dps_nft_set){ 0 })))
        *set = read_set(objects, name, max_elements);
    return set && set->is_known && set->elements.n <= max_elements ? set : NULL;
}

static bool take_counter(void *context, uint8_t family, struct dps_slice attrs)
{
    *(uint64_t *)context = dps_nft_number(dps_nft_attr(attrs, NFTA_OBJ_DATA), NFTA_COUNTER_PACKETS);
    return true;
}

bool dps_nft_read_counter(struct dps_nft_objects *objects, const char *name, uint64_t *packets)
{
    struct dps_nft_question question = { NFT_MSG_GETOBJ, objects->family,
                                         .names = { { NFTA_OBJ_TABLE, objects->table },
                                                    { NFTA_OBJ_NAME, name } } };
    return objects->n_questions++ < MAX_QUESTIONS &&
           !dps_nft_ask(&objects->socket, &question, take_counter, packets);
}

void dps_nft_objects_clear(struct dps_nft_objects *objects)
{
    DPS_EACH (set, &objects->sets)
        dps_array_free(&set->elements);
    dps_map_free(&objects->sets);
    dps_arena_free(&objects->texts);
    *objects = (struct dps_nft_objects){ objects->socket };
}
