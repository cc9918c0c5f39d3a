#include "source/firewall/listing.h"

#include <net/ethernet.h>
#include <stdio.h>

/* Rows for the rules beyond the first of a ruleset.  Those that merely may fit a flow get half. */
#define MAX_BEYOND 1024
#define MAX_CARRIED 4096

/* The labels of a rule. */
enum {
    NETNS,
    ENGINE,
    FAMILY,
    TABLE,
    CHAIN,
    HANDLE,
    MATCH,
    VERDICT,
    MAP,
    COMMENT,
    N_LABELS
};

void dps_listing_note_flow(struct dps_firewall_listing *listing,
                           const struct dps_dropped_flow *dropped)
{
    if (!dropped->family || (!listing->flows && !(listing->flows = calloc(DPS_FIREWALL_KEPT_FLOWS,
                                                                          sizeof *listing->flows))))
        return;
    /* Without its source port, a client that tries again and again is one flow. */
    struct dps_rule_flow flow = { DPS_BIT(DPS_RULE_SOURCE) | DPS_BIT(DPS_RULE_DESTINATION) };
    size_t len = dropped->family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    memcpy(&flow.values[DPS_RULE_SOURCE], &dropped->source, len);
    memcpy(&flow.values[DPS_RULE_DESTINATION], &dropped->destination, len);
    dps_rule_flow_set_number(&flow, DPS_RULE_FAMILY,
                             dropped->family == AF_INET ? ETH_P_IP : ETH_P_IPV6);
    dps_rule_flow_set_number(&flow, DPS_RULE_PROTOCOL, dropped->protocol);
    if (dropped->destination_port)
        dps_rule_flow_set_number(&flow, DPS_RULE_DESTINATION_PORT, dropped->destination_port);
    for (size_t i = 0; i < DPS_FIREWALL_KEPT_FLOWS; i++) {
        if (!memcmp(&listing->flows[i], &flow, sizeof flow))
            return;
    }
    listing->flows[listing->n_flows++ % DPS_FIREWALL_KEPT_FLOWS] = flow;
}

void dps_listing_begin(struct dps_firewall_listing *listing, struct dps_sample *sample,
                       const char *netns, size_t max_rules, size_t max_listed)
{
    *listing = (struct dps_firewall_listing){
        .earlier_items = listing->items,
        .flows = listing->flows,
        .n_flows = listing->n_flows,
        .complete_ns = listing->complete_ns,
        .was_whole = listing->complete_ns && !listing->n_unlisted && !listing->skips_nat,
        .n_beyond = listing->n_beyond,
        .sample = sample,
        .netns = netns,
        .max_rules = max_rules,
        .max_listed = max_listed,
        .change = listing->change,
    };
    dps_buf_clear(&listing->change);
}

uint64_t dps_listing_hash(uint64_t seed, const char *const *labels, size_t n)
{
    uint64_t hash = 0xcbf29ce484222325 + seed;
    for (size_t i = 0; i < n; i++) {
        const char *at = labels[i];
        do
            hash = (hash ^ (uint8_t)*at) * 0x100000001b3;
        while (*at++);
    }
    return hash;
}

/* Takes over what the reading before had for 'key'. */
static struct dps_listing_item recall(struct dps_firewall_listing *listing, uint64_t key,
                                      uint8_t table)
{
    struct dps_listing_item *earlier = dps_map_find(&listing->earlier_items, DPS_BYTES_OF(key));
    if (!earlier || earlier->is_kept || earlier->table != table)
        return (struct dps_listing_item){ .table = table };
    struct dps_listing_item item = *earlier;
    earlier->is_kept = true;
    return item;
}

static bool is_taken(const struct dps_firewall_listing *listing, uint64_t key)
{
    return dps_map_find(&listing->items, DPS_BYTES_OF(key));
}

static bool keep(struct dps_firewall_listing *listing, uint64_t key, struct dps_listing_item item)
{
    if (!is_taken(listing, key) && dps_map_add(&listing->items, DPS_BYTES_OF(key), item))
        return true;
    dps_block_retire(&listing->sample->blocks[item.table], item.row);
    listing->failed = true;
    return false;
}

static void set_value(struct dps_firewall_listing *listing, uint8_t table,
                      const char *const *labels, uint64_t value)
{
    struct dps_block *block = &listing->sample->blocks[table];
    uint64_t key = dps_listing_hash(table, labels, block->table->n_labels);
    if (is_taken(listing, key))
        return;
    struct dps_listing_item item = recall(listing, key, table);
    item.row = item.row ?: dps_block_add(block, labels);
    listing->failed |= !item.row;
    if (item.row && keep(listing, key, item))
        dps_values_set(dps_block_values(block, item.row), 0, value);
}

void dps_listing_add_chain(struct dps_firewall_listing *listing,
                           const struct dps_firewall_chain *chain, bool is_whole)
{
    const struct dps_firewall_place *place = &chain->place;
    char priority[16];
    snprintf(priority, sizeof priority, "%d", chain->priority);
    const char *labels[] = { listing->netns, place->engine, place->family,
                             place->table,   place->chain,  chain->type,
                             chain->hook,    priority,      chain->drops ? "drop" : "accept",
                             chain->devices };
    set_value(listing, DPS_FIREWALL_CHAINS, labels, is_whole);
}

void dps_listing_add_set(struct dps_firewall_listing *listing,
                         const struct dps_firewall_place *place, const char *name,
                         const char *elements, size_t n_elements)
{
    const char *labels[] = { listing->netns, place->family, place->table, name, elements };
    if (listing->n_listed < listing->max_listed)
        set_value(listing, DPS_FIREWALL_SETS, labels, n_elements);
}

void dps_listing_add_queue(struct dps_firewall_listing *listing, uint64_t number, uint64_t drops)
{
    char queue[24];
    snprintf(queue, sizeof queue, "%llu", (unsigned long long)number);
    set_value(listing, DPS_FIREWALL_QUEUES, (const char *[]){ listing->netns, queue }, drops);
}

static enum dps_fit best_fit(struct dps_firewall_listing *listing, const char *match)
{
    enum dps_fit fit = DPS_FITS_NOT;
    if (listing->n_flows)
        dps_rule_match_parse(&listing->match, match, NULL, NULL);
    for (size_t i = 0; i < DPS_MIN(listing->n_flows, DPS_FIREWALL_KEPT_FLOWS); i++)
        fit = DPS_MAX(fit, dps_rule_match_fit(&listing->match, &listing->flows[i]));
    return fit;
}

static bool deserves_row(struct dps_firewall_listing *listing, struct dps_firewall_rule *rule,
                         bool has_risen)
{
    if (listing->n_listed < listing->max_listed)
        return true;
    if (listing->n_beyond >= MAX_BEYOND)
        return false;
    enum dps_fit fit = !rule->handle || (has_risen && dps_rule_drops(rule))
                           ? DPS_FITS
                           : best_fit(listing, dps_buf_str(&rule->match));
    bool deserves =
        fit == DPS_FITS || (fit == DPS_FITS_PERHAPS && listing->n_beyond < MAX_BEYOND / 2);
    listing->n_beyond += deserves;
    return deserves;
}

static void note_change(struct dps_firewall_listing *listing, const struct dps_row *row,
                        bool is_added)
{
    const char *match = dps_row_label(row, MATCH), *verdict = dps_row_label(row, VERDICT);
    if (dps_slice_index(dps_slice_of(verdict), "drop reject") < 0)
        return;
    if (!listing->change.len) {
        bool is_policy = !strcmp(dps_row_label(row, HANDLE), "policy");
        dps_buf_printf(&listing->change, "'%s%s%s' was %s chain %s of table %s %s",
                       is_policy ? "policy " : match, *match ? " " : "", verdict,
                       is_added ? "added to" : "deleted from", dps_row_label(row, CHAIN),
                       dps_row_label(row, FAMILY), dps_row_label(row, TABLE));
    }
    ++*(is_added ? &listing->n_added : &listing->n_removed);
}

static void end_row(struct dps_firewall_listing *listing, struct dps_listing_item *item)
{
    struct dps_block *block = &listing->sample->blocks[item->table];
    if (item->table == DPS_FIREWALL_RULES)
        dps_values_set(dps_block_values(block, item->row), DPS_FIREWALL_RULE_POSITION, 0);
    dps_block_retire(block, item->row);
    item->row = NULL;
}

/* iptables' legacy rules have only their numbers, which shift when another is inserted, while their
 * counters move along. */
static uint64_t key_of(const struct dps_firewall_listing *listing,
                       const struct dps_firewall_rule *rule, const char *const *labels)
{
    bool has_handle = !strcmp(rule->place.engine, "nftables");
    uint64_t key = dps_listing_hash(
        dps_listing_hash(has_handle ? rule->handle : !rule->handle, labels, HANDLE), labels + MATCH,
        N_LABELS - MATCH);
    return is_taken(listing, key) && !has_handle ? key + rule->handle : key;
}

static void set_rule_values(struct dps_firewall_listing *listing,
                            const struct dps_firewall_rule *rule,
                            const struct dps_listing_item *item)
{
    struct dps_values *values =
        dps_block_values(&listing->sample->blocks[DPS_FIREWALL_RULES], item->row);
    bool counts_drops = rule->counting == DPS_COUNTS_VERDICTS && dps_rule_drops(rule);
    dps_values_set(values, DPS_FIREWALL_RULE_POSITION, rule->position);
    if (rule->counting) {
        dps_values_set(values, counts_drops ? DPS_FIREWALL_RULE_DROPS : DPS_FIREWALL_RULE_COUNTED,
                       item->packets - item->base);
    }
}

void dps_listing_add_rule(struct dps_firewall_listing *listing, struct dps_firewall_rule *rule)
{
    if (!rule->verdict.len)
        return;
    const struct dps_firewall_place *place = &rule->place;
    char handle[24] = "policy";
    if (rule->handle)
        snprintf(handle, sizeof handle, "%llu", (unsigned long long)rule->handle);
    const char *labels[N_LABELS] = {
        listing->netns,
        place->engine,
        place->family,
        place->table,
        place->chain,
        handle,
        dps_buf_str(&rule->match),
        dps_buf_str(&rule->verdict),
        rule->map ?: "",
        dps_buf_str(&rule->comment),
    };
    uint64_t key = key_of(listing, rule, labels);
    if (is_taken(listing, key))
        return;
    struct dps_listing_item item = recall(listing, key, DPS_FIREWALL_RULES);
    bool is_known = item.row || item.packets, was_listed = item.row;
    if (item.row && strcmp(dps_row_label(item.row, HANDLE), handle) != 0)
        end_row(listing, &item);

    /* A named counter that could not be read this time has not been reset. */
    if (!rule->counting)
        rule->packets = item.packets;

    /* A counter that was reset has counted all that it shows since then. */
    bool was_reset = rule->packets < item.packets || item.table_handle != place->table_handle;
    uint64_t before = was_reset ? 0 : item.packets;
    item.table_handle = place->table_handle;
    item.base -= item.packets - before;
    item.packets = rule->packets;
    bool has_start = is_known || listing->was_whole ||
                     (listing->complete_ns && rule->counting && dps_rule_drops(rule));
    if (!item.row && deserves_row(listing, rule, has_start && rule->packets > before)) {
        item.row = dps_block_add(&listing->sample->blocks[DPS_FIREWALL_RULES], labels);
        listing->failed |= !item.row;
        item.base = has_start ? before : 0;
        if (item.row && has_start)
            item.row->born_ns = listing->complete_ns ?: listing->sample->previous_ns;
        if (item.row && !was_listed)
            note_change(listing, item.row, true);
    }
    ++*(item.row ? &listing->n_listed : &listing->n_unlisted);
    listing->n_counters += rule->counting && (item.row || dps_rule_drops(rule));
    listing->n_queue_rules += !strncmp(labels[VERDICT], "queue", 5);
    if ((item.row || (item.packets && dps_rule_drops(rule))) && keep(listing, key, item) &&
        item.row)
        set_rule_values(listing, rule, &item);
}

void dps_listing_end(struct dps_firewall_listing *listing, bool may_have_missed)
{
    /* If no reading is ever complete, what is carried over must not pile up. */
    size_t n_rows = 0;
    DPS_EACH (item, &listing->earlier_items) {
        if (item->is_kept)
            continue;
        n_rows += item->row != NULL;
        if (may_have_missed &&
            (item->row ? n_rows <= MAX_CARRIED : listing->items.n < listing->max_rules)) {
            uint64_t key;
            memcpy(&key, listing->earlier_items.keys.keys.at[item - listing->earlier_items.at].at,
                   sizeof key);
            keep(listing, key, *item);
        } else if (item->row) {
            if (item->table == DPS_FIREWALL_RULES)
                note_change(listing, item->row, false);
            end_row(listing, item);
        }
    }
    dps_map_free(&listing->earlier_items);
    dps_rule_match_free(&listing->match);
    listing->n_beyond = listing->n_listed - DPS_MIN(listing->n_listed, listing->max_listed);
    bool is_complete = !may_have_missed && !listing->is_cut_short && !listing->failed;
    listing->complete_ns = is_complete ? listing->sample->time_ns : 0;
}

void dps_listing_retire(struct dps_firewall_listing *listing, struct dps_sample *sample)
{
    DPS_EACH (item, &listing->items)
        dps_block_retire(&sample->blocks[item->table], item->row);
    dps_listing_free(listing);
}

void dps_listing_free(struct dps_firewall_listing *listing)
{
    dps_map_free(&listing->items);
    dps_buf_free(&listing->change);
    free(listing->flows);
    *listing = (struct dps_firewall_listing){ 0 };
}

const char *dps_firewall_hook_name(uint64_t hook)
{
    static const char *const names[] = { "prerouting", "input",       "forward",
                                         "output",     "postrouting", "ingress" };
    return hook < DPS_COUNT(names) ? names[hook] : "";
}
