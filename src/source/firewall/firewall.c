/* The firewall source: the chains and rules of nftables and iptables, with their counters.  The
 * analysis of the same name finds among them the rule that dropped a flow. */
#include "source/common/kernel_module.h"
#include "source/firewall/legacy.h"
#include "source/firewall/nftables.h"

/* How many rules a reading goes through, and how many of them get a row without a further reason.
 */
#define QUIET_RULES 20000
#define TROUBLED_RULES 200000
#define LISTED_RULES 2048

/* With more namespaces, a quiet one's legacy tables are not looked for.  With more rows, only the
 * counters of its rules are remembered. */
#define FEW_NAMESPACES 32
#define FEW_ROWS 4096

/* The same for a troubled one, as every namespace is without the drop source. */
#define MANY_ROWS 16384

/* Trouble ends the source's rest, but a namespace's rules take at most 2% of the time. */
#define RULES_REST_FACTOR 50

/* How long the rules of one namespace may take.  People wait for the last reading. */
#define READING_NS (3 * DPS_SECOND)
#define LAST_READING_NS (700 * DPS_MS)

static const struct dps_metric rule_metrics[] = {
    [DPS_FIREWALL_RULE_DROPS] = { "firewall.rule_drops", DPS_COUNTER, "packets",
                                  "Packets that it dropped or rejected, by its own counter" },
    [DPS_FIREWALL_RULE_COUNTED] = { "firewall.rule_packets", DPS_COUNTER, "packets",
                                    "Packets in any other counter of it: one that is named, stands "
                                    "before a match, or has another verdict" },
    [DPS_FIREWALL_RULE_POSITION] = { "firewall.rule_position", DPS_GAUGE, "rules",
                                     "Its place in the chain, from 1, or 1 for a policy; 0 when it "
                                     "has been deleted",
                                     DPS_BACKGROUND },
};

static const struct dps_column rule_columns[] = {
    { "DROPS", DPS_BIT(DPS_FIREWALL_RULE_DROPS), .flags = DPS_COLUMN_ALERT },
    { "COUNTED", DPS_BIT(DPS_FIREWALL_RULE_COUNTED) },
};

static const struct dps_metric chain_metrics[] = {
    { "firewall.chain_complete", DPS_GAUGE, "chains",
      "1 if firewall.rules has every rule of the chain's table that has a verdict",
      DPS_BACKGROUND },
};

static const struct dps_metric set_metrics[] = {
    { "firewall.set_elements", DPS_GAUGE, "entries", "Elements of a small named set",
      DPS_BACKGROUND },
};

static const struct dps_metric queue_metrics[] = {
    { "firewall.queue_drops", DPS_COUNTER, "packets",
      "Packets that did not fit into a queue to a program, or into its socket" },
};

static const struct dps_metric ruleset_metrics[] = {
    [DPS_FIREWALL_RULESET_RULES] = { "firewall.rules_read", DPS_GAUGE, "rules",
                                     "Rules that were read", DPS_BACKGROUND },
    [DPS_FIREWALL_RULESET_UNLISTED] = { "firewall.rules_unlisted", DPS_GAUGE, "rules",
                                        "Those with a verdict that are not in firewall.rules",
                                        DPS_BACKGROUND },
};

static const struct dps_column chain_columns[] = { { "COMPLETE", 1 } };
static const struct dps_column set_columns[] = { { "ELEMENTS", 1 } };
static const struct dps_column queue_columns[] = { { "DROPS", 1, .flags = DPS_COLUMN_ALERT } };
static const struct dps_column ruleset_columns[] = {
    { "RULES", DPS_BIT(DPS_FIREWALL_RULESET_RULES) },
    { "UNLISTED", DPS_BIT(DPS_FIREWALL_RULESET_UNLISTED) },
};

static const char *const rule_labels[] = { "netns",  "engine", "family",  "table", "chain",
                                           "handle", "match",  "verdict", "map",   "comment" };
static const char *const chain_labels[] = { "netns", "engine", "family",   "table",  "chain",
                                            "type",  "hook",   "priority", "policy", "devices" };
static const char *const set_labels[] = { "netns", "family", "table", "set", "elements" };
static const char *const queue_labels[] = { "netns", "queue" };
static const char *const ruleset_labels[] = { "netns" };

/* Only an administrator may read a ruleset, so all that tells of one is private. */
static const struct dps_table tables[] = {
    [DPS_FIREWALL_RULES] = { "firewall", "firewall.rules", DPS_TABLE_MAIN | DPS_TABLE_ADDRESSES,
                             DPS_LABELS(rule_labels),
                             .minor_labels = DPS_BIT(1) | DPS_BIT(2) | DPS_BIT(8) | DPS_BIT(9),
                             DPS_METRICS(rule_metrics), DPS_COLUMNS(rule_columns),
                             .title = "Firewall rules", .is_private = true },
    [DPS_FIREWALL_CHAINS] = { "firewall", "firewall.chains", DPS_LABELS(chain_labels),
                              .minor_labels = DPS_BIT(1) | DPS_BIT(5), DPS_METRICS(chain_metrics),
                              DPS_COLUMNS(chain_columns), .title = "Firewall chains",
                              .is_private = true },
    [DPS_FIREWALL_SETS] = { "firewall", "firewall.sets", DPS_TABLE_ADDRESSES,
                            DPS_LABELS(set_labels), .minor_labels = DPS_BIT(4),
                            DPS_METRICS(set_metrics), DPS_COLUMNS(set_columns),
                            .title = "Firewall sets", .is_private = true },
    [DPS_FIREWALL_QUEUES] = { "firewall", "firewall.queues", DPS_LABELS(queue_labels),
                              DPS_METRICS(queue_metrics), DPS_COLUMNS(queue_columns),
                              .title = "Firewall queues", .is_private = true },
    [DPS_FIREWALL_RULESETS] = { "firewall", "firewall.rulesets", DPS_LABELS(ruleset_labels),
                                DPS_METRICS(ruleset_metrics), DPS_COLUMNS(ruleset_columns),
                                .title = "Firewall rulesets", .is_private = true },
};

/* No socket is kept between two reads, so nothing here keeps a namespace alive. */
struct firewall_netns {
    struct dps_firewall_listing listing;
    struct dps_row *row;
    uint32_t generation; /* Of nftables; 0 before the first read. */
    uint64_t legacy_digest;
    int64_t took_ns, rests_until_ns; /* Of the latest listing, and after it. */
    size_t n_flows_seen;
    bool has_had_trouble, knows_legacy;
    bool has_room; /* Its first rules get rows. */
    bool is_stale; /* The next read must list the rules. */
};

/* What one read knows. */
struct firewall_round {
    struct dps_sample *sample;
    bool has_nftables, has_legacy;
    const struct dps_netns *netns;
    struct dps_nft_socket socket;
    bool reads_legacy;
};

/* A line has a queue's number, its listener, its length, two settings and two counts of drops. */
static void list_queues(struct dps_firewall_listing *listing)
{
    struct dps_buf text = { 0 };
    if (!dps_proc_readf(&text, "/proc/thread-self/net/netfilter/nfnetlink_queue")) {
        for (const char *at = dps_buf_str(&text); *at; at = dps_next_line(at)) {
            uint64_t numbers[7];
            size_t n = 0;
            while (n < DPS_COUNT(numbers) && dps_scan_u64(&at, &numbers[n]))
                n++;
            if (n == DPS_COUNT(numbers))
                dps_listing_add_queue(listing, numbers[0], numbers[5] + numbers[6]);
        }
    }
    dps_buf_free(&text);
}

static int list_inside(void *context, struct dps_error *err)
{
    struct firewall_round *round = context;
    struct firewall_netns *state = round->netns->state;
    int rc = round->reads_legacy ? dps_legacy_list(&state->listing, &state->legacy_digest) : 0;
    if (state->listing.n_queue_rules)
        list_queues(&state->listing);
    return rc;
}

static void tell_change(struct firewall_round *round)
{
    struct dps_firewall_listing *listing = &((struct firewall_netns *)round->netns->state)->listing;
    size_t n_changes = listing->was_whole ? listing->n_added + listing->n_removed : 0;
    struct dps_buf text = { 0 };
    dps_buf_puts(&text, "the firewall's rules changed");
    if (n_changes)
        dps_buf_printf(&text, ": %s", dps_buf_str(&listing->change));
    if (n_changes > 1)
        dps_buf_printf(&text, ", and %zu more that drop came or went", n_changes - 1);
    struct dps_buf *events = &round->sample->events;
    dps_event_end(events, dps_event_begin_change(events, "firewall.change", round->sample->time_ns,
                                                 round->netns->label, "", dps_buf_str(&text)));
    dps_buf_free(&text);
}

static int list_rules(struct firewall_round *round, uint32_t generation)
{
    struct dps_sample *sample = round->sample;
    struct firewall_netns *state = round->netns->state;
    struct dps_firewall_listing *listing = &state->listing;
    state->has_room =
        (state->has_room && listing->n_listed) ||
        sample->blocks[DPS_FIREWALL_RULES].rows.n < (state->has_had_trouble ? MANY_ROWS : FEW_ROWS);
    uint64_t legacy_digest = state->legacy_digest;
    int64_t start_ns = dps_now_ns();
    int64_t deadline_ns = start_ns + (sample->is_last ? LAST_READING_NS : READING_NS);

    dps_listing_begin(listing, sample, round->netns->label,
                      state->has_had_trouble ? TROUBLED_RULES : QUIET_RULES,
                      state->has_room ? LISTED_RULES : 0);
    int rc = generation == DPS_NFT_FIRST_GENERATION
                 ? 0
                 : dps_nftables_list(&round->socket, listing, deadline_ns);
    if (round->reads_legacy && !state->knows_legacy && state->generation) {
        listing->complete_ns = 0;
        listing->was_whole = false;
    }
    if (round->reads_legacy || listing->n_queue_rules)
        rc = dps_netns_enter(round->netns, list_inside, round, &(struct dps_error){ 0 }) ?: rc;
    dps_listing_end(listing, rc);

    if ((state->generation && generation != state->generation) ||
        (state->knows_legacy && legacy_digest != state->legacy_digest && !rc))
        tell_change(round);
    state->knows_legacy |= !rc && (round->reads_legacy || !round->has_legacy);
    state->is_stale = rc;
    state->generation = generation;
    state->n_flows_seen = listing->n_flows;
    state->took_ns = dps_now_ns() - start_ns;
    state->rests_until_ns = start_ns + RULES_REST_FACTOR * state->took_ns;
    return listing->failed ? -ENOMEM : rc == -EINTR ? 0 : rc;
}

static int set_summary(struct firewall_round *round)
{
    struct firewall_netns *state = round->netns->state;
    struct dps_block *block = &round->sample->blocks[DPS_FIREWALL_RULESETS];
    /* Even on a host without rules one row tells when the counters were first read. */
    if (!state->row && !state->listing.items.n && !state->has_had_trouble && block->rows.n)
        return 0;
    if (!state->row && !(state->row = dps_block_add(block, &round->netns->label)))
        return -ENOMEM;
    struct dps_values *values = dps_block_values(block, state->row);
    dps_values_set(values, DPS_FIREWALL_RULESET_RULES, state->listing.n_rules);
    dps_values_set(values, DPS_FIREWALL_RULESET_UNLISTED, state->listing.n_unlisted);
    return 0;
}

static int read_namespace(struct firewall_round *round)
{
    const struct dps_netns *netns = round->netns;
    struct dps_sample *sample = round->sample;
    struct firewall_netns *state = netns->state;
    struct dps_firewall_listing *listing = &state->listing;
    bool is_first = !state->generation;
    bool is_urgent = (sample->is_last || netns->has_changed) && state->took_ns < LAST_READING_NS;
    if (is_first)
        listing->complete_ns = netns->born_ns;
    else if (!is_urgent && sample->time_ns < state->rests_until_ns)
        return 0;

    uint32_t generation = DPS_NFT_FIRST_GENERATION;
    int rc = round->has_nftables ? dps_nftables_generation(&round->socket, &generation) : 0;
    /* A kernel without nf_tables refuses the socket or the question. */
    if (rc && rc != -EPROTONOSUPPORT && rc != -EINVAL)
        return rc;

    bool is_watched = state->has_had_trouble || sample->namespaces.n <= FEW_NAMESPACES;
    round->reads_legacy = round->has_legacy && (is_watched || state->legacy_digest);
    bool wants_more = listing->n_unlisted && listing->n_flows != state->n_flows_seen;
    if (generation != state->generation || state->is_stale || round->reads_legacy || wants_more ||
        listing->n_queue_rules || (listing->n_counters && is_watched))
        return list_rules(round, generation) ?: set_summary(round);
    return set_summary(round);
}

static void forget(struct firewall_netns *state, struct dps_sample *sample)
{
    dps_listing_retire(&state->listing, sample);
    dps_block_retire(&sample->blocks[DPS_FIREWALL_RULESETS], state->row);
    *state = (struct firewall_netns){ 0 };
}

static void note_trouble(const struct dps_netns *netns, const struct dps_sample *sample)
{
    struct firewall_netns *state = netns->state;
    if (netns->is_troubled && !state->has_had_trouble) {
        state->has_had_trouble = state->is_stale = true;
        state->rests_until_ns = 0;
    }
    DPS_EACH (flow, &sample->dropped) {
        if (flow->netns == netns->identity && flow->cause && !strcmp(flow->cause, "firewall"))
            dps_listing_note_flow(&state->listing, flow);
    }
}

static int firewall_read(void *unused, struct dps_sample *sample, struct dps_error *err)
{
    struct firewall_round round = { sample, dps_kernel_module_is_in("nf_tables"),
                                    dps_legacy_is_loaded() };
    int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int failure = 0;
    DPS_EACH (netns, &sample->namespaces) {
        bool is_gone = dps_netns_is_gone(netns);
        if (netns->has_changed && !is_gone)
            forget(netns->state, sample);
        if (netns->is_troubled)
            note_trouble(netns, sample);
        round.netns = netns;
        round.socket = (struct dps_nft_socket){ netns };
        /* A rule that drops makes its namespace troubled, so a quiet one needs no last reading. */
        bool is_due = netns->is_due && !(netns->is_quiet && (sample->is_last || is_gone));
        int rc = is_due && (!is_gone || netns->door) ? read_namespace(&round) : 0;
        dps_netlink_close(&round.socket.netlink);
        if (is_gone) {
            forget(netns->state, sample);
        } else if (rc) {
            failure = dps_fail(err, rc, "cannot read the rules of %s%s",
                               *netns->label ? "namespace " : "this namespace", netns->label);
        }
    }
    sample->cost_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    return failure;
}

static int firewall_open(void *unused, const struct dps_source_opts *opts,
                         struct dps_sample *sample, struct dps_error *err)
{
    struct dps_nft_socket socket = { &(struct dps_netns){ DPS_NETNS_OWN, "" } };
    int rc = dps_kernel_module_is_in("nf_tables")
                 ? dps_nftables_generation(&socket, &(uint32_t){ 0 })
                 : 0;
    dps_netlink_close(&socket.netlink);
    return rc == -EPERM ? dps_reject(err, rc, "cannot read the rules (needs CAP_NET_ADMIN)") : 0;
}

static void close_netns(void *state)
{
    dps_listing_free(&((struct firewall_netns *)state)->listing);
}

const struct dps_source_class dps_firewall_source = {
    .name = "firewall",
    .help = "chains and rules of nftables and iptables, with their counters",
    .for_diagnosis = true,
    DPS_TABLES(tables),
    .slow_period_ns = 100 * DPS_MS,
    .rest_factor = 499,
    .follows_trouble = true,
    .open = firewall_open,
    .read = firewall_read,
    .netns_state_size = sizeof(struct firewall_netns),
    .close_netns = close_netns,
};
