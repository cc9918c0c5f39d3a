/* The socket source: what `ss -tuanpmi` shows.  This file decides which namespaces a read visits.
 * Nothing of a namespace is held between visits, so the source keeps none alive. */
#include "source/common/kernel_module.h"
#include "source/socket/copy.h"
#include "source/socket/rows.h"
#include "source/socket/visit.h"

#include "render/units.h"

/* Among more namespaces than this, one that loses nothing gets only the cheap questions. */
#define MANY_NAMESPACES 32

/* The least time between two dumps of a namespace, without trouble and with it. */
#define QUIET_GAP_NS (450 * DPS_MS)
#define WATCHED_GAP_NS (150 * DPS_MS)

/* A dump is followed by this many times its cost without one. */
#define QUIET_REST 500
#define TROUBLED_REST 50

/* The CPU time after which a read dumps no more namespaces: the first and last, and any other. */
#define OUTER_BUDGET_NS (300 * DPS_MS)
#define INNER_BUDGET_NS (20 * DPS_MS)

/* How many descriptors in /proc a read may look at, at about 2 us each.  The first read among
 * few namespaces gets the larger number, and once in a while one that has a socket in trouble. */
#define FEW_DESCRIPTORS 1000
#define MANY_DESCRIPTORS 20000

#define MAX_TRACKED 20000 /* Of each kind, in all namespaces together. */
#define MAX_LOOKUPS 256   /* In a read, and as many again for senders in other namespaces. */
#define MAX_COPIES 256    /* In a read, and as many again for sockets in trouble. */
#define MAX_STRANGERS 8
#define MAX_EVENTS 32

/* What has been left out.  Each is said once. */
enum {
    LACKS_DIAG = 1,
    LACKS_ROOM = 2,
    LACKS_ROWS = 4,
    LACKS_TIME = 8,
    LACKS_OWNERS = 16,
    LACKS_EVENTS = 32,
    LACKS_PRIVILEGE = 64,
};

struct socket_source {
    struct dps_socket_visits visits;
    struct dps_socket_owners owners;
    dps_dropped_flows strangers; /* New flows, whose senders may be in any namespace. */
    struct dps_intern old_flows;
    int64_t flows_since_ns, modules_due_ns, quiet_due_ns, search_due_ns;
    size_t turn; /* The namespace with which the next read begins. */
    unsigned said;
    bool may_copy;
};

static int64_t cpu_ns(void)
{
    return dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static bool is_news(struct socket_source *source, unsigned lack)
{
    bool is_new = !(source->said & lack);
    source->said |= lack;
    return is_new;
}

static void choose_strangers(struct socket_source *source, const struct dps_sample *sample)
{
    if (sample->time_ns - source->flows_since_ns > 10 * DPS_SECOND) {
        dps_intern_free(&source->old_flows);
        source->flows_since_ns = sample->time_ns;
    }
    source->strangers.n = 0;
    DPS_EACH (flow, &sample->dropped) {
        size_t n_old = source->old_flows.keys.n;
        if (source->strangers.n < MAX_STRANGERS && n_old < (size_t)8 * MAX_STRANGERS &&
            flow->source_port && sample->namespaces.n <= MANY_NAMESPACES &&
            dps_intern(&source->old_flows, DPS_BYTES_OF(*flow)) == n_old)
            (void)dps_array_push(&source->strangers, *flow);
    }
}

static void begin_read(struct socket_source *source, struct dps_sample *sample)
{
    struct dps_socket_visits *visits = &source->visits;
    visits->now_ns = sample->time_ns;
    if (sample->time_ns >= source->modules_due_ns || sample->is_last) {
        visits->has_diag_udp = visits->has_diag_udp || dps_kernel_module_is_in("udp_diag");
        visits->has_diag_tcp = visits->has_diag_tcp || dps_kernel_module_is_in("tcp_diag");
        source->modules_due_ns = sample->time_ns + 10 * DPS_SECOND;
    }
    choose_strangers(source, sample);
    visits->n_lookups = MAX_LOOKUPS + (unsigned)(source->strangers.n * MANY_NAMESPACES);
    for (size_t kind = 0; kind < DPS_N_SOCKET_KINDS; kind++)
        visits->room[kind] = MAX_TRACKED;
    DPS_EACH (netns, &sample->namespaces) {
        struct dps_socket_tracker *tracker = netns->state;
        if (netns->has_changed && !(dps_netns_is_gone(netns) && netns->door))
            dps_socket_tracker_free(tracker, sample);
        for (size_t kind = 0; kind < DPS_N_SOCKET_KINDS && !tracker->dumped_ns; kind++)
            tracker->known_ns[kind] = netns->born_ns;
        tracker->is_owed |= netns->is_due && netns->is_troubled;
        DPS_EACH (socket, &tracker->sockets)
            visits->room[socket->now.kind] -= visits->room[socket->now.kind] != 0;
    }
}

static bool is_pressing(const struct dps_netns *netns)
{
    const struct dps_socket_tracker *tracker = netns->state;
    return tracker->is_owed || tracker->is_watched || !*netns->label;
}

static enum dps_visit_depth choose_depth(const struct socket_source *source,
                                         const struct dps_sample *sample,
                                         const struct dps_netns *netns)
{
    const struct dps_socket_tracker *tracker = netns->state;
    bool is_in_crowd = (netns->is_quiet || sample->namespaces.n > MANY_NAMESPACES) && *netns->label;
    if (!tracker->dumped_ns && !netns->born_ns)
        return is_in_crowd ? DPS_VISIT_BASELINE : DPS_VISIT_ALL;
    if (sample->is_last || dps_netns_is_gone(netns))
        return !is_in_crowd || is_pressing(netns) ? DPS_VISIT_ALL : DPS_VISIT_FLOWS;

    int64_t since_ns = sample->time_ns - tracker->dumped_ns;
    bool is_time;
    if (tracker->is_owed || tracker->is_watched)
        is_time = since_ns >=
                  DPS_MAX(tracker->is_owed ? 0 : WATCHED_GAP_NS, TROUBLED_REST * tracker->cost_ns);
    else
        is_time = netns->is_due && !netns->is_quiet &&
                  since_ns >= DPS_MAX(QUIET_GAP_NS, QUIET_REST * tracker->cost_ns) &&
                  (!is_in_crowd || sample->time_ns >= source->quiet_due_ns);
    return is_time ? DPS_VISIT_ALL : DPS_VISIT_FLOWS;
}

static int read_namespace(struct socket_source *source, struct dps_sample *sample,
                          const struct dps_netns *netns, bool has_time, struct dps_error *err)
{
    struct dps_socket_tracker *tracker = netns->state;
    bool is_gone = dps_netns_is_gone(netns);
    if (is_gone && !(netns->has_changed && netns->door))
        return 0;
    enum dps_visit_depth depth = choose_depth(source, sample, netns);
    if (depth != DPS_VISIT_FLOWS && !has_time) {
        if ((sample->is_last || !sample->previous_ns) && is_news(source, LACKS_TIME))
            dps_event_warn(&sample->events, "socket: there was no time for the sockets of every "
                                            "namespace; those that lost packets came first");
        depth = DPS_VISIT_FLOWS;
    }
    bool has_flows = source->strangers.n || (netns->is_troubled && sample->dropped.n);
    if (depth == DPS_VISIT_FLOWS && !has_flows)
        return 0;

    int64_t start_ns = cpu_ns();
    int rc =
        dps_socket_visit(&source->visits, netns, depth, &sample->dropped, &source->strangers, err);
    if (depth != DPS_VISIT_FLOWS) {
        tracker->cost_ns = cpu_ns() - start_ns;
        if (depth == DPS_VISIT_ALL && !is_pressing(netns))
            source->quiet_due_ns = sample->time_ns + QUIET_REST * tracker->cost_ns;
        tracker->is_owed = false;
    }
    return netns->is_named || !*netns->label || rc != -ENOENT ? rc : 0;
}

/* Those in trouble come first, and the others take turns at being first among themselves. */
static int visit_all(struct socket_source *source, struct dps_sample *sample, struct dps_error *err)
{
    bool is_outer = !sample->previous_ns || sample->is_last;
    int64_t end_ns = cpu_ns() + (is_outer ? OUTER_BUDGET_NS : INNER_BUDGET_NS);
    size_t n = sample->namespaces.n, first = source->turn;
    bool has_time = true;
    int rc = 0;
    for (size_t i = 0; i < 2 * n; i++) {
        const struct dps_netns *netns = &sample->namespaces.at[(first + i) % n];
        const struct dps_socket_tracker *tracker = netns->state;
        if (tracker->visited_ns == sample->time_ns || (i < n && !is_pressing(netns)))
            continue;
        rc = read_namespace(source, sample, netns, has_time, err) ?: rc;
        if (has_time && tracker->dumped_ns == sample->time_ns) {
            has_time = cpu_ns() < end_ns;
            source->turn = (first + i + 1) % n;
        }
    }
    return rc;
}

static bool needs_owner_now(const struct dps_tracked_socket *socket)
{
    return socket->is_in_flow || dps_socket_is_in_trouble(socket) ||
           socket->now.retransmits != socket->summed.retransmits;
}

/* Forgets the owners that no longer hold.  Returns whether a socket of this read has none. */
static bool check_owners(struct socket_source *source, const struct dps_sample *sample)
{
    bool lacks_any = false;
    DPS_EACH (netns, &sample->namespaces) {
        struct dps_socket_tracker *tracker = netns->state;
        if (tracker->visited_ns != sample->time_ns || tracker->is_dormant)
            continue;
        DPS_EACH (socket, &tracker->sockets) {
            if (socket->read_ns != sample->time_ns)
                continue;
            if (socket->owner &&
                dps_owner_is_stale(socket->owner, sample->time_ns, needs_owner_now(socket),
                                   &source->owners.text)) {
                dps_owner_unref(socket->owner);
                socket->owner = NULL;
                socket->seen_ns = sample->time_ns;
            }
            lacks_any |= !socket->owner && socket->now.inode;
        }
    }
    return lacks_any;
}

/* A process is searched once for all the sockets that were known by then, so all are asked for. */
static void find_owners(struct socket_source *source, struct dps_sample *sample)
{
    struct dps_socket_owners *owners = &source->owners;
    bool has_quiet = false;
    DPS_EACH (netns, &sample->namespaces) {
        has_quiet |= netns->is_quiet;
        struct dps_socket_tracker *tracker = netns->state;
        DPS_EACH (socket, &tracker->sockets) {
            if (!socket->owner && socket->now.inode && !socket->is_gone && !tracker->is_dormant)
                dps_socket_owners_want(owners, socket->now.inode, netns->identity, socket->seen_ns,
                                       needs_owner_now(socket),
                                       (struct dps_wanted_socket){ &socket->owner, &socket->fd });
        }
    }
    bool is_urgent = owners->is_urgent;
    bool digs = (!sample->previous_ns && !has_quiet) ||
                (is_urgent && (sample->is_last || sample->time_ns >= source->search_due_ns));
    int64_t start_ns = cpu_ns();
    bool is_done = dps_socket_owners_search(owners, sample->time_ns,
                                            digs ? MANY_DESCRIPTORS : FEW_DESCRIPTORS);
    if (digs && is_urgent)
        source->search_due_ns = sample->time_ns + TROUBLED_REST * (cpu_ns() - start_ns);
    if (!is_done && is_urgent && sample->is_last && is_news(source, LACKS_OWNERS))
        dps_event_warn(&sample->events, "socket: the processes have too many descriptors to "
                                        "search, so some sockets have no process");
}

/* Completes the readings from /proc/net.  A listener is asked before its trouble too, since its
 * drops need a baseline. */
static void ask_copies(struct socket_source *source, const struct dps_sample *sample)
{
    unsigned n_asked[2] = { 0 };
    DPS_EACH (netns, &sample->namespaces) {
        struct dps_socket_tracker *tracker = netns->state;
        DPS_EACH (socket, &tracker->sockets) {
            struct dps_socket_reading reading = socket->now;
            bool is_urgent = dps_socket_is_in_trouble(socket);
            if (!source->may_copy || reading.has_limit || socket->read_ns != sample->time_ns ||
                !socket->owner || (!is_urgent && reading.kind == DPS_SOCKET_UDP) ||
                n_asked[is_urgent]++ >= MAX_COPIES)
                continue;
            int rc = dps_socket_ask_copy(socket->owner->pid, socket->fd, &reading);
            if (!rc)
                dps_socket_update(socket, &reading);
            source->may_copy = rc != -EPERM && rc != -ENOSYS;
        }
    }
}

static void say_left_out(struct dps_sample *sample, const struct dps_netns *first)
{
    uint64_t n_sockets = 0;
    size_t n_namespaces = 0;
    DPS_EACH (netns, &sample->namespaces) {
        const struct dps_socket_tracker *tracker = netns->state;
        n_sockets += tracker->n_left_out;
        n_namespaces += tracker->n_left_out != 0;
    }
    struct dps_human several = dps_human_printf(" of %zu namespaces", n_namespaces);
    dps_event_warnf(&sample->events,
                    "socket: %s sockets%s%s were not read, as they are too many; those of "
                    "dropped packets are still looked up",
                    dps_human_exact(n_sockets).text,
                    n_namespaces > 1 ? several.text
                    : *first->label  ? " of namespace "
                                     : "",
                    n_namespaces > 1 ? "" : first->label);
}

static void say_what_lacks(struct socket_source *source, struct dps_sample *sample,
                           const struct dps_netns *netns)
{
    const struct dps_socket_tracker *tracker = netns->state;
    if (tracker->n_left_out && is_news(source, LACKS_ROOM))
        say_left_out(sample, netns);
    DPS_EACH (socket, &tracker->sockets) {
        if (source->owners.was_refused && !socket->owner && socket->now.inode &&
            needs_owner_now(socket) && is_news(source, LACKS_PRIVILEGE))
            dps_event_warn(&sample->events,
                           "socket: other users' sockets have no process (run as root, or with "
                           "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH)");
        if (socket->is_left_out && is_news(source, LACKS_ROWS))
            dps_event_warn(&sample->events, "socket: a table is full, so more sockets, peers or "
                                            "processes get a row only if they are in trouble");
    }
    if (source->visits.lacks_diag && is_news(source, LACKS_DIAG))
        dps_event_warnf(&sample->events,
                        "socket: without sock_diag, %s are unknown (dpscope loads no module: "
                        "'modprobe -a tcp_diag udp_diag' does)",
                        source->may_copy ? "TCP's connections"
                                         : "the limits of sockets, the drops of each listener or "
                                           "TCP's connections");
}

static int socket_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct socket_source *source = state;
    begin_read(source, sample);
    int rc = visit_all(source, sample, err);
    if (check_owners(source, sample))
        find_owners(source, sample);
    if (source->visits.lacks_diag)
        ask_copies(source, sample);

    unsigned n_events = MAX_EVENTS;
    DPS_EACH (netns, &sample->namespaces) {
        struct dps_socket_tracker *tracker = netns->state;
        if (tracker->visited_ns == sample->time_ns && !tracker->is_dormant) {
            dps_socket_rows_book(netns, sample, &n_events);
            say_what_lacks(source, sample, netns);
        }
        if (dps_netns_is_gone(netns) && netns->has_changed)
            dps_socket_tracker_free(tracker, sample);
    }
    if (!n_events && is_news(source, LACKS_EVENTS))
        dps_event_warn(&sample->events, "socket: too many sockets closed at once to list them all");

    /* The source paces its dumps itself, and must stay awake for the lookups. */
    sample->cost_ns = 1;
    return rc;
}

/* Only diagnose takes copies: a service's filter of system calls may kill it for that. */
static int socket_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                       struct dps_error *err)
{
    struct socket_source *source = state;
    source->may_copy = opts->diagnoses && dps_socket_may_copy(&source->visits.text);
    return 0;
}

static void socket_close(void *state)
{
    struct socket_source *source = state;
    dps_socket_owners_free(&source->owners);
    dps_array_free(&source->strangers);
    dps_intern_free(&source->old_flows);
    dps_buf_free(&source->visits.text);
}

static void close_netns(void *tracker)
{
    dps_socket_tracker_free(tracker, NULL);
}

const struct dps_source_class dps_socket_source = {
    .name = "socket",
    .help = "drops and queues of UDP sockets and listeners, and TCP's retransmits, by process",
    .for_diagnosis = true,
    DPS_TABLES(dps_socket_tables),
    .slow_period_ns = 50 * DPS_MS,
    .rest_factor = 1,
    .follows_trouble = true,
    .state_size = sizeof(struct socket_source),
    .open = socket_open,
    .read = socket_read,
    .close = socket_close,
    .netns_state_size = sizeof(struct dps_socket_tracker),
    .close_netns = close_netns,
};
