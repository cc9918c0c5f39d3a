#include "analysis/firewall/ruleset.h"

#include <math.h>
#include <stdio.h>

enum {
    DROPS,
    PACKETS,
    POSITION
};

const struct dps_watch dps_firewall_watches[] = {
    [DPS_WATCH_RULES] =
        DPS_LEDGER_WATCH("firewall.rule_drops", "firewall.rule_packets", "firewall.rule_position"),
    [DPS_WATCH_CHAINS] = DPS_LEDGER_WATCH("firewall.chain_complete"),
    [DPS_WATCH_SETS] = DPS_LEDGER_WATCH("firewall.set_elements"),
    [DPS_WATCH_QUEUES] = DPS_LEDGER_WATCH("firewall.queue_drops"),
    [DPS_WATCH_RULESETS] = DPS_LEDGER_WATCH("firewall.rules_read", "firewall.rules_unlisted"),
};

bool dps_entries_agree(const struct dps_ledger_entry *a, const struct dps_ledger_entry *b,
                       const char *names)
{
    for (struct dps_slice rest = dps_slice_of(names); rest.len;) {
        struct dps_slice word = dps_slice_cut(&rest, ' ');
        char name[32];
        snprintf(name, sizeof name, "%.*s", DPS_SLICE_ARGS(word));
        if (!dps_ledger_is(a, name, dps_ledger_label(b, name)))
            return false;
    }
    return true;
}

/* The index of a chain in the table of 'entry', which is added if need be; or SIZE_MAX. */
static size_t find_chain(struct dps_ruleset *ruleset, const struct dps_ledger_entry *entry,
                         const char *name)
{
    struct dps_buf key = { 0 };
    dps_buf_printf(&key, "%s %s %s%c%s", dps_ledger_label(entry, "engine"),
                   dps_ledger_label(entry, "family"), dps_ledger_label(entry, "table"), 0, name);
    struct dps_known_chain *chain =
        dps_map_add(&ruleset->chains, dps_buf_slice(&key), (struct dps_known_chain){ 0 });
    ruleset->failed |= !chain || key.failed;
    dps_buf_free(&key);
    return chain ? (size_t)(chain - ruleset->chains.at) : SIZE_MAX;
}

struct set_search {
    const struct dps_ruleset *ruleset;
    const struct dps_ledger_entry *rule;
};

/* A set that has changed during the run has several rows, or one that has ended early. */
static const char *find_set(void *context, struct dps_slice name)
{
    const struct set_search *search = context;
    const struct dps_ledger_entry *found = NULL;
    DPS_EACH (entry, dps_firewall_entries(search->ruleset->analyzer, DPS_WATCH_SETS)) {
        if (!dps_slice_is(name, dps_ledger_label(*entry, "set")) ||
            !dps_entries_agree(*entry, search->rule, "netns family table"))
            continue;
        if (found)
            return NULL;
        found = *entry;
    }
    return found && found->first_ns <= search->rule->first_ns &&
                   found->last_ns >= search->rule->last_ns
               ? dps_ledger_label(found, "elements")
               : NULL;
}

static void add_rule(struct dps_ruleset *ruleset, const struct dps_ledger_entry *entry)
{
    struct dps_slice verdict = dps_slice_of(dps_ledger_label(entry, "verdict"));
    int kind =
        dps_slice_index(dps_slice_cut(&verdict, ' '), "accept return jump goto drop reject queue");
    bool is_deleted = entry->last[POSITION] == 0, has_drops = entry->known & DPS_BIT(DROPS);
    struct dps_known_rule rule = {
        entry,
        dps_ledger_label(entry, "match"),
        dps_ledger_label(entry, "verdict"),
        .verdict = kind < 0 ? DPS_VERDICT_UNKNOWN : (enum dps_rule_verdict)kind,
        .target = kind == DPS_VERDICT_JUMP || kind == DPS_VERDICT_GOTO
                      ? find_chain(ruleset, entry, verdict.at)
                      : SIZE_MAX,
        .position = is_deleted ? entry->peak[POSITION] : entry->last[POSITION],
        .is_policy = dps_ledger_is(entry, "handle", "policy"),
        .absent_ns = entry->row->born_ns,
        .present_ns = entry->row->born_ns ? entry->first_ns : 0,
        .deleted_ns = is_deleted ? entry->last_ns : 0,
        .packets = dps_ledger_known(entry, entry->total, has_drops ? DROPS : PACKETS),
        .counts_drops = has_drops,
        .rose = entry->rose,
    };
    size_t index = find_chain(ruleset, entry, dps_ledger_label(entry, "chain"));
    ruleset->failed |= index == SIZE_MAX || !dps_array_push(&ruleset->chains.at[index].rules, rule);
}

/* Reloading a ruleset deletes each rule and adds it again.  To its owner that is the same rule. */
static void join_reloaded(struct dps_known_chain *chain)
{
    size_t n_kept = 0;
    DPS_EACH (rule, &chain->rules) {
        struct dps_known_rule *heir = rule + 1, *end = chain->rules.at + chain->rules.n;
        while (rule->deleted_ns && heir < end &&
               (heir->entry->first_ns != rule->deleted_ns || heir->is_policy != rule->is_policy ||
                strcmp(heir->match_text, rule->match_text) != 0 ||
                strcmp(heir->verdict_text, rule->verdict_text) != 0))
            heir++;
        if (!rule->deleted_ns || heir == end) {
            chain->rules.at[n_kept++] = *rule;
            continue;
        }
        heir->absent_ns = rule->absent_ns;
        heir->present_ns = rule->present_ns;
        /* What the old one counted after its last reading is lost. */
        heir->packets = NAN;
        heir->counts_drops = false;
    }
    chain->rules.n = n_kept;
}

static int compare_rules(const void *a_, const void *b_)
{
    const struct dps_known_rule *a = a_, *b = b_;
    return a->is_policy - b->is_policy ?: DPS_COMPARE(a->position, b->position)
               ?: DPS_COMPARE(a->entry->row->id, b->entry->row->id);
}

static int compare_base_chains(const void *a_, const void *b_)
{
    const struct dps_base_chain *a = a_, *b = b_;
    return !strcmp(b->hook, "ingress") - !strcmp(a->hook, "ingress")
               ?: DPS_COMPARE(a->priority, b->priority) ?: DPS_COMPARE(a->chain, b->chain);
}

static void add_base_chain(struct dps_ruleset *ruleset, const struct dps_ledger_entry *entry)
{
    struct dps_base_chain base = {
        entry,
        dps_ledger_label(entry, "family"),
        dps_ledger_label(entry, "hook"),
        strtol(dps_ledger_label(entry, "priority"), NULL, 10),
        find_chain(ruleset, entry, dps_ledger_label(entry, "chain")),
        entry->last[0] > 0,
    };
    /* A new policy gives the chain a new row. */
    DPS_EACH (earlier, &ruleset->base_chains) {
        if (earlier->chain == base.chain &&
            dps_entries_agree(earlier->entry, entry, "hook devices")) {
            *earlier = base;
            return;
        }
    }
    ruleset->failed |= base.chain == SIZE_MAX || !dps_array_push(&ruleset->base_chains, base);
}

void dps_ruleset_gather(struct dps_ruleset *ruleset, const struct dps_analyzer *analyzer,
                        const char *netns)
{
    *ruleset = (struct dps_ruleset){ analyzer, netns };
    DPS_EACH (entry, dps_firewall_entries(analyzer, DPS_WATCH_RULESETS)) {
        ruleset->start_ns = ruleset->start_ns ?: (*entry)->first_ns;
        if (dps_ledger_is(*entry, "netns", netns))
            ruleset->summary = *entry;
    }
    DPS_EACH (entry, dps_firewall_entries(analyzer, DPS_WATCH_CHAINS)) {
        if (dps_ledger_is(*entry, "netns", netns))
            add_base_chain(ruleset, *entry);
    }
    DPS_EACH (entry, dps_firewall_entries(analyzer, DPS_WATCH_RULES)) {
        if (dps_ledger_is(*entry, "netns", netns))
            add_rule(ruleset, *entry);
    }
    dps_array_sort(&ruleset->base_chains, compare_base_chains);
    DPS_EACH (chain, &ruleset->chains) {
        join_reloaded(chain);
        dps_array_sort(&chain->rules, compare_rules);
        DPS_EACH (rule, &chain->rules) {
            rule->n_unmatched = rule->packets;
            dps_rule_match_parse(&rule->match, rule->match_text, find_set,
                                 &(struct set_search){ ruleset, rule->entry });
        }
    }
}

void dps_ruleset_free(struct dps_ruleset *ruleset)
{
    DPS_EACH (chain, &ruleset->chains) {
        DPS_EACH (rule, &chain->rules)
            dps_rule_match_free(&rule->match);
        dps_array_free(&chain->rules);
    }
    dps_map_free(&ruleset->chains);
    dps_array_free(&ruleset->base_chains);
}
