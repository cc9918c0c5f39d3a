#include "analysis/socket/tcp_peers.h"

#include <math.h>

#include "analysis/losses/flows.h"
#include "analysis/losses/follow_command.h"
#include "analysis/netns/namespaces.h"
#include "analysis/socket/endpoints.h"
#include "metric/causes.h"

#define MAX_FINDINGS 3
#define MAX_NAMED 3

/* A namespace needs this many retransmits in its bursts, or to a single peer. */
#define MIN_RETRANSMITS 100

/* One peer's share of segments that makes a finding, though a busy stream beside it is healthy. */
#define MIN_PEER_SHARE 0.02

/* A packet that is dropped before it is cut into segments can be this many. */
#define MAX_SEGMENTS_IN_PACKET 64

static const struct dps_burst_rule burst_rule = { .min_rate = 10, .min_share = 0.01 };

struct tcp_peers {
    struct dps_ledger ledger;
    DPS_MAP(struct dps_burst) namespaces; /* By label. */
};

/* The metrics of a peer. */
enum {
    RETRANSMITS,
    NEEDLESS,
    SENT,
    RTT,
};

enum {
    NAMESPACES,
    PEERS,
    DROPPED_FLOWS,
};

/* The count of sent segments leaves out those that were sent again. */
static void namespace_moved(void *context, void *state, const struct dps_move *move)
{
    struct tcp_peers *peers = context;
    struct dps_burst *burst =
        dps_map_add(&peers->namespaces, dps_name_key(dps_watched_label(state, "netns")),
                    (struct dps_burst){ 0 });
    peers->ledger.analyzer->watcher.failed |= !burst;
    if (burst)
        dps_burst_add(burst, &burst_rule, move, move->by[0], move->by[0] + move->by[1]);
}

static bool flow_joined(void *context, const struct dps_watch *watch, void *state)
{
    return !strcmp(dps_watched_label(state, "protocol"), "tcp") &&
           dps_cause_of_drop(dps_watched_label(state, "reason"),
                             dps_watched_label(state, "function")) &&
           dps_ledger_joined(context, watch, state);
}

static const struct dps_watch watches[] = {
    [NAMESPACES] = { { "drop.tcp_retransmits", "drop.tcp_sent_segments" },
                     sizeof(struct dps_watched),
                     .moved = namespace_moved,
                     .skips_rest = true },
    [PEERS] = DPS_LEDGER_WATCH("socket.peer_retransmits", "socket.peer_needless_retransmits",
                               "socket.peer_sent_segments", "socket.peer_rtt_ns"),
    [DROPPED_FLOWS] = { { "drop.flow_packets" },
                        sizeof(struct dps_ledger_row),
                        flow_joined,
                        dps_ledger_moved,
                        dps_ledger_left },
};

/* What one namespace sent again. */
struct retransmitter {
    double count; /* Without those that a drop on this host explains. */
    double n_explained, n_needless;
    const char *netns;
    struct dps_burst burst;
    bool has_bad_peer;
    DPS_BEST(
        struct ranked_peer {
            double count;
            struct dps_socket_view view;
        },
        MAX_NAMED)
    worst;
    size_t n_peers;
    double n_to_peers;
};

static const dps_ledger_list *entries_of(const struct dps_analyzer *analyzer, size_t watch)
{
    return dps_ledger_entries(analyzer, &dps_tcp_peers_analysis, &watches[watch]);
}

/* The packets in the findings of a namespace, or of all if that is NULL; 'cause' may be NULL too.
 */
static double count_reported(const struct dps_analyzer *analyzer, const char *netns,
                             const char *cause)
{
    double packets = 0;
    DPS_EACH (finding, &analyzer->findings->list) {
        if (finding->netns && (!netns || !strcmp(finding->netns, netns)) &&
            (!cause || !strcmp(finding->subject, cause)))
            packets += finding->packets;
    }
    return packets;
}

/* Whether the flow is between us and the peer, in either direction.  What it does not tell may be
 * anything. */
static bool is_with_peer(const struct dps_lost_flow *flow, const struct dps_socket_view *peer)
{
    const char *addresses[] = { flow->source, flow->destination };
    const char *ports[] = { flow->source_port, flow->destination_port };
    for (size_t far = 0; far < 2; far++) {
        const char *address = addresses[far], *port = ports[*peer->port ? !far : far];
        if ((!*address || !strcmp(address, peer->peer)) &&
            (!*port || !strcmp(port, *peer->port ? peer->port : peer->peer_port)))
            return true;
    }
    return false;
}

/* Whether the TCP packets that this host dropped, and has a finding for, can be 'count' segments:
 * of one peer, or of any if that is NULL.  A listener's drops are in no flow. */
static bool were_dropped_here(const struct dps_analyzer *analyzer, const dps_lost_flows *reported,
                              const struct dps_socket_view *peer, double count)
{
    if (!peer || !(peer->entry->peak[RTT] > 0) ||
        2 * peer->entry->total[RETRANSMITS] >= peer->entry->total[SENT])
        count -= count_reported(analyzer, NULL, "listen_queue");
    for (size_t i = 0; i < reported->n && count > 0; i++) {
        if (!peer || is_with_peer(&reported->at[i], peer))
            count -= reported->at[i].packets * MAX_SEGMENTS_IN_PACKET;
    }
    return count <= 0;
}

static void weigh_peers(const struct dps_analyzer *analyzer, const dps_lost_flows *reported,
                        struct retransmitter *sender)
{
    double n_seen = 0;
    DPS_EACH (entry, entries_of(analyzer, PEERS)) {
        double count = (*entry)->total[RETRANSMITS];
        if (!(count > 0) || !dps_ledger_is(*entry, "netns", sender->netns))
            continue;
        struct dps_socket_view peer = dps_socket_view_of(*entry);
        n_seen += count;
        if (were_dropped_here(analyzer, reported, &peer, count)) {
            sender->n_explained += count;
            continue;
        }
        double n_needless = DPS_MIN((*entry)->total[NEEDLESS], count);
        sender->n_needless += n_needless;
        sender->has_bad_peer |= count - n_needless >= MIN_RETRANSMITS &&
                                count - n_needless >= MIN_PEER_SHARE * (*entry)->total[SENT];
        if (*peer.peer) {
            sender->n_peers++;
            sender->n_to_peers += count;
            dps_best_offer(&sender->worst, &((struct ranked_peer){ count, peer }));
        }
    }

    /* The others were on connections that closed between two readings. */
    double n_all = sender->burst.active.sums[DPS_PART], n_unseen = DPS_MAX(n_all - n_seen, 0.0);
    if (were_dropped_here(analyzer, reported, NULL, n_unseen + sender->n_explained))
        sender->n_explained += n_unseen;
    sender->count = n_all - DPS_MIN(sender->n_explained, n_all);
}

static void put_peers(const struct retransmitter *sender, struct dps_facts *whose)
{
    dps_facts_text(whose, "protocol", "tcp");
    for (size_t i = 0; i < sender->worst.n; i++) {
        const struct dps_socket_view *peer = &sender->worst.at[i].view;
        const struct dps_ledger_entry *entry = peer->entry;
        double rtt_ns = dps_ledger_known(entry, entry->last, RTT);

        /* The sockets are read a moment before and after their namespace's counter. */
        double count = DPS_MIN(entry->total[RETRANSMITS], sender->count);
        dps_facts_say(whose, "; ", "%s to ", dps_human_total(count).text);
        dps_flow_put_endpoint(&whose->words, peer->peer, peer->peer_port);
        if (*peer->port)
            dps_buf_printf(&whose->words, ", a client of port %s", peer->port);
        dps_buf_puts(&whose->words, ", from ");
        dps_socket_put_process(&whose->words, peer);
        if (!isnan(rtt_ns))
            dps_buf_printf(&whose->words, ", RTT %s", dps_human_ns(rtt_ns).text);
        if (i)
            continue;
        dps_facts_text(whose, "destination", peer->peer);
        dps_facts_digits(whose, "port", *peer->port ? peer->port : peer->peer_port);
        dps_facts_number(whose, "rtt_ns", rtt_ns);
        dps_facts_number(whose, "retransmits", count);
        dps_socket_put_keys(whose, peer);
    }
    dps_put_more(&whose->words, sender->n_peers, MAX_NAMED);
}

static void follow_peers(const struct retransmitter *sender, struct dps_findings *out)
{
    struct dps_lost_flow flows[MAX_NAMED];
    for (size_t i = 0; i < sender->worst.n; i++) {
        const struct dps_socket_view *peer = &sender->worst.at[i].view;
        flows[i] = dps_flow_unknown();
        flows[i].protocol = "tcp";
        flows[i].destination = peer->peer;
        flows[i].source_port = peer->port;
        flows[i].destination_port = *peer->port ? "" : peer->peer_port;
    }
    dps_findings_follow(out, &(dps_lost_flows){ .at = flows, .n = sender->worst.n });
}

static void find_retransmits(struct dps_analyzer *analyzer, const struct retransmitter *sender)
{
    struct dps_findings *out = analyzer->findings;
    const struct dps_burst *burst = &sender->burst;
    double n_sent = burst->active.sums[DPS_WHOLE], share = dps_ratio(sender->count, n_sent);
    dps_buf_puts(&out->subject, sender->netns);
    dps_buf_printf(&out->title, "TCP sent %s segments again", dps_human_total(sender->count).text);
    dps_buf_printf(&out->evidence,
                   "They were %s of the %s segments sent meanwhile, and up to %s in a second.",
                   dps_human_share(share).text, dps_human_total(n_sent).text,
                   dps_human_count(burst->peak_rate).text);
    if (sender->n_peers && sender->count - sender->n_to_peers >= 0.1 * sender->count)
        dps_buf_printf(&out->evidence, " The connections of %s were not seen.",
                       dps_human_total(sender->count - sender->n_to_peers).text);
    if (sender->n_explained > 0)
        dps_buf_printf(&out->evidence, " Left out are %s that drops on this host explain.",
                       dps_human_total(sender->n_explained).text);
    if (*sender->netns || dps_netns_count(analyzer))
        dps_netns_describe(analyzer, sender->netns, &out->where);
    put_peers(sender, &out->whose);
    follow_peers(sender, out);

    bool is_needless = 2 * sender->n_needless > sender->count;
    if (is_needless)
        dps_buf_printf(&out->evidence, " The peers had %s of them already.",
                       dps_human_total(sender->n_needless).text);
    struct dps_finding finding = {
        "tcp_retransmits",
        is_needless ? DPS_HINT : DPS_LOSS,
        .advice = is_needless ? "Packets or their ACKs are late or out of order, rather than lost. "
                                "Keep each flow on one path, one queue and one CPU."
                              : "Packets or their ACKs are lost or reordered on the way. Diagnose "
                                "the peer, and the hosts in between.",
        .metrics = { "drop.tcp_retransmits", "drop.tcp_sent_segments", "drop.tcp_timeouts",
                     sender->n_peers ? "socket.peer_retransmits" : NULL },
        .netns = sender->netns,
        .score = is_needless ? 41 : 48 + 30 * share,
    };
    dps_analysis_find(analyzer, burst->bursts.end_ns ? burst->bursts : burst->active, finding);
}

void dps_tcp_find_retransmits(struct dps_analyzer *analyzer)
{
    const struct tcp_peers *peers = dps_analysis_state(analyzer, &dps_tcp_peers_analysis);
    dps_lost_flows reported = { 0 };
    DPS_EACH (flow, entries_of(analyzer, DROPPED_FLOWS)) {
        if (count_reported(analyzer, dps_ledger_label(*flow, "netns"), NULL) > 0)
            analyzer->findings->failed |= !dps_array_push(&reported, dps_lost_flow_of(*flow));
    }
    dps_flows_group(&reported, DPS_BY_SERVICE | DPS_BY_SOURCE | DPS_BY_SOURCE_PORT);

    DPS_BEST(struct retransmitter, MAX_FINDINGS) worst = { 0 };
    double n_explained = 0;
    DPS_EACH (burst, &peers->namespaces) {
        struct retransmitter sender = { .netns = dps_name_of(&peers->namespaces, burst),
                                        .burst = dps_burst_closed(*burst, &burst_rule) };
        if (sender.burst.active.sums[DPS_PART] < MIN_RETRANSMITS)
            continue;
        weigh_peers(analyzer, &reported, &sender);
        n_explained += sender.n_explained;
        if (sender.count >= MIN_RETRANSMITS &&
            (sender.has_bad_peer ||
             sender.burst.bursts.sums[DPS_PART] - sender.n_explained >= MIN_RETRANSMITS))
            dps_best_offer(&worst, &sender);
    }
    dps_array_free(&reported);
    for (size_t i = 0; i < worst.n; i++)
        find_retransmits(analyzer, &worst.at[i]);
    if (n_explained >= MIN_RETRANSMITS) {
        dps_buf_printf(&analyzer->findings->evidence,
                       "TCP sent %s segments again, which the drops on this host can explain.",
                       dps_human_total(n_explained).text);
        dps_findings_remark(analyzer->findings);
    }
}

static void free_state(void *state)
{
    dps_map_free(&((struct tcp_peers *)state)->namespaces);
    dps_ledger_free(state);
}

const struct dps_analysis_class dps_tcp_peers_analysis = { .state_size = sizeof(struct tcp_peers),
                                                           DPS_WATCHES(watches),
                                                           .free = free_state };
