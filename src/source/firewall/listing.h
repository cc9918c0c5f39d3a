/* Keeps the rows of one namespace's firewall from one reading to the next, and chooses which rules
 * get one.  A small ruleset is listed whole.  Beyond the first rules of a large one, only those are
 * listed whose counter has risen, or that fit a flow that was dropped. */
#pragma once

#include "base/map.h"
#include "source/firewall/rule.h"
#include "source/source.h"

/* The source's tables, and the metrics of each. */
enum {
    DPS_FIREWALL_RULES,
    DPS_FIREWALL_CHAINS,
    DPS_FIREWALL_SETS,
    DPS_FIREWALL_QUEUES,
    DPS_FIREWALL_RULESETS,
};

enum {
    DPS_FIREWALL_RULE_DROPS,
    DPS_FIREWALL_RULE_COUNTED,
    DPS_FIREWALL_RULE_POSITION,
};

enum {
    DPS_FIREWALL_RULESET_RULES,
    DPS_FIREWALL_RULESET_UNLISTED,
};

#define DPS_FIREWALL_KEPT_FLOWS 16

/* A chain that a hook calls. */
struct dps_firewall_chain {
    struct dps_firewall_place place;
    const char *type, *hook;
    const char *devices; /* With blanks between. */
    int32_t priority;
    bool drops; /* Its policy. */
};

struct dps_listing_item {
    struct dps_row *row; /* NULL if only its counter is remembered. */
    uint8_t table;
    bool is_kept;
    uint32_t table_handle;
    uint64_t packets, base; /* The counter's last reading, and what the row leaves out of that. */
};

typedef DPS_MAP(struct dps_listing_item) dps_listing_items;

/* All zeros is empty. */
struct dps_firewall_listing {
    dps_listing_items items, earlier_items; /* By a hash of what they are. */

    /* The latest flows that netfilter dropped, in a ring. */
    struct dps_rule_flow *flows;
    size_t n_flows;

    /* When all rules were last known, so that one that is new has counted only since; or 0. */
    int64_t complete_ns;
    bool was_whole;  /* The reading before gave a row to every rule that has a verdict. */
    size_t n_beyond; /* The rows that rules beyond the first have. */

    /* Of the latest reading. */
    struct dps_sample *sample;
    const char *netns;
    size_t max_rules, max_listed;
    size_t n_rules, n_listed, n_unlisted, n_counters, n_queue_rules;
    size_t n_added, n_removed; /* Of the listed rules that drop. */
    struct dps_buf change;     /* The first of those, in words. */
    struct dps_rule_match match;
    bool is_cut_short; /* Rules that may well drop were not read. */
    bool skips_nat;    /* Others were not. */
    bool failed;
};

void dps_listing_note_flow(struct dps_firewall_listing *listing,
                           const struct dps_dropped_flow *dropped);

/* A reading may go through 'max_rules' rules, and lists the first 'max_listed' that have a verdict.
 */
void dps_listing_begin(struct dps_firewall_listing *listing, struct dps_sample *sample,
                       const char *netns, size_t max_rules, size_t max_listed);

/* 'is_whole' says that every rule of its table has been listed. */
void dps_listing_add_chain(struct dps_firewall_listing *listing,
                           const struct dps_firewall_chain *chain, bool is_whole);
void dps_listing_add_rule(struct dps_firewall_listing *listing, struct dps_firewall_rule *rule);
void dps_listing_add_set(struct dps_firewall_listing *listing,
                         const struct dps_firewall_place *place, const char *name,
                         const char *elements, size_t n_elements);
void dps_listing_add_queue(struct dps_firewall_listing *listing, uint64_t number, uint64_t drops);

/* Ends the rows of what was not added, unless the reading 'may_have_missed' something. */
void dps_listing_end(struct dps_firewall_listing *listing, bool may_have_missed);

/* Ends all rows. */
void dps_listing_retire(struct dps_firewall_listing *listing, struct dps_sample *sample);
void dps_listing_free(struct dps_firewall_listing *listing);

/* Takes NF_INET_*, which the hooks of a bridge share. */
const char *dps_firewall_hook_name(uint64_t hook);

/* FNV-1a of some texts.  A ruleset of 100,000 rules is too large to remember by those. */
uint64_t dps_listing_hash(uint64_t seed, const char *const *labels, size_t n);
