#include "source/socket/tracker.h"

/* The id is the first member of a tracked socket. */
static int compare_ids(const void *a, const void *b)
{
    return DPS_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct dps_tracked_socket first_sight(const struct dps_socket_tracker *tracker,
                                             const struct dps_socket_reading *reading,
                                             int64_t now_ns)
{
    int64_t known_ns = tracker->known_ns[reading->kind];
    struct dps_tracked_socket socket = { .seen_ns = now_ns };
    if (!known_ns) {
        socket.lacks_drops = !reading->has_drops;
        socket.booked.drops = reading->drops;
        socket.booked.retransmits = reading->retransmits;
        socket.booked.needless_retransmits = reading->needless_retransmits;
    }
    if (!known_ns || tracker->is_only_clean[reading->kind]) {
        socket.booked.sent_segments = reading->sent_segments;
        socket.booked.read_bytes = reading->read_bytes;
    }
    socket.knows_reads = known_ns && !tracker->is_only_clean[reading->kind];
    socket.summed = socket.booked;
    socket.booked_queue = reading->queue;
    socket.booked_ns = socket.summed_ns = known_ns ?: now_ns;
    return socket;
}

static bool is_same_end(const struct dps_socket_end *a, const struct dps_socket_end *b)
{
    return a->port == b->port && IN6_ARE_ADDR_EQUAL(&a->address, &b->address);
}

/* A socket can be connected anew.  It then needs other labels, and TCP's counters start again. */
static void follow_reuse(struct dps_tracked_socket *socket,
                         const struct dps_socket_reading *reading)
{
    const struct dps_socket_reading *before = &socket->now;
    bool has_moved = !is_same_end(&before->local, &reading->local) ||
                     !is_same_end(&before->peer, &reading->peer);
    if (has_moved)
        dps_socket_leave_rows(socket);
    if (has_moved || reading->retransmits < before->retransmits ||
        (int32_t)(reading->sent_segments - before->sent_segments) < 0)
        socket->summed = (struct dps_socket_counts){ 0 };
    socket->booked.read_bytes = DPS_MIN(socket->booked.read_bytes, reading->read_bytes);
}

/* A listener may tell its drops only at a later reading than its first.  If it is full by then, a
 * count from there on would pass for all that it has dropped, so it gets none. */
void dps_socket_update(struct dps_tracked_socket *socket, const struct dps_socket_reading *reading)
{
    socket->now = *reading;
    if (socket->lacks_drops && reading->has_drops &&
        (socket->booked_ns == socket->read_ns || reading->queue <= reading->limit)) {
        socket->lacks_drops = false;
        socket->booked.drops = reading->drops;
    }
    socket->now.has_drops &= !socket->lacks_drops;
    if (!socket->now.has_drops)
        socket->now.drops = socket->booked.drops;
}

struct dps_tracked_socket *dps_socket_tracker_take(struct dps_socket_tracker *tracker,
                                                   const struct dps_socket_reading *reading,
                                                   int64_t now_ns, bool has_room)
{
    struct dps_tracked_socket *socket =
        tracker->n_sorted ? bsearch(&reading->id, tracker->sockets.at, tracker->n_sorted,
                                    sizeof *socket, compare_ids)
                          : NULL;
    if (!socket) {
        if (!has_room || !dps_array_push(&tracker->sockets, first_sight(tracker, reading, now_ns)))
            return NULL;
        socket = &tracker->sockets.at[tracker->sockets.n - 1];
    } else if (reading->inode && !socket->now.inode) {
        /* It has been accepted, so only now can it be found among the descriptors. */
        socket->seen_ns = now_ns;
    }
    if (socket->read_ns)
        follow_reuse(socket, reading);
    socket->read_ns = now_ns;
    dps_socket_update(socket, reading);
    socket->is_gone = false;
    return socket;
}

void dps_socket_leave_rows(struct dps_tracked_socket *socket)
{
    dps_account_leave(&socket->row);
    for (size_t i = 0; i < DPS_COUNT(socket->sums); i++)
        dps_account_leave(&socket->sums[i]);
}

static void release(struct dps_tracked_socket *socket)
{
    dps_socket_leave_rows(socket);
    dps_owner_unref(socket->owner);
    dps_owner_unref(socket->booked_owner);
}

void dps_socket_tracker_sort(struct dps_socket_tracker *tracker)
{
    if (tracker->n_sorted == tracker->sockets.n)
        return;
    dps_array_sort(&tracker->sockets, compare_ids);

    /* A dump repeats a socket if its hash chain changes meanwhile.  Both copies are new. */
    size_t n_kept = 0;
    DPS_EACH (socket, &tracker->sockets) {
        if (!n_kept || tracker->sockets.at[n_kept - 1].now.id != socket->now.id)
            tracker->sockets.at[n_kept++] = *socket;
    }
    tracker->n_sorted = tracker->sockets.n = n_kept;
}

void dps_socket_tracker_end_dump(struct dps_socket_tracker *tracker, enum dps_socket_kind kind,
                                 int64_t now_ns, bool is_whole)
{
    dps_socket_tracker_sort(tracker);
    DPS_EACH (socket, &tracker->sockets) {
        if (socket->now.kind != kind || socket->read_ns == now_ns)
            continue;
        bool stays = !is_whole && socket->is_in_flow && now_ns - socket->read_ns < 60 * DPS_SECOND;
        socket->is_gone = !stays;
    }
    tracker->known_ns[kind] = is_whole ? now_ns : 0;
    tracker->is_only_clean[kind] = false;
}

void dps_socket_tracker_sweep(struct dps_socket_tracker *tracker)
{
    size_t n_kept = 0;
    DPS_EACH (socket, &tracker->sockets) {
        if (socket->is_gone)
            release(socket);
        else
            tracker->sockets.at[n_kept++] = *socket;
    }
    tracker->n_sorted = tracker->sockets.n = n_kept;
    if (!n_kept)
        dps_array_free(&tracker->sockets);
}

void dps_socket_tracker_free(struct dps_socket_tracker *tracker, struct dps_sample *sample)
{
    DPS_EACH (socket, &tracker->sockets)
        release(socket);
    dps_array_free(&tracker->sockets);
    dps_accounts_free(&tracker->accounts, sample);
    *tracker = (struct dps_socket_tracker){ 0 };
}

bool dps_socket_is_in_trouble(const struct dps_tracked_socket *socket)
{
    const struct dps_socket_reading *now = &socket->now;
    if (now->kind == DPS_SOCKET_CONNECTION)
        return now->drops != socket->booked.drops || now->own_closed_ms >= DPS_HELD_WINDOW_MS ||
               now->peer_closed_ms >= DPS_HELD_WINDOW_MS;
    return now->drops != socket->booked.drops || now->queue > now->limit / 2;
}
