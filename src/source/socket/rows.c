#include "source/socket/rows.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "render/units.h"

/* Below this, Linux does not choose ports for senders unless it is set to. */
#define FIRST_EPHEMERAL_PORT 32768

#define SUM(table) ((table)-DPS_SOCKETS_BY_LISTENER)

struct socket_booking {
    struct dps_socket_tracker *tracker;
    const char *netns;
    struct dps_sample *sample;
    DPS_MAP(const struct dps_tracked_socket *) listeners; /* By port. */
};

struct socket_labels {
    char address[INET6_ADDRSTRLEN], port[8], peer[INET6_ADDRSTRLEN], peer_port[8], inode[12];
};

static void format_end(const struct dps_socket_end *end, char address[INET6_ADDRSTRLEN],
                       char port[8])
{
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(&end->address);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, &end->address.s6_addr32[is_v4 ? 3 : 0], address,
              INET6_ADDRSTRLEN);
    snprintf(port, 8, "%u", end->port);
}

/* As in ss, "*" is every address of both families. */
static struct socket_labels labels_of(const struct dps_socket_reading *now)
{
    struct socket_labels labels = { 0 };
    format_end(&now->local, labels.address, labels.port);
    if (IN6_IS_ADDR_UNSPECIFIED(&now->local.address) && !now->is_v6_only)
        snprintf(labels.address, sizeof labels.address, "*");
    if (now->peer.port)
        format_end(&now->peer, labels.peer, labels.peer_port);
    if (now->inode)
        snprintf(labels.inode, sizeof labels.inode, "%u", now->inode);
    return labels;
}

static struct dps_socket_account *join(const struct socket_booking *booking,
                                       struct dps_tracked_socket *socket,
                                       struct dps_account_key key, int64_t since_ns)
{
    key.labels[0] = booking->netns;
    key.born_ns = since_ns < socket->read_ns ? since_ns : 0;
    struct dps_socket_account *account =
        dps_account_join(&booking->tracker->accounts, booking->sample, &key);
    socket->is_left_out |= !account;
    return account;
}

/* A connection that waits to be accepted is the listener's.  When the owner changes, the socket
 * goes on in other rows, as labels hold for a row's life. */
static void follow_owner(const struct socket_booking *booking, struct dps_tracked_socket *socket)
{
    struct dps_socket_owner *owner = socket->owner ?: socket->booked_owner;
    if (socket->now.kind == DPS_SOCKET_CONNECTION) {
        const struct dps_tracked_socket **listener =
            dps_map_find(&booking->listeners, DPS_BYTES_OF(socket->now.local.port));
        socket->has_listener |= listener != NULL;
        if (!owner && listener && socket->now.is_unaccepted)
            owner = (*listener)->owner;
    }
    if (owner == socket->booked_owner)
        return;
    dps_socket_leave_rows(socket);
    dps_owner_unref(socket->booked_owner);
    socket->booked_owner = dps_owner_ref(owner);
    socket->cpu_ns = 0;
}

/* The kernel counts no reads of a UDP socket and no accepts, and a queue that stays full may have a
 * slow reader.  But a process that has not run has certainly taken nothing. */
static void book_queue(struct dps_tracked_socket *socket, struct dps_socket_account *row)
{
    const struct dps_socket_reading *now = &socket->now;
    int64_t cpu_ns = socket->owner ? dps_owner_cpu_ns(socket->owner, socket->read_ns) : 0;
    bool has_drained = now->queue < socket->booked_queue;
    uint64_t waiting_ns = now->queue ? (uint64_t)(socket->read_ns - socket->booked_ns) : 0;
    bool has_stalled = cpu_ns > 0 && cpu_ns == socket->cpu_ns && !has_drained;
    dps_account_add(row, DPS_SOCKET_DRAINS, has_drained);
    dps_account_add(row, DPS_SOCKET_WAITING, waiting_ns);
    if (socket->owner)
        dps_account_add(row, DPS_SOCKET_STALLED, has_stalled ? waiting_ns : 0);
    socket->cpu_ns = cpu_ns;

    int is_runnable = socket->owner && now->queue && dps_socket_is_in_trouble(socket)
                          ? dps_owner_is_runnable(socket->owner, socket->read_ns)
                          : -1;
    if (is_runnable >= 0)
        dps_account_add(row, DPS_SOCKET_RUNNABLE, (uint64_t)is_runnable);
}

/* The part of the time since 'from_ns' for which a window has been held closed. */
static uint64_t closed_ns(const struct dps_tracked_socket *socket, uint32_t closed_ms,
                          int64_t from_ns)
{
    return closed_ms < DPS_HELD_WINDOW_MS
               ? 0
               : (uint64_t)DPS_MIN(closed_ms * DPS_MS, socket->read_ns - from_ns);
}

static void book_windows(const struct dps_tracked_socket *socket, struct dps_socket_account *row)
{
    const struct dps_socket_reading *now = &socket->now;
    if (socket->knows_reads)
        dps_account_add(row, DPS_CONNECTION_READ, now->read_bytes - socket->booked.read_bytes);
    dps_account_set(row, DPS_CONNECTION_UNREAD, now->unread_bytes);
    dps_account_set(row, DPS_CONNECTION_UNSENT, now->unsent_bytes);
    dps_account_add(row, DPS_CONNECTION_OWN_CLOSED,
                    closed_ns(socket, now->own_closed_ms, socket->booked_ns));
    dps_account_add(row, DPS_CONNECTION_PEER_CLOSED,
                    closed_ns(socket, now->peer_closed_ms, socket->booked_ns));
    dps_account_set(row, DPS_CONNECTION_OWN_AGE, (uint64_t)(now->own_closed_ms * DPS_MS));
    dps_account_set(row, DPS_CONNECTION_PEER_AGE, (uint64_t)(now->peer_closed_ms * DPS_MS));
}

static struct dps_socket_counts counts_of(const struct dps_socket_reading *now)
{
    return (struct dps_socket_counts){ now->drops, now->retransmits, now->needless_retransmits,
                                       now->sent_segments, now->read_bytes };
}

/* A connection gets a row of its own only when there is trouble. */
static void book_socket(const struct socket_booking *booking, struct dps_tracked_socket *socket)
{
    const struct dps_socket_reading *now = &socket->now;
    bool is_urgent = socket->is_in_flow || dps_socket_is_in_trouble(socket);
    if (!socket->row && (is_urgent || now->kind != DPS_SOCKET_CONNECTION)) {
        struct socket_labels text = labels_of(now);
        struct dps_account_key key = {
            now->kind,
            { NULL, text.address, text.port, text.peer, text.peer_port, text.inode },
            socket->booked_owner,
            .is_urgent = is_urgent,
        };
        socket->row = join(booking, socket, key, socket->booked_ns);
    }
    struct dps_socket_account *row = socket->row;
    if (row) {
        dps_account_set(row, DPS_SOCKET_QUEUE, now->queue);
        if (now->has_drops)
            dps_account_add(row, DPS_SOCKET_DROPS, now->drops - socket->booked.drops);
        if (now->has_limit)
            dps_account_set(row, DPS_SOCKET_LIMIT, now->limit);
        if (booking->tracker->settings[now->kind])
            dps_account_set(row, DPS_SOCKET_SETTING, booking->tracker->settings[now->kind]);
        if (now->kind == DPS_SOCKET_CONNECTION)
            book_windows(socket, row);
        else
            book_queue(socket, row);
    }
    socket->has_received |= now->queue || now->drops;
    socket->booked = counts_of(now);
    socket->knows_reads = true;
    socket->booked_queue = now->queue;
    socket->booked_ns = socket->read_ns;
}

/* A peer is a client of one listener, or a server's address and port. */
static void join_sums(const struct socket_booking *booking, struct dps_tracked_socket *socket,
                      bool is_urgent)
{
    struct dps_socket_account **sums = socket->sums;
    struct socket_labels text = labels_of(&socket->now);
    bool is_inbound = socket->has_listener;
    const struct dps_account_key keys[] = {
        { DPS_SOCKETS_BY_LISTENER, { NULL, text.port } },
        { DPS_SOCKETS_BY_PEER,
          { NULL, is_inbound ? text.port : "", text.peer, is_inbound ? "" : text.peer_port } },
        { DPS_SOCKETS_BY_PROCESS },
    };
    for (size_t i = is_inbound ? 0 : 1; i < DPS_COUNT(keys); i++) {
        struct dps_account_key key = keys[i];
        key.owner = socket->booked_owner;
        key.is_urgent = is_urgent;
        sums[i] = sums[i] ?: join(booking, socket, key, socket->summed_ns);
    }
    socket->is_lumped = !sums[SUM(DPS_SOCKETS_BY_PEER)];
    if (socket->is_lumped) {
        struct dps_account_key others = { DPS_SOCKETS_BY_PEER,
                                          { NULL, "", "", "" },
                                          .is_urgent = true };
        sums[SUM(DPS_SOCKETS_BY_PEER)] = join(booking, socket, others, socket->summed_ns);
    }
}

static void sum_connection(const struct socket_booking *booking, struct dps_tracked_socket *socket)
{
    const struct dps_socket_reading *now = &socket->now;
    const struct dps_socket_counts *before = &socket->summed;
    bool is_urgent = now->retransmits != before->retransmits || now->is_unaccepted;
    if (is_urgent && socket->is_lumped)
        dps_account_leave(&socket->sums[SUM(DPS_SOCKETS_BY_PEER)]);
    if (!socket->sums[SUM(DPS_SOCKETS_BY_PEER)])
        join_sums(booking, socket, is_urgent);

    uint32_t closed_ms = DPS_MAX(now->own_closed_ms, now->peer_closed_ms);
    for (size_t i = 0; i < DPS_COUNT(socket->sums); i++) {
        struct dps_socket_account *sum = socket->sums[i];
        if (!sum)
            continue;
        dps_account_add(sum, DPS_TCP_RETRANSMITS, now->retransmits - before->retransmits);
        dps_account_add(sum, DPS_TCP_NEEDLESS,
                        now->needless_retransmits -
                            DPS_MIN(before->needless_retransmits, now->needless_retransmits));
        dps_account_add(sum, DPS_TCP_SENT, now->sent_segments - before->sent_segments);
        dps_account_add(sum, DPS_TCP_ZERO_WINDOW, closed_ns(socket, closed_ms, socket->summed_ns));
        dps_account_add(sum, DPS_TCP_CONNECTIONS, 1);
        dps_account_add(sum, DPS_TCP_UNACCEPTED, now->is_unaccepted);
        sum->rtt_sum_ns += now->rtt_us * UINT64_C(1000);
        sum->n_rtts += now->rtt_us != 0;
    }
    socket->summed = counts_of(now);
    socket->summed_ns = socket->read_ns;
}

/* A UDP socket does not say whether it is there to receive, but its port and its queue do. */
static bool was_serving(const struct dps_tracked_socket *socket)
{
    const struct dps_socket_reading *now = &socket->now;
    if (now->kind != DPS_SOCKET_UDP)
        return now->kind == DPS_SOCKET_LISTENER;
    return !now->peer.port && (socket->has_received || now->local.port < FIRST_EPHEMERAL_PORT);
}

static void tell_closed(const struct socket_booking *booking,
                        const struct dps_tracked_socket *socket)
{
    const struct dps_socket_owner *owner = socket->booked_owner;
    bool is_udp = socket->now.kind == DPS_SOCKET_UDP;
    struct dps_buf *events = &booking->sample->events, text = { 0 };
    bool has_exited = owner && dps_owner_has_exited(owner, &text);
    struct dps_human what =
        dps_human_printf("%s port %u", is_udp ? "UDP" : "TCP", socket->now.local.port);
    dps_buf_clear(&text);
    if (owner)
        dps_buf_printf(&text, "%s (pid %d) %s %s", owner->name, owner->pid,
                       has_exited ? "exited, which closed" : "closed", what.text);
    else
        dps_buf_printf(&text, "%s was closed", what.text);

    size_t start = dps_event_begin_change(events, "socket.closed", booking->sample->time_ns,
                                          booking->netns, "", dps_buf_str(&text));
    dps_event_text(events, "protocol", is_udp ? "udp" : "tcp");
    dps_event_uint(events, "port", socket->now.local.port);
    if (owner) {
        dps_event_text(events, "process", owner->name);
        dps_event_int(events, "pid", owner->pid);
        dps_event_uint(events, "exited", has_exited);
    }
    dps_event_end(events, start);
    dps_buf_free(&text);
}

static void book_totals(const struct socket_booking *booking)
{
    struct dps_socket_tracker *tracker = booking->tracker;
    const struct dps_socket_census *census = &tracker->census;
    uint64_t n_udp = census->udp[0] + census->udp[1], n_tcp = census->tcp[0] + census->tcp[1];
    if (!tracker->totals && (n_udp || n_tcp))
        tracker->totals =
            dps_account_join(&tracker->accounts, booking->sample,
                             &(struct dps_account_key){
                                 DPS_SOCKET_NAMESPACES, { booking->netns }, .is_urgent = true });
    if (!tracker->totals)
        return;
    dps_account_set(tracker->totals, DPS_SOCKETS_UDP, n_udp);
    dps_account_set(tracker->totals, DPS_SOCKETS_TCP, n_tcp);
    dps_account_set(tracker->totals, DPS_SOCKETS_LEFT_OUT, tracker->n_left_out);
}

void dps_socket_rows_book(const struct dps_netns *netns, struct dps_sample *sample,
                          unsigned *n_events)
{
    struct dps_socket_tracker *tracker = netns->state;
    struct socket_booking booking = { tracker, netns->label, sample };
    bool has_dump = tracker->dumped_ns == sample->time_ns;
    DPS_EACH (socket, &tracker->sockets) {
        if (socket->now.kind == DPS_SOCKET_LISTENER)
            (void)dps_map_add(&booking.listeners, DPS_BYTES_OF(socket->now.local.port), socket);
    }
    tracker->is_watched &= !has_dump;
    DPS_EACH (socket, &tracker->sockets) {
        enum dps_socket_kind kind = socket->now.kind;
        if (socket->is_gone && was_serving(socket) && tracker->known_ns[kind] && *n_events) {
            tell_closed(&booking, socket);
            --*n_events;
        }
        if (socket->read_ns != sample->time_ns)
            continue;
        tracker->is_watched |= dps_socket_is_in_trouble(socket);
        follow_owner(&booking, socket);
        book_socket(&booking, socket);
        if (kind == DPS_SOCKET_CONNECTION && tracker->has_sums)
            sum_connection(&booking, socket);
    }
    dps_map_free(&booking.listeners);
    if (has_dump)
        book_totals(&booking);
    dps_socket_tracker_sweep(tracker);
    dps_accounts_publish(&tracker->accounts, sample, tracker->has_sums);
    tracker->has_sums = false;
}
