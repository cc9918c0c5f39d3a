#include "analysis/socket/socket_drops.h"

#include <math.h>

#include "analysis/cgroup/cgroups.h"
#include "analysis/route/answers.h"
#include "analysis/socket/endpoints.h"

/* Of a case.  The rest is reported in general words. */
#define MAX_FINDINGS 20

#define MAX_NAMED 3
#define MAX_LISTED 16

/* A namespace's counter and its sockets' are not read at the same instant, so under a steady loss
 * they differ by up to this share. */
#define SKEW 0.05

enum socket_fault {
    FULL_BUFFER,
    FULL_BACKLOG, /* Of the segments that came while the process had the socket locked. */
    NO_MEMORY,
    FILTERED,
    FULL_ACCEPT_QUEUE,
    FULL_SYN_QUEUE,
    NO_WAY_BACK,
    OTHER_AT_LISTENER,
};

/* The sockets that share their addresses and ports: mostly one, or an SO_REUSEPORT group. */
struct socket_group {
    const struct dps_socket_view *members; /* The one that dropped the most comes first. */
    size_t n;
    double drops;
    bool is_reported;
};

struct socket_inquiry {
    struct dps_loss_case *loss;
    const struct dps_socket_ledgers *ledgers;
    const char *protocol, *metric;
    bool is_of_listeners;
    dps_socket_views sockets;
    DPS_ARRAY(struct socket_group) groups;
    size_t n_findings;
};

static bool is_of_connections(const struct socket_inquiry *inquiry)
{
    return !inquiry->is_of_listeners && !strcmp(inquiry->protocol, "tcp");
}

static double drops_of(const struct dps_socket_view *socket)
{
    return socket->entry->total[DPS_AT_DROPS];
}

static double peak_of(const struct dps_socket_view *socket, size_t metric)
{
    return dps_ledger_known(socket->entry, socket->entry->peak, metric);
}

/* Where the limit is unknown, anything that waits is suspect. */
static bool was_full(const struct socket_inquiry *inquiry, const struct dps_socket_view *socket)
{
    double queue = peak_of(socket, DPS_AT_QUEUE), limit = peak_of(socket, DPS_AT_LIMIT);
    return isnan(limit) ? queue > 0 : queue > (inquiry->is_of_listeners ? limit : limit / 2);
}

static double sum_counter(const dps_ledger_list *counters, const char *netns, size_t metric)
{
    double total = 0;
    DPS_EACH (entry, counters)
        total += dps_ledger_is(*entry, "netns", netns) ? (*entry)->total[metric] : 0;
    return total;
}

static double counter_of(const struct socket_inquiry *inquiry, size_t metric)
{
    return sum_counter(inquiry->ledgers->counters, inquiry->loss->netns, metric);
}

/* No counter has just these.  They are taken to be all of the listeners' drops, if no queue was
 * full and as many sends found no route.  A host without IPv6 has such sends all the time, so there
 * the counts must be equal. */
double dps_listeners_count_unanswerable(const struct dps_socket_ledgers *ledgers, const char *netns)
{
    const dps_ledger_list *counters = ledgers->counters;
    double n_dropped = sum_counter(counters, netns, DPS_AT_LISTEN_DROPS);
    bool had_room = sum_counter(counters, netns, DPS_AT_OVERFLOWS) == 0 &&
                    sum_counter(counters, netns, DPS_AT_SYN_DROPS) == 0;
    bool fits = sum_counter(counters, netns, DPS_AT_UNROUTED_IPV4) >= n_dropped ||
                sum_counter(counters, netns, DPS_AT_UNROUTED_IPV6) == n_dropped;
    return had_room && fits && sum_counter(ledgers->listeners, netns, DPS_AT_DROPS) > 0 ? n_dropped
                                                                                        : 0;
}

static int compare_ends(const struct dps_socket_view *a, const struct dps_socket_view *b)
{
    return strcmp(a->port, b->port)
               ?: strcmp(a->address, b->address)
               ?: strcmp(a->peer, b->peer) ?: strcmp(a->peer_port, b->peer_port);
}

static int compare_members(const void *left, const void *right)
{
    const struct dps_socket_view *a = left, *b = right;
    return compare_ends(a, b)
               ?: DPS_COMPARE(drops_of(b), drops_of(a))
               ?: DPS_COMPARE(b->entry->peak[DPS_AT_QUEUE], a->entry->peak[DPS_AT_QUEUE])
               ?: DPS_COMPARE(b->entry->row->id, a->entry->row->id);
}

static int compare_groups(const void *left, const void *right)
{
    const struct socket_group *a = left, *b = right;
    return DPS_COMPARE(b->drops, a->drops) ?: compare_ends(a->members, b->members);
}

static void make_groups(struct socket_inquiry *inquiry)
{
    dps_array_sort(&inquiry->sockets, compare_members);
    struct socket_group *group = NULL;
    DPS_EACH (socket, &inquiry->sockets) {
        if (!group || compare_ends(group->members, socket)) {
            if (!dps_array_push(&inquiry->groups, (struct socket_group){ socket })) {
                inquiry->loss->analyzer->findings->failed = true;
                return;
            }
            group = &inquiry->groups.at[inquiry->groups.n - 1];
        }
        group->n++;
        group->drops += drops_of(socket);
    }
    dps_array_sort(&inquiry->groups, compare_groups);
}

/* The kernel prefers a connected socket, and then one that is bound to the very address.  But one
 * that has counted drops beats both, since a broadcast goes to all of them. */
static struct socket_group *find_receiver(const struct socket_inquiry *inquiry,
                                          const struct dps_lost_flow *flow)
{
    struct socket_group *best = NULL;
    int best_rank = 0;
    DPS_EACH (group, &inquiry->groups) {
        const struct dps_socket_view *socket = group->members;
        int rank = dps_socket_binds(socket, flow->destination, flow->destination_port);
        if (rank && *socket->peer) {
            bool is_known = *flow->source && *flow->source_port;
            bool is_other = (*flow->source && strcmp(socket->peer, flow->source) != 0) ||
                            (is_known && strcmp(socket->peer_port, flow->source_port) != 0);
            rank = is_other ? 0 : is_known ? 3 : group->drops > 0;
        }
        rank += rank && group->drops > 0 ? 4 : 0;
        if (rank > best_rank) {
            best = group;
            best_rank = rank;
        }
    }
    return best;
}

/* 'flow' may be NULL. */
static enum socket_fault fault_of(const struct socket_inquiry *inquiry,
                                  const struct socket_group *group,
                                  const struct dps_lost_flow *flow)
{
    bool is_full = was_full(inquiry, group->members);
    if (dps_case_is(inquiry->loss, "socket_filter"))
        return FILTERED;
    if (inquiry->is_of_listeners) {
        double n_overflows = counter_of(inquiry, DPS_AT_OVERFLOWS);
        double n_syn_drops = counter_of(inquiry, DPS_AT_SYN_DROPS);
        if (dps_listeners_count_unanswerable(inquiry->ledgers, inquiry->loss->netns) > 0)
            return NO_WAY_BACK;
        if (n_overflows > 0 && (is_full || n_overflows >= n_syn_drops))
            return FULL_ACCEPT_QUEUE;
        return n_syn_drops > 0 ? FULL_SYN_QUEUE : is_full ? FULL_ACCEPT_QUEUE : OTHER_AT_LISTENER;
    }
    if (flow)
        return !strcmp(flow->reason, "PROTO_MEM")        ? NO_MEMORY
               : !strcmp(flow->reason, "SOCKET_BACKLOG") ? FULL_BACKLOG
                                                         : FULL_BUFFER;
    return !is_full && counter_of(inquiry, DPS_AT_MEMORY_ERRORS) > 0 ? NO_MEMORY : FULL_BUFFER;
}

/* Says how the process took what waited, as far as that was measured.  Returns whether it was seen
 * to take nothing. */
static bool put_pace(const struct socket_inquiry *inquiry, const struct dps_socket_view *socket)
{
    const struct dps_ledger_entry *entry = socket->entry;
    const double *total = entry->total;
    struct dps_buf *out = &inquiry->loss->whose.words;
    const char *verb = inquiry->is_of_listeners ? "accepted" : "read";
    if (is_of_connections(inquiry) && entry->known & DPS_BIT(DPS_AT_READ_BYTES)) {
        bool has_read = total[DPS_AT_READ_BYTES] > 0;
        dps_buf_printf(out, ", which read %s",
                       has_read ? dps_human_bytes(total[DPS_AT_READ_BYTES]).text : "nothing");
        return !has_read;
    }
    bool has_stalled =
        total[DPS_AT_STALLED] > 0 &&
        total[DPS_AT_STALLED] >= total[DPS_AT_WAITING] * (total[DPS_AT_DRAINS] > 0 ? 0.5 : 0.25);
    if (has_stalled) {
        dps_buf_printf(out, ", which %s nothing", verb);
        if (total[DPS_AT_STALLED] < total[DPS_AT_WAITING] || total[DPS_AT_DRAINS] > 0)
            dps_buf_printf(out, " for %s", dps_human_ns(total[DPS_AT_STALLED]).text);
    } else if (total[DPS_AT_DRAINS] > 0 ||
               (drops_of(socket) > 0 && entry->peak[DPS_AT_QUEUE] == 0)) {
        dps_buf_printf(out, ", which %s too slowly", verb);
    }
    return has_stalled;
}

static void put_others(struct dps_facts *whose, const struct socket_group *group)
{
    size_t n_dropping = 1;
    while (n_dropping < group->n && drops_of(&group->members[n_dropping]) > 0)
        n_dropping++;
    dps_facts_number(whose, "sockets", (double)group->n);
    dps_facts_say(whose, "; ", "%zu sockets had the port", group->n);
    if (!(group->drops > 0))
        return;
    dps_buf_printf(&whose->words, ", and this one dropped %s",
                   dps_human_total(drops_of(group->members)).text);
    for (size_t i = 1; i < DPS_MIN(n_dropping, (size_t)MAX_NAMED); i++) {
        dps_buf_puts(&whose->words, ", that of ");
        dps_socket_put_process(&whose->words, &group->members[i]);
        dps_buf_printf(&whose->words, " %s", dps_human_total(drops_of(&group->members[i])).text);
    }
    dps_put_more(&whose->words, n_dropping, MAX_NAMED);
}

static void put_buffer(struct dps_facts *whose, const struct dps_socket_view *socket)
{
    double queue = peak_of(socket, DPS_AT_QUEUE), limit = peak_of(socket, DPS_AT_LIMIT);
    dps_facts_number(whose, "queued_bytes", queue);
    dps_facts_number(whose, "buffer_bytes", limit);
    if (isnan(limit))
        dps_facts_say(whose, "; ", "%s waited in its buffer", dps_human_bytes(queue).text);
    else if (queue > limit / 2)
        dps_facts_say(whose, "; ", "%s of %s queued", dps_human_bytes(queue).text,
                      dps_human_bytes(limit).text);
    else
        dps_facts_say(whose, "; ", "its buffer of %s held at most %s when it was looked at",
                      dps_human_bytes(limit).text, dps_human_bytes(queue).text);
}

static void advise_on_buffer(const struct socket_inquiry *inquiry,
                             const struct dps_socket_view *socket, bool has_stalled)
{
    struct dps_buf *advice = &inquiry->loss->advice;
    double limit = peak_of(socket, DPS_AT_LIMIT), most = peak_of(socket, DPS_AT_SETTING);
    if (has_stalled) {
        dps_buf_puts(advice, "Make the process read this socket: it is stopped, or waits for "
                             "something else. A larger buffer would only delay the drops.");
    } else if (is_of_connections(inquiry)) {
        dps_buf_puts(advice, "Make the process read sooner. Leave SO_RCVBUF unset, or set it "
                             "before connecting; the buffer then grows up to net.ipv4.tcp_rmem.");
    } else {
        const struct dps_ledger_entry *entry = socket->entry;
        if (entry->total[DPS_AT_DRAINS] == 0 && entry->peak[DPS_AT_QUEUE] > 0)
            dps_buf_puts(advice, "The process was not seen to read: it may be stopped. ");
        dps_buf_puts(advice, "Make the process read faster, or spread the load over more sockets "
                             "with SO_REUSEPORT. For bursts, raise its SO_RCVBUF");
        if (most > 0 && limit > 0)
            dps_buf_printf(advice,
                           limit >= 2 * most ? ", and first net.core.rmem_max, which is %.0f"
                                             : ": net.core.rmem_max allows up to %.0f",
                           most);
        dps_buf_putc(advice, '.');
    }
}

/* The dropped SYNs pass no tracepoint, so the clients that got in are the best that is known. */
static void put_waiting_clients(const struct socket_inquiry *inquiry, const char *port)
{
    struct dps_facts *whose = &inquiry->loss->whose;
    const char *clients[MAX_LISTED];
    size_t n = 0;
    bool has_more = false;
    DPS_EACH (entry, inquiry->ledgers->waiting_peers) {
        if (!((*entry)->peak[0] > 0))
            continue;
        struct dps_socket_view peer = dps_socket_view_of(*entry);
        bool is_new = !strcmp(peer.port, port) && !strcmp(peer.netns, inquiry->loss->netns);
        for (size_t i = 0; i < n; i++)
            is_new &= strcmp(clients[i], peer.peer) != 0;
        has_more |= is_new && (n >= MAX_NAMED || !*peer.peer);
        if (is_new && *peer.peer && n < MAX_LISTED)
            clients[n++] = peer.peer;
    }
    dps_facts_texts(whose, "waiting_clients", clients, n);
    for (size_t i = 0; i < DPS_MIN(n, (size_t)MAX_NAMED); i++)
        dps_facts_say(whose, i ? ", " : "; those that waited came from ", "%s", clients[i]);
    if (n && has_more)
        dps_buf_puts(&whose->words, " and others");
}

static void put_backlog(const struct socket_inquiry *inquiry, const struct dps_socket_view *socket)
{
    struct dps_facts *whose = &inquiry->loss->whose;
    double queue = socket->entry->peak[DPS_AT_QUEUE], limit = peak_of(socket, DPS_AT_LIMIT);
    dps_facts_number(whose, "queued_connections", queue);
    dps_facts_number(whose, "backlog_limit", limit);
    dps_facts_number(whose, "somaxconn", peak_of(socket, DPS_AT_SETTING));
    dps_facts_say(whose, "; ", "%s waited%s", dps_human_counted((uint64_t)queue, "connection").text,
                  queue <= limit ? " when it was looked at" : "");
    if (!isnan(limit))
        dps_buf_printf(&whose->words, ", with a backlog of %s%s", dps_human_total(limit).text,
                       limit == peak_of(socket, DPS_AT_SETTING) ? ", the cap of somaxconn" : "");
    put_waiting_clients(inquiry, socket->port);
}

static void advise_on_backlog(struct dps_buf *advice, const struct dps_socket_view *socket,
                              bool has_stalled)
{
    double limit = peak_of(socket, DPS_AT_LIMIT), most = peak_of(socket, DPS_AT_SETTING);
    dps_buf_puts(advice, has_stalled ? "Make the process accept: it is stopped, or waits for "
                                       "something else. "
                                     : "Make the process accept faster. ");
    if (limit >= most)
        dps_buf_printf(advice,
                       "For bursts, raise net.core.somaxconn, which is %.0f and caps the backlog, "
                       "and have the process call listen() again.",
                       most);
    else if (limit < most)
        dps_buf_printf(advice,
                       "For bursts, raise the backlog that it gives to listen(): "
                       "net.core.somaxconn allows up to %.0f.",
                       most);
    else
        dps_buf_puts(advice, "For bursts, raise its backlog and net.core.somaxconn.");
}

static const struct {
    const char *why, *advice;
} fault_words[] = {
    [FULL_BUFFER] = { ": the socket's receive buffer is full" },
    [FULL_BACKLOG] = { ": the socket's backlog filled while its process held it locked",
                       "Have the process read and write in smaller pieces, or raise the socket's "
                       "buffers, whose sum limits that backlog." },
    [NO_MEMORY] = { ": the sockets of the whole host have used up the protocol's memory" },
    [FILTERED] = { " by a BPF filter of their socket or its cgroup" },
    [FULL_ACCEPT_QUEUE] = { ": the listener's accept queue is full" },
    [FULL_SYN_QUEUE] = { ": the listener's SYN queue is full, and SYN cookies are off",
                         "Its clients do not finish their handshakes, as in a SYN flood or when "
                         "the answers are lost. Set net.ipv4.tcp_syncookies to 1, or raise the "
                         "backlog, which limits this queue too." },
    [NO_WAY_BACK] = { ": the listener has no route back to their senders",
                      "Add a default route in this namespace, or one to the clients." },
    [OTHER_AT_LISTENER] = { " by a listener whose accept queue had room",
                            "A listener also drops a SYN that it has no route or no memory to "
                            "answer, and with SYN cookies off those beyond three quarters of "
                            "net.ipv4.tcp_max_syn_backlog." },
};

static void report(struct socket_inquiry *inquiry, struct socket_group *group,
                   enum socket_fault fault)
{
    struct dps_loss_case *loss = inquiry->loss;
    const struct dps_socket_view *socket = group->members;
    dps_buf_puts(&loss->why, fault_words[fault].why);
    dps_buf_puts(&loss->advice, fault_words[fault].advice ?: "");
    dps_facts_say(&loss->whose, "", "the %s is of ",
                  inquiry->is_of_listeners ? "listener" : "socket");
    dps_socket_put_process(&loss->whose.words, socket);
    dps_socket_put_keys(&loss->whose, socket);
    dps_facts_text(&loss->whose, "address", socket->address);

    bool is_too_slow = fault == FULL_BUFFER || fault == FULL_ACCEPT_QUEUE;
    bool has_stalled = is_too_slow && put_pace(inquiry, socket);
    if (fault == NO_WAY_BACK)
        dps_route_put_main_table(loss,
                                 counter_of(inquiry, DPS_AT_UNROUTED_IPV4) > 0 ? "ipv4" : "ipv6");
    else if (inquiry->is_of_listeners)
        put_backlog(inquiry, socket);
    else if (fault != FILTERED)
        put_buffer(&loss->whose, socket);
    if (group->n > 1)
        put_others(&loss->whose, group);

    if (fault == FULL_BUFFER)
        advise_on_buffer(inquiry, socket, has_stalled);
    else if (fault == FULL_ACCEPT_QUEUE)
        advise_on_backlog(&loss->advice, socket, has_stalled);
    else if (fault == NO_MEMORY)
        dps_buf_printf(&loss->advice,
                       "Raise net.ipv4.%s_mem, or have the sockets with the longest queues read. "
                       "This socket's own buffer is not the limit.",
                       inquiry->protocol);

    /* A process that sleeps would take nothing even if its cgroup had CPU time to spare. */
    bool is_asleep =
        has_stalled && dps_ledger_known(socket->entry, socket->entry->total, DPS_AT_RUNNABLE) == 0;
    if (is_too_slow && !is_asleep)
        dps_cgroup_blame(loss, dps_ledger_label(socket->entry, "cgroup"),
                         socket->entry->rose.end_ns ? socket->entry->rose : loss->when);
    dps_case_report(loss,
                    (struct dps_loss_story){ .subject = fault == NO_WAY_BACK ? "no_route" : NULL,
                                             .metric = inquiry->metric,
                                             .protocol = inquiry->protocol,
                                             .destination = dps_socket_own_address(socket),
                                             .destination_port = socket->port });
    group->is_reported = true;
    inquiry->n_findings++;
}

/* What a listener has dropped.  The namespace's counter is the exact one, so the listener with the
 * most also gets the little that the others' counters do not account for.  If it is the only one
 * and has closed, that includes what it dropped after its last reading. */
static double count_of_listener(const struct socket_inquiry *inquiry,
                                const struct socket_group *group)
{
    double n_others = 0;
    DPS_EACH (other, &inquiry->groups)
        n_others += other != group ? other->drops : 0;
    double n_left = inquiry->loss->n_unclaimed - n_others;
    bool takes_rest = group == inquiry->groups.at && group->drops > 0 &&
                      (n_left - group->drops <= SKEW * inquiry->loss->n_unclaimed ||
                       (n_others == 0 && group->members->entry->has_ended));
    return takes_rest && n_left > 0 ? n_left : group->drops;
}

/* A flow has its exact count, and its senders. */
static void explain_flows(struct socket_inquiry *inquiry, struct socket_group **receivers)
{
    struct dps_loss_case *loss = inquiry->loss;
    for (size_t i = 0; i < loss->flows.n && inquiry->n_findings < MAX_FINDINGS; i++) {
        struct socket_group *group = receivers[i];
        if (!group || loss->flows.at[i].is_claimed)
            continue;
        enum socket_fault fault = fault_of(inquiry, group, &loss->flows.at[i]);
        double count = inquiry->is_of_listeners ? count_of_listener(inquiry, group) : group->drops;
        bool has_one_fault = !group->is_reported;
        for (size_t j = i; j < loss->flows.n; j++) {
            if (receivers[j] == group && fault_of(inquiry, group, &loss->flows.at[j]) == fault)
                dps_case_claim_flow(loss, &loss->flows.at[j]);
            else if (receivers[j] == group)
                has_one_fault = false;
        }
        if (has_one_fault)
            dps_case_claim_count(loss, count, group->members->entry->rose);
        report(inquiry, group, fault);
    }
}

/* A socket also counts what its filter drops, bad checksums, and TCP's duplicates.  So one that was
 * never seen full is believed only as far as the namespace's counter leaves room for it. */
static void explain_counts(struct socket_inquiry *inquiry, bool wants_full)
{
    struct dps_loss_case *loss = inquiry->loss;
    DPS_EACH (group, &inquiry->groups) {
        if (group->is_reported || !(group->drops > 0) || inquiry->n_findings >= MAX_FINDINGS ||
            !(loss->n_unclaimed > 0))
            continue;
        if (!inquiry->is_of_listeners &&
            (was_full(inquiry, group->members) != wants_full ||
             (!wants_full && group->drops > (1 + SKEW) * loss->n_unclaimed)))
            continue;
        double n_before = loss->n_unclaimed;
        dps_case_claim_count(
            loss, inquiry->is_of_listeners ? count_of_listener(inquiry, group) : group->drops,
            group->members->entry->rose);
        if (loss->n_unclaimed < n_before)
            report(inquiry, group, fault_of(inquiry, group, NULL));
    }
}

/* Without sock_diag no listener has a count, and those with waiting connections are the suspects.
 */
static void explain_suspects(struct socket_inquiry *inquiry)
{
    struct dps_loss_case *loss = inquiry->loss;
    struct socket_group *suspects[MAX_NAMED];
    size_t n = 0;
    DPS_EACH (group, &inquiry->groups) {
        if (group->is_reported || group->members->entry->known & DPS_BIT(DPS_AT_DROPS) ||
            !was_full(inquiry, group->members))
            continue;
        if (n++ < MAX_NAMED)
            suspects[n - 1] = group;
    }
    if (!n || !(loss->n_unclaimed > 0))
        return;
    dps_case_claim_count(loss, loss->n_unclaimed, loss->when);
    if (n == 1) {
        dps_buf_puts(&loss->evidence, "It is the only listener at which connections waited.");
        report(inquiry, suspects[0], fault_of(inquiry, suspects[0], NULL));
        return;
    }
    for (size_t i = 0; i < DPS_MIN(n, (size_t)MAX_NAMED); i++) {
        dps_facts_say(&loss->whose, ", ", "%sport %s of ",
                      i ? "" : "one or more of the listeners at which connections waited: ",
                      suspects[i]->members->port);
        dps_socket_put_process(&loss->whose.words, suspects[i]->members);
    }
    dps_put_more(&loss->whose.words, n, MAX_NAMED);
    dps_case_report(loss, (struct dps_loss_story){ .protocol = "tcp" });
}

static void inquire(struct socket_inquiry inquiry, const dps_ledger_list *entries)
{
    struct dps_loss_case *loss = inquiry.loss;
    dps_socket_views_add(&inquiry.sockets, loss->analyzer, entries, loss->netns);
    make_groups(&inquiry);

    struct socket_group **receivers = calloc(loss->flows.n + 1, sizeof(struct socket_group *));
    loss->analyzer->findings->failed |= !receivers;
    for (size_t i = 0; receivers && i < loss->flows.n; i++) {
        if (!strcmp(loss->flows.at[i].protocol, inquiry.protocol))
            receivers[i] = find_receiver(&inquiry, &loss->flows.at[i]);
    }
    if (receivers)
        explain_flows(&inquiry, receivers);
    if (!dps_case_is(loss, "socket_filter")) {
        explain_counts(&inquiry, true);
        if (inquiry.is_of_listeners)
            explain_suspects(&inquiry);
        else if (!is_of_connections(&inquiry))
            explain_counts(&inquiry, false);
    }
    free(receivers);
    dps_array_free(&inquiry.groups);
    dps_array_free(&inquiry.sockets);
}

void dps_socket_explain_drops(struct dps_loss_case *loss, const struct dps_socket_ledgers *ledgers)
{
    if (!loss->netns)
        return;
    if (dps_case_is(loss, "listen_queue"))
        inquire((struct socket_inquiry){ loss, ledgers, "tcp", "socket.listen_drops", true },
                ledgers->listeners);
    if (dps_case_is(loss, "receive_buffer") || dps_case_is(loss, "socket_filter")) {
        inquire((struct socket_inquiry){ loss, ledgers, "udp", "socket.udp_drops" }, ledgers->udp);
        inquire((struct socket_inquiry){ loss, ledgers, "tcp", "socket.tcp_drops" },
                ledgers->connections);
    }
}
