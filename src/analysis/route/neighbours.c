/* Explains the packets that were lost for lack of a neighbour's link address, and finds the
 * neighbours that packets still wait for. */
#include <arpa/inet.h>
#include <linux/neighbour.h>
#include <stdio.h>

#include "analysis/ledger.h"
#include "analysis/losses/follow_command.h"
#include "analysis/netns/namespaces.h"
#include "analysis/route/addresses.h"
#include "analysis/route/faults.h"
#include "analysis/route/solicitations.h"

/* A healthy neighbour answers well within this time, also on a wireless link. */
#define PATIENCE_NS 250e6
#define MAX_FINDINGS 8 /* Of those without a count. */
#define SCORE 99       /* Above limits, and below the losses that have a count and a place. */

/* The words by which the findings with a count are recognised. */
#define TABLE_IS_FULL "neighbour table is full"
#define SEVERAL_SILENT "do not answer"

enum {
    NEIGHBOURS,
    TABLES
};
enum {
    STATE,
    WAITING_NS,
    CARRIER
};
enum {
    OVERFLOWS,
    ENTRIES,
    LIMIT
};

static const struct dps_watch watches[] = {
    [NEIGHBOURS] = DPS_LEDGER_WATCH("route.neighbour_state", "route.neighbour_waiting_ns",
                                    "route.neighbour_carrier"),
    [TABLES] = DPS_LEDGER_WATCH("route.neighbour_overflows", "route.neighbour_entries",
                                "route.neighbour_limit"),
};

static const dps_ledger_list *entries_of(const struct dps_analyzer *analyzer, size_t watch)
{
    return dps_ledger_entries(analyzer, &dps_neighbours_analysis, &watches[watch]);
}

static const char *protocol_of(const char *address)
{
    return strchr(address, ':') ? "neighbour discovery" : "ARP";
}

/* The latest row of the neighbour, or NULL. */
static const struct dps_ledger_entry *find_neighbour(const struct dps_loss_case *loss,
                                                     const char *interface, const char *address)
{
    const struct dps_ledger_entry *found = NULL;
    DPS_EACH (entry, entries_of(loss->analyzer, NEIGHBOURS)) {
        if (dps_ledger_is(*entry, "address", address) &&
            dps_ledger_is(*entry, "interface", interface) &&
            dps_ledger_is(*entry, "netns", loss->netns))
            found = *entry;
    }
    return found;
}

/* Says who has the address, which tells a host that is not there from one that is not reached. */
static void advise(const struct dps_analyzer *analyzer, const char *address, const char *interface,
                   struct dps_buf *advice)
{
    struct dps_address_home home;
    if (address && dps_address_find(analyzer, address, NULL, &home)) {
        dps_buf_printf(advice, "%s is the address of ", address);
        dps_address_put_home(advice, home);
        dps_buf_printf(advice,
                       ". Make sure that this link is up, is on the segment of %s, has a route "
                       "back, and that nothing filters %s.",
                       interface, protocol_of(address));
    } else {
        dps_buf_printf(advice,
                       "Bring up the host that should have %s on the segment of %s, or correct "
                       "the route or the address that leads there.",
                       address ?: "each address", interface);
    }
}

/* Ends the title with the reason for the silence, where one was seen, and advises. 'entry' and
 * 'question.address' may be NULL. */
static void tell_reason(const struct dps_analyzer *analyzer, struct dps_solicitation question,
                        const struct dps_ledger_entry *entry, struct dps_buf *title,
                        struct dps_facts *where, struct dps_buf *advice)
{
    struct dps_solicitation_drop drop;
    if (entry && dps_ledger_known(entry, entry->peak, CARRIER) == 0) {
        dps_buf_puts(title, ", which has no carrier");
        dps_buf_printf(advice, "Bring up the other end of %s, or mend its cable.",
                       question.interface);
    } else if (question.address && dps_solicitation_find_drop(analyzer, question, &drop)) {
        dps_buf_printf(title, ", and %s dropped %s on ",
                       drop.is_answer ? "its answers are" : "the requests are", drop.cause->words);
        dps_address_put_home(title, drop.place);
        dps_facts_text(where, "blocked_by", drop.cause->key);
        dps_facts_text(where, "blocked_netns", dps_netns_name(analyzer, drop.place.netns));
        dps_facts_text(where, "blocked_interface", drop.place.interface);
        dps_buf_printf(advice, "Let %s pass there.",
                       strchr(question.address, ':') ? "ICMPv6 of the types 135 and 136" : "ARP");
    } else {
        advise(analyzer, question.address, question.interface, advice);
    }
}

static bool is_refused(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return !strcmp(flow->reason, "NEIGH_CREATEFAIL");
}

static const char *identify_table(const struct dps_loss_case *loss,
                                  const struct dps_lost_flow *flow,
                                  const dps_route_answers *answers, struct dps_buf *key)
{
    dps_buf_puts(key, dps_flow_is_ipv6(flow) ? "ipv6" : "ipv4");
    return NULL;
}

static void tell_table(const struct dps_ledger_entry *table, struct dps_facts *where,
                       struct dps_buf *evidence, struct dps_buf *advice)
{
    dps_facts_number(where, "limit", table->last[LIMIT]);
    dps_buf_printf(evidence,
                   "All namespaces share the table. It had up to %s entries, permanent ones "
                   "included, and refused a new one %s.",
                   dps_human_total(table->peak[ENTRIES]).text,
                   dps_human_counted((uint64_t)table->total[OVERFLOWS], "time").text);
    dps_buf_printf(advice,
                   "Raise net.%s.neigh.default.gc_thresh3 and gc_thresh2 in the host's first "
                   "namespace.",
                   dps_ledger_label(table, "family"));
}

static struct dps_loss_story tell_refused(struct dps_loss_case *loss,
                                          const struct dps_route_fault *fault)
{
    const char *family = dps_flow_is_ipv6(fault->flow) ? "ipv6" : "ipv4";
    DPS_EACH (entry, entries_of(loss->analyzer, TABLES)) {
        const struct dps_ledger_entry *table = *entry;
        if (!dps_ledger_is(table, "family", family) || table->total[OVERFLOWS] <= 0)
            continue;
        dps_buf_printf(&loss->why, ": the " TABLE_IS_FULL ", at its limit of %s",
                       dps_human_total(table->last[LIMIT]).text);
        tell_table(table, &loss->where, &loss->evidence, &loss->advice);
        return (struct dps_loss_story){ .metric = watches[TABLES].metrics[OVERFLOWS] };
    }
    dps_buf_puts(&loss->why, ": no entry could be made for their next hop");
    dps_buf_printf(&loss->advice,
                   "Memory is short, or the neighbour table has reached "
                   "net.%s.neigh.default.gc_thresh3.",
                   family);
    return (struct dps_loss_story){ 0 };
}

static bool is_unanswered(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    /* The other reasons are for an entry that was deleted, as when its link went down. */
    return dps_case_is(loss, "neighbour") &&
           dps_slice_index(dps_slice_of(flow->reason),
                           "NEIGH_FAILED NEIGH_QUEUEFULL NOT_SPECIFIED") >= 0;
}

/* The only neighbour of the flow's family that was seen to fail on its link; or an empty text. */
static const char *sole_suspect(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    const char *suspect = "";
    DPS_EACH (entry, entries_of(loss->analyzer, NEIGHBOURS)) {
        if (!dps_ledger_is(*entry, "interface", flow->interface) ||
            !dps_ledger_is(*entry, "netns", loss->netns))
            continue;
        const char *address = dps_ledger_label(*entry, "address");
        if (!strchr(address, ':') == dps_flow_is_ipv6(flow))
            continue;
        if (*suspect && strcmp(suspect, address) != 0)
            return "";
        suspect = address;
    }
    return suspect;
}

/* The lookup may have taken another of several next hops, or missed a rule, so its answer gives way
 * to a neighbour that was seen to fail. */
static const char *identify_next_hop(const struct dps_loss_case *loss,
                                     const struct dps_lost_flow *flow,
                                     const dps_route_answers *answers, struct dps_buf *key)
{
    dps_buf_printf(key, "%d %s", dps_flow_is_ipv6(flow), flow->interface);
    const struct dps_route_answer *answer = dps_route_answer_for(answers, flow, "routed");
    const char *hop = *answer->gateway ? answer->gateway : flow->destination;
    if (find_neighbour(loss, flow->interface, hop))
        return hop;
    const char *suspect = sole_suspect(loss, flow);
    bool is_on_link = *answer->verdict && !*answer->gateway;
    return *suspect && !is_on_link ? suspect : *answer->verdict ? hop : "";
}

static struct dps_loss_story tell_unanswered(struct dps_loss_case *loss,
                                             const struct dps_route_fault *fault)
{
    const struct dps_lost_flow *flow = fault->flow;
    const struct dps_route_answer *answer = dps_route_answer_for(fault->answers, flow, "routed");
    const char *address = dps_fault_address(fault);
    bool is_gateway = address && *flow->destination && strcmp(address, flow->destination) != 0;
    dps_fault_name_addresses(&loss->whose, fault);
    dps_facts_text(&loss->where, "neighbour", address);
    dps_buf_puts(&loss->why, is_gateway ? ": their gateway " : ": ");
    dps_fault_put_addresses(&loss->why, fault, "their next hop");
    dps_buf_printf(&loss->why, " %s %s on %s",
                   address || !fault->n_addresses ? "does not answer" : SEVERAL_SILENT,
                   dps_flow_is_ipv6(flow) ? "neighbour discovery" : "ARP", flow->interface);

    dps_buf_puts(&loss->evidence, "Packets wait for the answer, and are dropped when the kernel "
                                  "gives up or when too many wait.");
    if (is_gateway && !strcmp(answer->gateway, address)) {
        dps_facts_text(&loss->where, "route", answer->route);
        dps_buf_printf(&loss->evidence, " Their route is %s.", answer->route);
    }
    const struct dps_ledger_entry *entry =
        address ? find_neighbour(loss, flow->interface, address) : NULL;
    if (entry && entry->last[STATE] == NUD_INCOMPLETE)
        dps_buf_puts(&loss->evidence, " More were still waiting at the end, and are not counted.");
    else if (entry && entry->last[STATE] == 0)
        dps_buf_puts(&loss->evidence, " It has since answered, or its entry has been removed.");
    tell_reason(loss->analyzer, (struct dps_solicitation){ loss->netns, flow->interface, address },
                entry, &loss->why, &loss->where, &loss->advice);
    return (struct dps_loss_story){ flow->interface };
}

static const struct dps_fault_kind kinds[] = {
    { is_refused, identify_table, tell_refused },
    { is_unanswered, identify_next_hop, tell_unanswered },
};

static void explain(struct dps_loss_case *loss, void *state)
{
    dps_faults_explain(loss, kinds, DPS_COUNT(kinds));
}

/* A neighbour that only failed to confirm an old entry is left out: each peer that leaves does. */
static bool is_waited_for(const struct dps_ledger_entry *entry)
{
    return entry->last[STATE] != 0 && entry->peak[WAITING_NS] >= PATIENCE_NS;
}

/* Whether a finding with a count has the neighbour, by name or among several of its link. */
static bool is_counted(const struct dps_analyzer *analyzer, const struct dps_ledger_entry *entry)
{
    DPS_EACH (finding, &analyzer->findings->list) {
        if (!finding->packets || strcmp(finding->subject, "neighbour") != 0 || !finding->netns ||
            !finding->interface || !dps_ledger_is(entry, "netns", finding->netns) ||
            !dps_ledger_is(entry, "interface", finding->interface))
            continue;
        const char *address = dps_ledger_label(entry, "address");
        if (dps_slice_index(dps_slice_of(address), finding->title) >= 0 ||
            strstr(finding->title, SEVERAL_SILENT))
            return true;
    }
    return false;
}

/* The waiting packets are unknown, and need not be for the neighbour itself.  So the command also
 * follows the questions to it, which IPv6 sends to a group that has the end of its address. */
static void follow_neighbours(struct dps_findings *out, const struct dps_route_fault *fault)
{
    struct dps_lost_flow flows[2 * DPS_FAULT_ADDRESSES];
    char groups[DPS_FAULT_ADDRESSES][INET6_ADDRSTRLEN];
    size_t n = 0;
    for (size_t i = 0; i < DPS_MIN(fault->n_addresses, (size_t)DPS_FAULT_ADDRESSES); i++) {
        struct dps_lost_flow flow = dps_flow_unknown();
        flow.destination = fault->addresses[i];
        uint8_t bytes[16];
        bool is_ipv6 = inet_pton(AF_INET6, flow.destination, bytes) == 1;
        if (!is_ipv6 && inet_pton(AF_INET, flow.destination, bytes) != 1)
            continue;
        flows[n++] = flow;
        if (is_ipv6) {
            snprintf(groups[i], sizeof groups[i], "ff02::1:ff%02x:%02x%02x", bytes[13], bytes[14],
                     bytes[15]);
            flow.destination = groups[i];
        } else {
            flow.protocol = "arp";
        }
        flows[n++] = flow;
    }
    dps_findings_follow(out, &(dps_lost_flows){ .at = flows, .n = n });
}

/* 'entry' is the first of the fault's neighbours. */
static void find_waiting(struct dps_analyzer *analyzer, const struct dps_ledger_entry *entry,
                         const struct dps_route_fault *fault)
{
    struct dps_findings *out = analyzer->findings;
    const char *netns = dps_ledger_label(entry, "netns"), *address = dps_fault_address(fault);
    const char *interface = dps_ledger_label(entry, "interface");
    dps_buf_puts(&out->subject, fault->addresses[0]);
    dps_buf_puts(&out->title, "Packets wait in vain: ");
    dps_fault_put_addresses(&out->title, fault, "");
    dps_buf_printf(&out->title, " %s %s on %s", address ? "does not answer" : SEVERAL_SILENT,
                   protocol_of(fault->addresses[0]), interface);
    dps_buf_printf(&out->evidence, "Packets had waited %s for %s. %s",
                   dps_human_ns(entry->peak[WAITING_NS]).text, fault->addresses[0],
                   entry->last[STATE] == NUD_INCOMPLETE
                       ? "They are dropped when the kernel gives up, by default after 3 s, so they "
                         "have not been counted."
                       : "The kernel then gave up and dropped them.");
    dps_netns_describe_link(analyzer, netns, interface, &out->where);
    dps_facts_text(&out->where, "neighbour", address);
    dps_fault_name_addresses(&out->whose, fault);
    follow_neighbours(out, fault);

    struct dps_buf advice = { 0 };
    tell_reason(analyzer, (struct dps_solicitation){ netns, interface, address }, entry,
                &out->title, &out->where, &advice);
    struct dps_interval_sums when = { entry->first_ns - (int64_t)entry->peak[WAITING_NS],
                                      entry->last_ns };
    dps_analysis_find(
        analyzer, when,
        (struct dps_finding){ "neighbour_unanswered", DPS_LOSS, .advice = dps_buf_str(&advice),
                              .metrics = { watches[NEIGHBOURS].metrics[WAITING_NS] },
                              .netns = netns, .interface = interface, .score = SCORE });
    dps_buf_free(&advice);
}

/* Makes a finding for each link, as a scan leaves hundreds of neighbours unanswered. */
static void judge_links(struct dps_analyzer *analyzer)
{
    DPS_MAP(struct silent_link {
        const struct dps_ledger_entry *first;
        struct dps_route_fault fault;
    })
    links = { 0 };
    struct dps_buf key = { 0 };
    DPS_EACH (entry, entries_of(analyzer, NEIGHBOURS)) {
        if (!is_waited_for(*entry) || is_counted(analyzer, *entry))
            continue;
        const char *address = dps_ledger_label(*entry, "address");
        dps_buf_clear(&key);
        dps_buf_printf(&key, "%s %s %s", protocol_of(address),
                       dps_ledger_label(*entry, "interface"), dps_ledger_label(*entry, "netns"));
        struct silent_link *link =
            dps_map_add(&links, dps_buf_slice(&key), (struct silent_link){ *entry });
        analyzer->findings->failed |= !link || key.failed;
        if (link && link->fault.n_addresses++ < DPS_FAULT_ADDRESSES)
            link->fault.addresses[link->fault.n_addresses - 1] = address;
    }
    for (size_t i = 0; i < links.n && i < MAX_FINDINGS; i++)
        find_waiting(analyzer, links.at[i].first, &links.at[i].fault);
    if (links.n > MAX_FINDINGS) {
        dps_buf_printf(&analyzer->findings->evidence,
                       "On %s, packets wait for neighbours that do not answer.",
                       dps_human_counted(links.n - MAX_FINDINGS, "more link").text);
        dps_findings_remark(analyzer->findings);
    }
    dps_buf_free(&key);
    dps_map_free(&links);
}

/* A full table also keeps the host from answering ARP, which is no drop. */
static void judge_table(struct dps_analyzer *analyzer, const struct dps_ledger_entry *table)
{
    struct dps_findings *out = analyzer->findings;
    const char *family = dps_ledger_label(table, "family");
    DPS_EACH (finding, &out->list) {
        if (finding->packets && strstr(finding->title, TABLE_IS_FULL) &&
            strstr(finding->advice, family))
            return;
    }
    struct dps_buf advice = { 0 };
    dps_buf_puts(&out->subject, family);
    dps_buf_printf(&out->title, "The IPv%s " TABLE_IS_FULL ", at its limit of %s",
                   family + DPS_MIN(strlen(family), strlen("ipv")),
                   dps_human_total(table->last[LIMIT]).text);
    tell_table(table, &out->where, &out->evidence, &advice);
    dps_analysis_find(
        analyzer, table->rose,
        (struct dps_finding){ "neighbour_table_full", DPS_LIMIT, .advice = dps_buf_str(&advice),
                              .metrics = { watches[TABLES].metrics[OVERFLOWS] }, .score = SCORE });
    dps_buf_free(&advice);
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    judge_links(analyzer);
    DPS_EACH (table, entries_of(analyzer, TABLES)) {
        if ((*table)->total[OVERFLOWS] > 0)
            judge_table(analyzer, *table);
    }
}

const struct dps_analysis_class dps_neighbours_analysis =
    DPS_LEDGER_CLASS(watches, .judge = judge, .explain = explain);
