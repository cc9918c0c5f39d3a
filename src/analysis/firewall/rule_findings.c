#include "analysis/firewall/rule_findings.h"

#include "analysis/firewall/conntrack.h"
#include "analysis/losses/flows.h"

#define MAX_NAMED 6

static const char *label_of(const struct dps_known_rule *rule, const char *name)
{
    return dps_ledger_label(rule->entry, name);
}

static bool is_legacy(const struct dps_ledger_entry *entry)
{
    return !dps_ledger_is(entry, "engine", "nftables");
}

/* Appends "udp dport 9 drop" or "policy drop". */
static void put_text(struct dps_buf *out, const struct dps_known_rule *rule)
{
    const char *match = rule->is_policy ? "policy" : rule->match_text;
    dps_buf_printf(out, "%s%s%s", match, *match ? " " : "", rule->verdict_text);
}

static const char *legacy_program(const struct dps_ledger_entry *entry)
{
    return dps_ledger_is(entry, "family", "ip6") ? "ip6tables-legacy" : "iptables-legacy";
}

static void put_chain(struct dps_buf *out, const struct dps_ledger_entry *entry)
{
    const char *chain = dps_ledger_label(entry, "chain"), *table = dps_ledger_label(entry, "table");
    if (is_legacy(entry))
        dps_buf_printf(out, "chain %s of table %s in %s", chain, table, legacy_program(entry));
    else
        dps_buf_printf(out, "chain %s of table %s %s", chain, dps_ledger_label(entry, "family"),
                       table);
}

/* Appends "rule 2 (handle 7)", with the map and the comment. */
static void put_number(struct dps_buf *out, const struct dps_known_rule *rule)
{
    const char *map = label_of(rule, "map"), *comment = label_of(rule, "comment");
    dps_buf_printf(out, "rule %.0f", rule->position);
    if (!is_legacy(rule->entry))
        dps_buf_printf(out, " (handle %s)", label_of(rule, "handle"));
    if (*map == '{')
        dps_buf_puts(out, ", in its verdict map");
    else if (*map)
        dps_buf_printf(out, ", in verdict map %s", map);
    if (*comment)
        dps_buf_printf(out, ", \"%s\"", comment);
}

/* Says what the rules have in common, from the hook down to the chain. */
static void put_place(struct dps_loss_case *loss, const struct dps_suspect *suspects, size_t n)
{
    const struct dps_ledger_entry *entry = suspects->rule->entry;
    bool share_hook = true, share_table = true, share_chain = true;
    for (size_t i = 1; i < n; i++) {
        share_hook &= !strcmp(suspects[i].base->hook, suspects->base->hook);
        share_table &= dps_entries_agree(suspects[i].rule->entry, entry, "engine family table");
        share_chain &= dps_entries_agree(suspects[i].rule->entry, entry, "chain");
    }
    struct dps_facts *where = &loss->where;
    if (share_hook && suspects->base) {
        dps_facts_say(where, ", ", "hook %s", suspects->base->hook);
        dps_facts_text(where, "hook", suspects->base->hook);
    }
    if (!share_table)
        return;
    dps_facts_say(where, ", ", "%s table %s%s%s",
                  is_legacy(entry) ? legacy_program(entry) : "nftables",
                  is_legacy(entry) ? "" : dps_ledger_label(entry, "family"),
                  is_legacy(entry) ? "" : " ", dps_ledger_label(entry, "table"));
    dps_facts_text(where, "engine", dps_ledger_label(entry, "engine"));
    dps_facts_text(where, "family", dps_ledger_label(entry, "family"));
    dps_facts_text(where, "table", dps_ledger_label(entry, "table"));
    if (share_chain) {
        dps_facts_say(where, ", ", "chain %s", dps_ledger_label(entry, "chain"));
        dps_facts_text(where, "chain", dps_ledger_label(entry, "chain"));
    }
}

static bool put_gaps(struct dps_loss_case *loss, const struct dps_ruleset *ruleset)
{
    bool has_gaps = false;
    DPS_EACH (base, &ruleset->base_chains)
        has_gaps |= !base->is_whole && !dps_ledger_is(base->entry, "type", "nat");
    if (!has_gaps || !ruleset->summary)
        return false;
    dps_buf_printf(&loss->evidence,
                   "The ruleset is too large to follow in full: %s rules were read, and %s of "
                   "them were not kept. ",
                   dps_human_total(ruleset->summary->last[0]).text,
                   dps_human_total(ruleset->summary->last[1]).text);
    return true;
}

static void put_proof(struct dps_loss_case *loss, const struct dps_ruleset *ruleset,
                      const struct dps_known_rule *rule, enum dps_rule_proof proof)
{
    struct dps_buf *out = &loss->evidence;
    bool has_risen = rule->packets > 0;
    if (rule->is_policy && proof != DPS_PROOF_PROBABLE)
        dps_buf_puts(out, "No rule of the chain accepted them. ");
    if (has_risen && rule->counts_drops) {
        dps_buf_printf(out, "The %s's counter rose by %s. ", rule->is_policy ? "policy" : "rule",
                       dps_human_total(rule->packets).text);
    } else if (has_risen) {
        dps_buf_printf(out, "The rule's counter rose by %s, but may count more than it drops. ",
                       dps_human_total(rule->packets).text);
    }
    if (proof == DPS_PROOF_SHARE)
        dps_buf_puts(out, "Other rules fit these flows too, so the share of each is estimated. ");
    else if (proof == DPS_PROOF_PROBABLE)
        dps_buf_puts(out, "Nothing else that is known fits them, but no counter confirms it. ");
    else if (!rule->is_policy && !(has_risen && rule->counts_drops))
        dps_buf_puts(out, "No other rule or policy on their way can have dropped them. ");
    if (proof == DPS_PROOF_PROBABLE)
        put_gaps(loss, ruleset);
    if (rule->deleted_ns)
        dps_buf_puts(out, "It has been deleted since. ");
}

/* Whether a queue's listener was there all the time, and what did not fit into that queue. */
static bool find_listener(const struct dps_ruleset *ruleset, const char *queues, double *n_dropped)
{
    char *end;
    unsigned long first = strtoul(queues, &end, 10), last = first, n_heard = 0;
    if (*end == '-')
        last = strtoul(end + 1, NULL, 10);
    DPS_EACH (entry, dps_firewall_entries(ruleset->analyzer, DPS_WATCH_QUEUES)) {
        unsigned long queue = strtoul(dps_ledger_label(*entry, "queue"), NULL, 10);
        if (dps_ledger_is(*entry, "netns", ruleset->netns) && queue >= first && queue <= last) {
            *n_dropped += (*entry)->total[0];
            n_heard++;
        }
    }
    return end == queues || n_heard > last - first;
}

static void explain_queue(struct dps_loss_case *loss, const struct dps_ruleset *ruleset,
                          const struct dps_known_rule *rule, const struct dps_lost_flow *example)
{
    const char *verdict = rule->verdict_text, *queue = (strrchr(verdict, ' ') ?: " ") + 1;
    double n_overflows = 0;
    dps_facts_text(&loss->where, "queue", queue);
    if (example && strstr(example->function, "reinject")) {
        dps_buf_printf(&loss->why, " by the program that listens on netfilter queue %s", queue);
        dps_buf_puts(&loss->advice, "Its verdict was to drop them, or it ended while they waited. "
                                    "Change its policy, or keep them out of the queue.");
    } else if (!find_listener(ruleset, queue, &n_overflows)) {
        dps_buf_printf(&loss->why, ": no program listens on netfilter queue %s", queue);
        dps_buf_puts(&loss->advice, "Start the program that is to judge them, or give the rule "
                                    "the flag bypass (--queue-bypass), or delete it.");
    } else {
        dps_buf_printf(&loss->why, " at netfilter queue %s%s", queue,
                       n_overflows > 0 ? ", which was full" : "");
        dps_buf_puts(&loss->advice, "Its program must listen all the time, and read as fast as "
                                    "packets come. Spread them over more queues, or lengthen it.");
    }
}

static void put_advice(struct dps_loss_case *loss, const struct dps_known_rule *rule)
{
    struct dps_buf *out = &loss->advice;
    struct dps_lost_flow sum = dps_case_claimed(loss);
    if (rule->is_policy && dps_flow_is_reply(&sum)) {
        dps_buf_printf(out,
                       "They look like replies from port %s. If they should pass, have chain %s "
                       "accept the connections that are established or related.",
                       sum.source_port, label_of(rule, "chain"));
    } else if (rule->is_policy) {
        dps_buf_printf(out, "If they should pass, add a rule to chain %s that accepts them.",
                       label_of(rule, "chain"));
    } else if (strstr(rule->match_text, "limit rate")) {
        dps_buf_puts(out, "If they should pass, raise the rule's limit, or send more slowly.");
    } else if (*label_of(rule, "map")) {
        dps_buf_puts(out, "If they should pass, change that element of the verdict map.");
    } else if (rule->deleted_ns) {
        dps_buf_puts(out, "If that was not meant, keep the rule from being added again.");
    } else {
        dps_buf_puts(out, "If they should pass, accept them before this rule, or delete it.");
    }
}

void dps_report_rule(struct dps_loss_case *loss, const struct dps_ruleset *ruleset,
                     const struct dps_suspect *suspect, enum dps_rule_proof proof,
                     const struct dps_lost_flow *example)
{
    const struct dps_known_rule *rule = suspect->rule;
    struct dps_facts *where = &loss->where;
    struct dps_buf text = { 0 };
    put_text(&text, rule);
    put_place(loss, suspect, 1);
    dps_facts_text(where, "rule", dps_buf_str(&text));
    if (!rule->is_policy) {
        dps_buf_puts(&where->words, ", ");
        put_number(&where->words, rule);
        dps_facts_number(where, "rule_number", rule->position);
        dps_facts_digits(where, "handle", is_legacy(rule->entry) ? "" : label_of(rule, "handle"));
        dps_facts_text(where, "comment", label_of(rule, "comment"));
        dps_facts_text(where, "map", *label_of(rule, "map") == '{' ? "" : label_of(rule, "map"));
    }
    const char *doubt = proof == DPS_PROOF_PROBABLE ? ", probably" : "";
    if (rule->verdict == DPS_VERDICT_QUEUE) {
        explain_queue(loss, ruleset, rule, example);
    } else {
        if (rule->is_policy)
            dps_buf_printf(&loss->why, "%s by the policy of firewall chain %s", doubt,
                           label_of(rule, "chain"));
        else
            dps_buf_printf(&loss->why, "%s by the firewall rule '%s'", doubt, dps_buf_str(&text));
        put_advice(loss, rule);
    }
    put_proof(loss, ruleset, rule, proof);
    dps_buf_free(&text);
    dps_case_report(loss, (struct dps_loss_story){

                              .subject = "firewall",
                              .metric = rule->counts_drops ? "firewall.rule_drops" : NULL });
}

/* Makes a list for JSON of the texts in 'packed', each of which is terminated. */
static void put_list(struct dps_facts *where, const char *key, struct dps_buf *packed)
{
    const char *texts[MAX_NAMED];
    size_t n = 0;
    for (struct dps_slice rest = dps_buf_slice(packed);
         rest.len && n < MAX_NAMED && !packed->failed;)
        texts[n++] = dps_slice_cut(&rest, '\0').at;
    dps_facts_texts(where, key, texts, n);
    dps_buf_free(packed);
}

/* Appends the texts in 'packed' as a sentence's list, which has 'n' items in all. */
static void put_sentence(struct dps_buf *out, const struct dps_buf *packed, size_t n)
{
    size_t n_named = 0;
    for (struct dps_slice rest = dps_buf_slice(packed); rest.len; n_named++) {
        dps_buf_puts(out, n_named ? "; " : "");
        dps_buf_put_slice(out, dps_slice_cut(&rest, '\0'));
    }
    if (n > n_named)
        dps_buf_printf(out, "; and %zu more", n - n_named);
    dps_buf_puts(out, ". ");
}

void dps_report_suspects(struct dps_loss_case *loss, const struct dps_ruleset *ruleset,
                         const struct dps_suspects *suspects)
{
    size_t n = suspects->list.n + suspects->n_more, n_named = 0;
    struct dps_buf names = { 0 };
    /* Those that are known to fit come first. */
    for (enum dps_fit fit = DPS_FITS; fit > DPS_FITS_NOT; fit--) {
        DPS_EACH (suspect, &suspects->list) {
            if (suspect->fit != fit || n_named++ >= MAX_NAMED)
                continue;
            dps_buf_putc(&names, '\'');
            put_text(&names, suspect->rule);
            dps_buf_puts(&names, suspect->rule->is_policy ? "' " : "', ");
            if (!suspect->rule->is_policy) {
                put_number(&names, suspect->rule);
                dps_buf_putc(&names, ' ');
            }
            dps_buf_puts(&names, "in ");
            put_chain(&names, suspect->rule->entry);
            dps_buf_putc(&names, '\0');
        }
    }
    if (!suspects->n_more)
        put_place(loss, suspects->list.at, suspects->list.n);
    dps_buf_printf(&loss->why, " by one of %zu firewall rules", n);
    dps_buf_puts(&loss->evidence, "These can have dropped them: ");
    put_sentence(&loss->evidence, &names, n);
    if (suspects->is_open)
        put_gaps(loss, ruleset);
    put_list(&loss->where, "rules", &names);
    dps_buf_puts(&loss->advice, "If they should pass, accept them before these rules. With a "
                                "'counter' before each verdict, the next run names the one.");
    dps_case_report(loss, (struct dps_loss_story){ .subject = "firewall" });
}

void dps_report_hook(struct dps_loss_case *loss, const struct dps_ruleset *ruleset,
                     const struct dps_lost_flow *example)
{
    struct dps_buf names = { 0 };
    size_t n = 0;
    const char *hook = NULL;
    DPS_EACH (base, &ruleset->base_chains) {
        if (!dps_flow_meets_chain(example, base))
            continue;
        hook = !hook || !strcmp(hook, base->hook) ? base->hook : "";
        if (n++ < MAX_NAMED) {
            put_chain(&names, base->entry);
            dps_buf_putc(&names, '\0');
        }
    }
    if (hook && *hook)
        dps_facts_say(&loss->where, ", ", "hook %s", hook);
    else if (*example->stage)
        dps_facts_say(&loss->where, ", ", "at %s", example->stage);
    dps_facts_text(&loss->where, "hook", hook);
    dps_buf_puts(&loss->evidence, n ? "No rule that was read fits them. The chains there are: "
                                    : "No chain of nftables or iptables was found there. ");
    if (n)
        put_sentence(&loss->evidence, &names, n);
    bool has_gaps = put_gaps(loss, ruleset);
    put_list(&loss->where, "chains", &names);
    if (!dps_conntrack_is_known(ruleset->analyzer, ruleset->netns) &&
        !strstr(example->function, "nft_do_chain"))
        dps_buf_puts(&loss->evidence, "There are no counters of conntrack, which drops in the same "
                                      "way when its table is full. ");
    dps_buf_puts(
        &loss->advice,
        has_gaps ? "Suspect the rules that were left out. A set or a verdict map "
                   "in place of a long chain is quicker to read, and to match."
                 : "Suspect a rule that was there only for a moment, NAT without a free port or an "
                   "address, ebtables, IPVS, or a BPF program or security module on the hook.");
    dps_case_report(loss, (struct dps_loss_story){ .subject = "firewall" });
}
