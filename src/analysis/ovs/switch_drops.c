/* Explains what Open vSwitch has lost: a finding for each ACL, rule of port security, flow, table
 * miss and meter.  The counts are the switch's own.  The kernel's datapath adds whose packets they
 * were, and the datapath in userspace does not. */
#include <math.h>

#include "analysis/ledger.h"
#include "analysis/losses/counters.h"
#include "analysis/ovs/match.h"

#define MOST_FINDINGS 20
#define MOST_LISTED 8
#define MOST_SAID 3

enum {
    DROPS,
    REJECTS,
    METERED_FLOWS,
    METERS
};

/* The metrics of the watch of meters. */
enum {
    RATE_PACKETS,
    RATE_BYTES
};

/* The first release recorded every hit on a drop flow, and did not mark its rows as bad news. */
static bool drop_joined(void *context, const struct dps_watch *watch, void *state)
{
    const struct dps_watched *row = state;
    return row->state.row->flags & DPS_ROW_ALERT && dps_ledger_joined(context, watch, state);
}

static bool flow_joined(void *context, const struct dps_watch *watch, void *state)
{
    return strstr(dps_watched_label(state, "actions"), "meter:") &&
           dps_ledger_joined(context, watch, state);
}

#define CHOSEN_ROWS(metric, joined)                                                          \
    {                                                                                        \
        { metric }, sizeof(struct dps_ledger_row), joined, dps_ledger_moved, dps_ledger_left \
    }

static const struct dps_watch watches[] = {
    [DROPS] = CHOSEN_ROWS("ovs.drop_packets", drop_joined),
    [REJECTS] = DPS_LEDGER_WATCH("ovs.reject_packets"),
    [METERED_FLOWS] = CHOSEN_ROWS("ovs.flow_packets", flow_joined),
    [METERS] = DPS_LEDGER_WATCH("ovs.meter_rate_packets", "ovs.meter_rate_bytes"),
};

/* A few different texts.  If there were more, 'is_cut' is set. */
struct short_list {
    const char *at[MOST_LISTED];
    size_t n;
    bool is_cut;
};

/* One thing that drops.  An ACL has a row for each of its OpenFlow flows. */
struct switch_rule {
    const struct dps_ledger_entry *entry; /* The first row. */
    const char *cause;                    /* A key of metric/causes.c. */
    const char *meter;                    /* Its number, if it is one. */
    size_t n_rows;
    double packets;
    struct dps_interval_sums when;
    struct short_list in_ports, out_ports;
    struct short_list matches; /* What a packet must be like to meet it: one of them. */
};

typedef DPS_MAP(struct switch_rule) switch_rules;

static const dps_ledger_list *entries_of(const struct dps_loss_case *loss, size_t watch)
{
    return dps_ledger_entries(loss->analyzer, &dps_switch_drops_analysis, &watches[watch]);
}

static const char *label(const struct switch_rule *rule, const char *name)
{
    return dps_ledger_label(rule->entry, name);
}

/* What follows 'prefix' in the words for a rule, or NULL. */
static const char *after(const struct switch_rule *rule, const char *prefix)
{
    const char *words = label(rule, "cause");
    return dps_slice_starts(dps_slice_of(words), prefix) ? words + strlen(prefix) : NULL;
}

static void list_add(struct short_list *list, const char *text)
{
    for (size_t i = 0; i < list->n; i++) {
        if (!strcmp(list->at[i], text))
            return;
    }
    list->is_cut |= *text && list->n == MOST_LISTED;
    if (*text && !list->is_cut)
        list->at[list->n++] = text;
}

static void say_list(struct dps_facts *facts, const char *lead, const struct short_list *list,
                     const char *between)
{
    for (size_t i = 0; i < DPS_MIN(list->n, MOST_SAID); i++)
        dps_facts_say(facts, i ? between : "; ", "%s%s", i ? "" : lead, list->at[i]);
    if (list->n > MOST_SAID)
        dps_facts_say(facts, " ", "and others");
}

static bool uses_meter(const char *actions, const char *meter)
{
    struct dps_slice rest = dps_slice_of(strstr(actions, "meter:") ?: "");
    return dps_slice_eat(&rest, "meter:") &&
           dps_slice_is(dps_slice_cut_while(&rest, dps_is_digit), meter);
}

static bool feeds_meter(const struct dps_ledger_entry *flow, const struct switch_rule *rule)
{
    return flow->total[0] > 0 && dps_ledger_is(flow, "bridge", label(rule, "bridge")) &&
           uses_meter(dps_ledger_label(flow, "actions"), rule->meter);
}

static void add_ports(struct switch_rule *rule, const struct dps_ledger_entry *entry)
{
    list_add(&rule->in_ports, dps_ledger_label(entry, "in_port"));
    list_add(&rule->out_ports, dps_ledger_label(entry, "out_port"));
}

/* Only a miss and a meter have no flow, and so no priority.  The words for a flow are its match, or
 * end with one after a colon. */
static struct switch_rule new_rule(const struct dps_loss_case *loss,
                                   const struct dps_ledger_entry *entry)
{
    struct switch_rule rule = { entry,
                                dps_case_is(loss, "ovs_reject") ? "ovs_reject" : "ovs_flow" };
    if (*label(&rule, "priority")) {
        const char *words = label(&rule, "cause"), *colon = strstr(words, ": ");
        list_add(&rule.matches, colon ? colon + 2 : words);
        return rule;
    }
    rule.meter = after(&rule, "meter ");
    rule.cause = rule.meter ? "ovs_meter" : "ovs_table_miss";
    DPS_EACH (flow, entries_of(loss, METERED_FLOWS)) {
        if (rule.meter && feeds_meter(*flow, &rule)) {
            list_add(&rule.matches, dps_ledger_label(*flow, "match"));
            add_ports(&rule, *flow);
        }
    }
    return rule;
}

static int compare_rules(const void *a, const void *b)
{
    const struct switch_rule *left = a, *right = b;
    return DPS_COMPARE(right->packets, left->packets)
               ?: DPS_COMPARE(left->entry->row->id, right->entry->row->id);
}

/* Most packets first.  After that the map is only an array. */
static void gather_rules(const struct dps_loss_case *loss, switch_rules *rules)
{
    static const char *const key_labels[] = { "bridge", "switch", "table", "cause" };
    struct dps_buf key = { 0 };
    DPS_EACH (entry, entries_of(loss, dps_case_is(loss, "ovs_reject") ? REJECTS : DROPS)) {
        if ((*entry)->total[0] <= 0)
            continue;
        dps_buf_clear(&key);
        for (size_t i = 0; i < DPS_COUNT(key_labels); i++)
            dps_buf_put_slice(&key, dps_name_key(dps_ledger_label(*entry, key_labels[i])));
        struct switch_rule *rule = dps_map_add(rules, dps_buf_slice(&key), new_rule(loss, *entry));
        loss->analyzer->findings->failed |= !rule || key.failed;
        if (!rule)
            break;
        rule->n_rows++;
        rule->packets += (*entry)->total[0];
        dps_interval_sums_extend(&rule->when, &(*entry)->rose);
        add_ports(rule, *entry);
    }
    dps_buf_free(&key);
    dps_array_sort(rules, compare_rules);
}

static enum dps_ovs_fit fit_of(const struct switch_rule *rule, const struct dps_lost_flow *flow)
{
    enum dps_ovs_fit best =
        rule->matches.n && !rule->matches.is_cut ? DPS_OVS_CONTRADICTS : DPS_OVS_UNTESTED;
    for (size_t i = 0; i < rule->matches.n; i++)
        best = DPS_MAX(best, dps_ovs_match_fit(rule->matches.at[i], flow));
    return best;
}

/* Whether the flow fits 'rule' better than any other.  The kernel tells a meter's drops from the
 * rest, but not a miss from a flow that drops. */
static bool is_best_fit(const switch_rules *rules, const struct switch_rule *rule,
                        const struct dps_lost_flow *flow)
{
    enum dps_ovs_fit fit = fit_of(rule, flow);
    DPS_EACH (other, rules) {
        if (fit == DPS_OVS_CONTRADICTS)
            break;
        if (other != rule && !other->meter == !rule->meter && fit_of(other, flow) >= fit)
            return false;
    }
    return fit != DPS_OVS_CONTRADICTS;
}

static void say_candidate(struct dps_facts *whose, const struct dps_lost_flow *flow, bool is_first)
{
    dps_facts_say(whose, is_first ? "; " : ", ", "%s%s from %s to %s%s%s",
                  is_first ? "which flows these are is not known; the datapath dropped " : "",
                  flow->protocol, flow->source, flow->destination,
                  *flow->destination_port ? " port " : "", flow->destination_port);
}

/* Claims the flows that fit the rule best, if it has counted that many packets.  Without any, it
 * lists those that the rule may have dropped. */
static void claim_flows(struct dps_loss_case *loss, const switch_rules *rules,
                        const struct switch_rule *rule)
{
    double n_fitting = 0;
    DPS_EACH (flow, &loss->flows)
        n_fitting += !flow->is_claimed && is_best_fit(rules, rule, flow) ? flow->packets : 0;
    bool is_sure = n_fitting > 0 && n_fitting <= rule->packets;
    size_t n_candidates = 0;
    DPS_EACH (flow, &loss->flows) {
        if (is_sure && is_best_fit(rules, rule, flow))
            dps_case_claim_flow(loss, flow);
        if (is_sure || flow->is_claimed || !*flow->source ||
            fit_of(rule, flow) == DPS_OVS_CONTRADICTS)
            continue;
        dps_case_suspect_flow(loss, flow);
        if (n_candidates++ < MOST_SAID)
            say_candidate(&loss->whose, flow, n_candidates == 1);
    }
    if (n_candidates > MOST_SAID)
        dps_facts_say(&loss->whose, " ", "%s", dps_human_more(n_candidates - MOST_SAID).text);
}

static void put_place(struct dps_facts *where, const struct switch_rule *rule)
{
    static const char *const parts[] = { "bridge", "switch", "stage", "table", "priority" };
    for (size_t i = 0; i < DPS_COUNT(parts); i++) {
        const char *value = label(rule, parts[i]);
        bool is_priority = !strcmp(parts[i], "priority");
        if (!*value || (is_priority && (rule->n_rows > 1 || *label(rule, "stage"))))
            continue;
        bool is_router = !strcmp(parts[i], "switch") &&
                         dps_slice_starts(dps_slice_of(label(rule, "stage")), "lr_");
        dps_facts_say(where, ", ", "%s %s", is_router ? "router" : parts[i], value);
        if (is_priority || !strcmp(parts[i], "table"))
            dps_facts_digits(where, parts[i], value);
        else
            dps_facts_text(where, parts[i], value);
    }
    dps_facts_text(where, "rule", label(rule, "cause"));
}

static void put_ports(struct dps_facts *whose, const struct switch_rule *rule)
{
    say_list(whose, rule->in_ports.n > 1 ? "from ports " : "from port ", &rule->in_ports, ", ");
    say_list(whose, rule->out_ports.n > 1 ? "to ports " : "to port ", &rule->out_ports, ", ");
    dps_facts_texts(whose, "in_ports", rule->in_ports.at, rule->in_ports.n);
    dps_facts_texts(whose, "out_ports", rule->out_ports.at, rule->out_ports.n);
}

/* 'rest' is what follows "ACL": " NAME (tier N): MATCH", of which each part may be missing. */
static void describe_acl(struct dps_loss_case *loss, const char *rest)
{
    const char *colon = strstr(rest, ": "), *match = colon ? colon + 2 : "";
    struct dps_slice title = dps_slice_span(rest, colon ?: rest + strlen(rest));
    const char *tier = dps_slice_find(title, " (tier ");
    struct dps_slice name = dps_slice_trim(tier ? dps_slice_span(rest, tier) : title);
    if (dps_slice_starts(name, "of priority "))
        name.len = 0;
    dps_buf_printf(&loss->why, " by %s ACL%.*s", name.len ? "OVN's" : "an OVN",
                   DPS_SLICE_ARGS(title));

    char *copy = strndup(name.at, name.len);
    dps_facts_text(&loss->whose, "acl", copy);
    free(copy);
    dps_facts_text(&loss->whose, "match", match);
    if (*match)
        dps_facts_say(&loss->whose, "; ", "the ACL matches %s", match);
    dps_buf_puts(&loss->advice, "If that is not meant, narrow the ACL's match, or allow these "
                                "packets with an ACL of a higher priority.");
}

static void describe_meter(struct dps_loss_case *loss, const struct switch_rule *rule)
{
    double packets = NAN, bits = NAN;
    DPS_EACH (meter, entries_of(loss, METERS)) {
        if (dps_ledger_is(*meter, "bridge", label(rule, "bridge")) &&
            dps_ledger_is(*meter, "meter", rule->meter)) {
            packets = dps_ledger_known(*meter, (*meter)->last, RATE_PACKETS);
            bits = 8 * dps_ledger_known(*meter, (*meter)->last, RATE_BYTES);
        }
    }
    dps_buf_printf(&loss->why, " by meter %s of Open vSwitch", rule->meter);
    dps_buf_printf(&loss->advice, "Raise the rate or the burst size of meter %s, or send less.",
                   rule->meter);
    dps_facts_digits(&loss->where, "meter", rule->meter);
    dps_facts_digits(&loss->whose, "meter", rule->meter);
    dps_facts_number(&loss->whose, "rate_packets_per_second", packets);
    dps_facts_number(&loss->whose, "rate_bits_per_second", bits);
    if (packets > 0)
        dps_facts_say(&loss->whose, "; ", "meter %s lets %s a second through", rule->meter,
                      dps_human_counted((uint64_t)packets, "packet").text);
    else if (bits > 0)
        dps_facts_say(&loss->whose, "; ", "meter %s lets %s/s through", rule->meter,
                      dps_human_bits(bits).text);
    say_list(&loss->whose, "it gets the packets that match ", &rule->matches, " or ");
    dps_facts_texts(&loss->whose, "matches", rule->matches.at, rule->matches.n);
}

/* OVN makes its meters from the Northbound database, where they have no numbers. */
static void advise_on_ovn_meter(struct dps_loss_case *loss, const struct switch_rule *rule)
{
    DPS_EACH (flow, entries_of(loss, METERED_FLOWS)) {
        const char *stage = dps_ledger_label(*flow, "stage");
        const char *datapath = dps_ledger_label(*flow, "switch");
        if (strstr(stage, "qos") && feeds_meter(*flow, rule)) {
            dps_buf_clear(&loss->advice);
            dps_buf_printf(&loss->advice,
                           "Raise the rate or the burst of the QoS rule%s%s in OVN, or send less.",
                           *datapath ? " of switch " : "", datapath);
            return;
        }
    }
}

static void describe_rule(struct dps_loss_case *loss, const struct switch_rule *rule)
{
    const char *words = label(rule, "cause"), *acl = after(rule, "ACL");
    if (rule->meter) {
        describe_meter(loss, rule);
        advise_on_ovn_meter(loss, rule);
    } else if (acl) {
        describe_acl(loss, acl);
    } else if (after(rule, "port security")) {
        dps_buf_printf(&loss->why, " by OVN's %s", words);
        dps_buf_puts(&loss->advice, "The packets have a MAC or IP address that the port may not "
                                    "use. If it should, add that to the port's port_security.");
    } else if (dps_case_is(loss, "ovs_table_miss")) {
        dps_buf_printf(&loss->advice,
                       "If that is not meant, table %s of %s lacks a flow for them, or the bridge "
                       "has lost its controller.",
                       label(rule, "table"), label(rule, "bridge"));
    } else {
        dps_buf_printf(&loss->why, " by Open vSwitch: %s", words);
        dps_buf_puts(&loss->advice,
                     *label(rule, "stage")
                         ? "If that is not meant, change this in OVN's Northbound database."
                         : "If that is not meant, change that flow, or add one of a higher "
                           "priority for these packets.");
    }
}

static void explain(struct dps_loss_case *loss, void *state)
{
    if (!dps_is_ovs_cause(loss->cause) || (loss->netns && *loss->netns))
        return;
    switch_rules rules = { 0 };
    gather_rules(loss, &rules);
    size_t n_found = 0;
    DPS_EACH (rule, &rules) {
        if (!dps_case_is(loss, rule->cause) || n_found++ >= MOST_FINDINGS)
            continue;
        put_place(&loss->where, rule);
        put_ports(&loss->whose, rule);
        describe_rule(loss, rule);
        if (dps_case_is(loss, "ovs_reject")) {
            /* Its title has already said who did what. */
            dps_buf_clear(&loss->why);
            dps_buf_printf(&loss->why, ": %s", label(rule, "cause"));
        }
        claim_flows(loss, &rules, rule);
        dps_case_claim_count(loss, rule->packets, rule->when);
        dps_case_report(loss,
                        (struct dps_loss_story){ .metric = rule->entry->table->metrics->name });
    }
    dps_map_free(&rules);
}

const struct dps_analysis_class dps_switch_drops_analysis =
    DPS_LEDGER_CLASS(watches, .explain = explain);
