#include "analysis/socket/zero_windows.h"

#include "analysis/losses/flows.h"
#include "analysis/netns/namespaces.h"
#include "analysis/route/addresses.h"
#include "analysis/socket/endpoints.h"

#define MAX_FINDINGS 3

/* A bulk transfer closes its window all the time, but for moments.  A hold counts from the first of
 * these, or from the second if it fills half of a short run. */
#define LONG_HOLD_NS 1e9
#define SHORT_HOLD_NS 0.5e9

enum {
    CLOSED_NS,
    AGE_NS,
    WAITING_BYTES,
    QUEUED_BYTES,
    BUFFER_BYTES,
};

/* The connections of one process that stand still, for itself or for one peer. */
struct window_hold {
    double closed_ns;
    struct dps_socket_view worst;
    size_t n_connections;
    bool is_own;
};

typedef DPS_MAP(struct window_hold) window_holds;

static bool is_held(const struct dps_analyzer *analyzer, const struct dps_ledger_entry *entry)
{
    double share = dps_analysis_share_of_run(analyzer, entry->total[CLOSED_NS]);
    return entry->peak[AGE_NS] >= (share >= 0.5 ? SHORT_HOLD_NS : LONG_HOLD_NS) &&
           entry->total[CLOSED_NS] > 0 && (share >= 0.1 || entry->total[CLOSED_NS] >= 3e9);
}

/* The other end of the connection among 'others', if it has been held too.  Each namespace has its
 * own loopback addresses. */
static const struct dps_socket_view *find_other_end(const struct dps_socket_view *socket,
                                                    const dps_socket_views *others)
{
    bool is_loopback = dps_address_is_loopback(socket->peer);
    DPS_EACH (other, others) {
        if (!strcmp(other->port, socket->peer_port) && !strcmp(other->peer_port, socket->port) &&
            !strcmp(other->address, socket->peer) && !strcmp(other->peer, socket->address) &&
            (!is_loopback || !strcmp(other->netns, socket->netns)))
            return other;
    }
    return NULL;
}

static void list_held(struct dps_analyzer *analyzer, const dps_ledger_list *entries,
                      dps_socket_views *held)
{
    DPS_EACH (entry, entries) {
        if (is_held(analyzer, *entry))
            analyzer->findings->failed |= !dps_array_push(held, dps_socket_view_of(*entry));
    }
}

static void add_hold(struct dps_analyzer *analyzer, window_holds *holds,
                     const struct dps_socket_view *socket, bool is_own)
{
    dps_buf_printf(&analyzer->key, "%s %s %s", socket->pid, is_own ? "" : socket->peer,
                   socket->netns);
    struct window_hold *hold = dps_map_add(holds, dps_name_key(dps_scratch_take(&analyzer->key)),
                                           (struct window_hold){ .is_own = is_own });
    analyzer->findings->failed |= !hold;
    if (!hold)
        return;
    hold->n_connections++;
    if (socket->entry->total[CLOSED_NS] > hold->closed_ns) {
        hold->closed_ns = socket->entry->total[CLOSED_NS];
        hold->worst = *socket;
    }
}

static void put_reader(struct dps_findings *out, const struct dps_socket_view *reader,
                       const struct dps_socket_view *writer)
{
    const double *peak = reader->entry->peak;
    struct dps_facts *whose = &out->whose;
    dps_facts_say(whose, "", "from %s", reader->peer);
    if (writer && *writer->pid) {
        dps_buf_puts(&whose->words, ", of ");
        dps_socket_put_process(&whose->words, writer);
        dps_facts_text(whose, "source_process", dps_ledger_label(writer->entry, "process"));
        dps_facts_digits(whose, "source_pid", writer->pid);
    }
    dps_buf_puts(&whose->words, "; the socket is of ");
    dps_socket_put_process(&whose->words, reader);
    dps_facts_say(whose, "; ", "%s unread, in a buffer of %s",
                  dps_human_bytes(peak[WAITING_BYTES]).text,
                  dps_human_bytes(peak[BUFFER_BYTES]).text);
    dps_facts_number(whose, "unread_bytes", peak[WAITING_BYTES]);
    dps_facts_number(whose, "queued_bytes", peak[QUEUED_BYTES]);
    dps_facts_number(whose, "buffer_bytes", peak[BUFFER_BYTES]);
}

static void put_writer(struct dps_findings *out, const struct dps_socket_view *writer)
{
    double n_unsent = writer->entry->peak[WAITING_BYTES];
    dps_facts_say(&out->whose, "", "from %s, of ", writer->address);
    dps_socket_put_process(&out->whose.words, writer);
    dps_facts_say(&out->whose, "; ", "%s waited to be sent", dps_human_bytes(n_unsent).text);
    dps_facts_number(&out->whose, "unsent_bytes", n_unsent);
}

static void find_hold(struct dps_analyzer *analyzer, const struct window_hold *hold,
                      const dps_socket_views *writers)
{
    struct dps_findings *out = analyzer->findings;
    const struct dps_socket_view *socket = &hold->worst;
    const char *address = hold->is_own ? socket->address : socket->peer;
    const char *port = hold->is_own ? socket->port : socket->peer_port;
    dps_flow_put_endpoint(&out->subject, address, port);
    dps_buf_puts(&out->title, "TCP to ");
    dps_flow_put_endpoint(&out->title, address, port);
    dps_buf_printf(&out->title, " stood still for %s: the %s holds a zero window",
                   dps_human_ns(socket->entry->peak[AGE_NS]).text,
                   hold->is_own ? "receiver" : "peer");
    dps_buf_printf(&out->evidence,
                   "The window was held closed for %s of the run. That loses no data.",
                   dps_human_share(dps_analysis_share_of_run(analyzer, hold->closed_ns)).text);
    if (hold->n_connections > 1)
        dps_buf_printf(&out->evidence, " This is the worst of %s such connections of the process.",
                       dps_human_exact(hold->n_connections).text);

    dps_netns_describe(analyzer, socket->netns, &out->where);
    dps_facts_text(&out->whose, "protocol", "tcp");
    dps_facts_text(&out->whose, "source", hold->is_own ? socket->peer : socket->address);
    dps_facts_text(&out->whose, "destination", address);
    dps_facts_digits(&out->whose, "port", port);
    dps_facts_number(&out->whose, "connections", (double)hold->n_connections);
    dps_socket_put_keys(&out->whose, socket);
    if (hold->is_own)
        put_reader(out, socket, find_other_end(socket, writers));
    else
        put_writer(out, socket);

    /* It ranks below every loss that has a place. */
    struct dps_finding finding = {
        "tcp_zero_window",
        DPS_LIMIT,
        .advice = hold->is_own ? "Make the process read this connection, or close it. A larger "
                                 "buffer would only delay the stall."
                               : "The program at the peer does not read: mend it there. To give up "
                                 "on such a peer, set TCP_USER_TIMEOUT.",
        .metrics = { hold->is_own ? "socket.tcp_own_zero_window_ns"
                                  : "socket.tcp_peer_zero_window_ns" },
        .netns = socket->netns,
        .score = 80 + 19 * dps_analysis_share_of_run(analyzer, hold->closed_ns),
    };
    dps_analysis_find(analyzer, socket->entry->rose, finding);
}

void dps_socket_find_zero_windows(struct dps_analyzer *analyzer, const dps_ledger_list *readers,
                                  const dps_ledger_list *writers)
{
    dps_socket_views own = { 0 }, peers = { 0 };
    window_holds holds = { 0 };
    list_held(analyzer, readers, &own);
    list_held(analyzer, writers, &peers);
    DPS_EACH (reader, &own)
        add_hold(analyzer, &holds, reader, true);
    DPS_EACH (writer, &peers) {
        if (!find_other_end(writer, &own))
            add_hold(analyzer, &holds, writer, false);
    }

    DPS_BEST(struct window_hold, MAX_FINDINGS) worst = { 0 };
    DPS_EACH (hold, &holds)
        dps_best_offer(&worst, hold);
    for (size_t i = 0; i < worst.n; i++)
        find_hold(analyzer, &worst.at[i], &peers);
    if (holds.n > worst.n) {
        dps_buf_printf(&analyzer->findings->evidence,
                       "Other processes or peers that held a TCP window at zero: %s.",
                       dps_human_exact(holds.n - worst.n).text);
        dps_findings_remark(analyzer->findings);
    }
    dps_map_free(&holds);
    dps_array_free(&own);
    dps_array_free(&peers);
}
