/* One namespace's chains and rules, put together from what the firewall source has recorded.  It
 * has every rule of the run, so also those that were added or deleted meanwhile. */
#pragma once

#include "analysis/ledger.h"
#include "metric/rule_match.h"

/* The watches of dps_firewall_analysis. */
enum {
    DPS_WATCH_RULES,
    DPS_WATCH_CHAINS,
    DPS_WATCH_SETS,
    DPS_WATCH_QUEUES,
    DPS_WATCH_RULESETS,
    DPS_N_FIREWALL_WATCHES,
};

extern const struct dps_watch dps_firewall_watches[DPS_N_FIREWALL_WATCHES];

enum dps_rule_verdict {
    DPS_VERDICT_ACCEPT,
    DPS_VERDICT_RETURN,
    DPS_VERDICT_JUMP,
    DPS_VERDICT_GOTO,
    DPS_VERDICT_DROP,
    DPS_VERDICT_REJECT,
    DPS_VERDICT_QUEUE,
    DPS_VERDICT_UNKNOWN, /* That of a verdict map that was too large to read. */
};

struct dps_known_rule {
    const struct dps_ledger_entry *entry;
    const char *match_text, *verdict_text;
    struct dps_rule_match match;
    enum dps_rule_verdict verdict;
    size_t target; /* The index of the chain that it goes to, or SIZE_MAX if that has no rules. */
    double position;
    bool is_policy;

    /* It was added between these two times, or they are 0.  Likewise, it was found deleted. */
    int64_t absent_ns, present_ns, deleted_ns;

    double packets;    /* What its counter rose by; NaN without one. */
    bool counts_drops; /* That counts just the packets that it dropped. */
    struct dps_interval_sums rose;

    /* For those who share the packets out. */
    double n_unmatched; /* Of 'packets', those that no flow has been found for. */
    uint64_t mark;
};

struct dps_known_chain {
    DPS_ARRAY(struct dps_known_rule) rules; /* In order.  The policies come last. */
    uint64_t mark;                          /* Of the walk that has been through it. */
    bool may_return;                        /* What that walk found. */
};

struct dps_base_chain {
    const struct dps_ledger_entry *entry;
    const char *family, *hook;
    long priority;
    size_t chain;
    bool is_whole; /* No rule of its table was left out. */
};

struct dps_ruleset {
    const struct dps_analyzer *analyzer;
    const char *netns;
    const struct dps_ledger_entry *summary; /* NULL if the namespace's rules were not read. */
    int64_t start_ns;                       /* The source's first reading. */
    DPS_MAP(struct dps_known_chain) chains;
    DPS_ARRAY(struct dps_base_chain)
    base_chains; /* Those of the ingress hook first; by priority. */
    uint64_t last_mark;
    bool failed;
};

/* Sets 'failed' if memory runs out.  It must be freed in any case. */
void dps_ruleset_gather(struct dps_ruleset *ruleset, const struct dps_analyzer *analyzer,
                        const char *netns);
void dps_ruleset_free(struct dps_ruleset *ruleset);

static inline const dps_ledger_list *dps_firewall_entries(const struct dps_analyzer *analyzer,
                                                          int watch)
{
    return dps_ledger_entries(analyzer, &dps_firewall_analysis, &dps_firewall_watches[watch]);
}

/* Whether two rows have the same values in the labels that 'names' has, with blanks between. */
bool dps_entries_agree(const struct dps_ledger_entry *a, const struct dps_ledger_entry *b,
                       const char *names);
