#include "source/socket/visit.h"

#include "source/socket/diag.h"
#include "source/socket/proc_net.h"

/* A dump ends after this many sockets, which take it about 20 ms. */
#define MAX_DUMPED 10000

/* Beyond the room that there is, this many sockets of dropped flows are tracked in a namespace. */
#define MAX_TRACKED (3 * MAX_DUMPED + 2000)

/* When other namespaces have taken all the room, one still gets this many with a long queue. */
#define MAX_EXTRA 256

/* After this many dumps in a row that each took so long, counters are the cheaper question. */
#define MAX_DEAR_DUMPS 3
#define DEAR_DUMP_NS (DPS_MS / 2)

struct socket_visit {
    struct dps_socket_visits *visits;
    const struct dps_netns *netns;
    enum dps_visit_depth depth;
    const dps_dropped_flows *dropped, *strangers;

    struct dps_socket_tracker *tracker;
    struct dps_netlink netlink;
    size_t n_dumped, n_refused;
    struct dps_socket_history history;
    bool has_history, seeks_receiver;
};

static bool take_dumped(void *context, const struct dps_socket_reading *reading)
{
    struct socket_visit *visit = context;
    size_t *room = &visit->visits->room[reading->kind], n_before = visit->tracker->sockets.n;
    bool has_room = *room || (reading->kind != DPS_SOCKET_CONNECTION &&
                              reading->queue > reading->limit / 2 && n_before < MAX_EXTRA);
    visit->n_refused +=
        !dps_socket_tracker_take(visit->tracker, reading, visit->visits->now_ns, has_room);
    *room -= DPS_MIN(*room, visit->tracker->sockets.n - n_before);
    return ++visit->n_dumped < MAX_DUMPED;
}

static bool take_found(void *context, const struct dps_socket_reading *reading)
{
    struct socket_visit *visit = context;

    /* A lookup falls back on a listener, which sends nothing. */
    if (!visit->seeks_receiver && reading->kind == DPS_SOCKET_LISTENER)
        return true;
    struct dps_tracked_socket *socket = dps_socket_tracker_take(
        visit->tracker, reading, visit->visits->now_ns, visit->tracker->sockets.n < MAX_TRACKED);
    if (socket)
        socket->is_in_flow = true;
    return true;
}

static bool has_diag(const struct dps_socket_visits *visits, bool is_udp)
{
    return is_udp ? visits->has_diag_udp : visits->has_diag_tcp;
}

static void look_up(struct socket_visit *visit, const struct dps_dropped_flow *flow, bool is_sender)
{
    /* A request of another family would have the kernel look for its module. */
    bool is_udp = flow->protocol == IPPROTO_UDP;
    if ((flow->family != AF_INET && flow->family != AF_INET6) ||
        (!is_udp && flow->protocol != IPPROTO_TCP) || !has_diag(visit->visits, is_udp) ||
        !(is_sender ? flow->source_port : flow->destination_port) || !visit->visits->n_lookups)
        return;
    visit->visits->n_lookups--;
    visit->seeks_receiver = !is_sender;
    dps_diag_find(&visit->netlink, flow, is_sender, take_found, visit);
}

static int dump_family(struct socket_visit *visit, enum dps_socket_kind kind, int family)
{
    int rc = has_diag(visit->visits, kind == DPS_SOCKET_UDP)
                 ? dps_diag_dump(&visit->netlink, kind, family, take_dumped, visit)
                 : -ENOENT;
    if (!rc || rc == -ECANCELED)
        return rc;
    visit->visits->lacks_diag = true;
    return kind == DPS_SOCKET_CONNECTION ? rc : dps_proc_net_dump(kind, family, take_dumped, visit);
}

/* 'n_left' has the sockets of the protocol that no dump has shown yet, for each family. */
static void dump_kind(struct socket_visit *visit, enum dps_socket_kind kind, uint64_t n_left[2])
{
    struct dps_socket_tracker *tracker = visit->tracker;
    bool is_whole = true, has_any = false;
    for (size_t i = 0; i < 2; i++) {
        if (!n_left[i])
            continue;
        visit->n_dumped = visit->n_refused = 0;
        int rc = dump_family(visit, kind, i ? AF_INET6 : AF_INET);
        n_left[i] -= DPS_MIN(n_left[i], visit->n_dumped);
        tracker->n_left_out += visit->n_refused;
        if (rc == -ECANCELED && kind != DPS_SOCKET_LISTENER)
            tracker->n_left_out += n_left[i];
        is_whole &= !rc && !visit->n_refused;
        has_any |= visit->n_dumped != 0;
    }
    dps_socket_tracker_end_dump(tracker, kind, visit->visits->now_ns, is_whole);
    if (kind == DPS_SOCKET_CONNECTION)
        tracker->has_sums = has_any || is_whole;
}

/* Whether the namespace's counters can stand in for a baseline of this kind.  Reading them costs
 * more than a dump of UDP sockets or listeners, unless other namespaces have very many of those. */
static bool can_wait(struct socket_visit *visit, enum dps_socket_kind kind)
{
    struct dps_socket_visits *visits = visit->visits;
    struct dps_socket_tracker *tracker = visit->tracker;
    if (kind != DPS_SOCKET_CONNECTION && visits->n_dear_dumps[kind] < MAX_DEAR_DUMPS)
        return false;
    if (!visit->has_history)
        visit->history = dps_socket_history(&tracker->census, &visits->text);
    visit->has_history = true;

    /* Most namespaces have retransmitted at some time, and theirs is the dearest dump.  So it waits
     * for trouble, unless a window may have been closed since before the run. */
    bool is_clean = visit->history.has_no_losses[kind];
    if (!(kind == DPS_SOCKET_CONNECTION ? visit->history.has_no_zero_windows : is_clean))
        return false;
    tracker->known_ns[kind] = is_clean ? visits->now_ns : 0;
    tracker->is_only_clean[kind] = true;
    return true;
}

static int dump(struct socket_visit *visit, struct dps_error *err)
{
    struct dps_socket_tracker *tracker = visit->tracker;
    int rc = dps_socket_census(&tracker->census, &visit->visits->text);
    if (rc)
        return dps_fail(err, rc, "cannot read /proc/net/sockstat");
    struct dps_socket_census left = tracker->census;
    tracker->n_left_out = 0;
    for (enum dps_socket_kind kind = 0; kind < DPS_N_SOCKET_KINDS; kind++) {
        uint64_t *n_left = kind == DPS_SOCKET_UDP ? left.udp : left.tcp;
        bool has_any = n_left[0] || n_left[1];
        if (has_any && visit->depth == DPS_VISIT_BASELINE && can_wait(visit, kind))
            continue;
        int64_t start_ns = dps_now_ns();
        dump_kind(visit, kind, n_left);
        unsigned *n_dear = &visit->visits->n_dear_dumps[kind];
        if (has_any)
            *n_dear = dps_now_ns() - start_ns > DEAR_DUMP_NS ? *n_dear + 1 : 0;
    }
    tracker->dumped_ns = visit->visits->now_ns;
    return 0;
}

/* A setting costs more than a dump, so it is read again only while a socket is in trouble. */
static void read_settings(struct socket_visit *visit)
{
    static const char *const names[] = {
        [DPS_SOCKET_UDP] = "rmem_max", [DPS_SOCKET_LISTENER] = "somaxconn"
    };
    struct dps_socket_tracker *tracker = visit->tracker;
    uint64_t wanted = 0;
    DPS_EACH (socket, &tracker->sockets) {
        enum dps_socket_kind kind = socket->now.kind;
        if (kind != DPS_SOCKET_CONNECTION && socket->read_ns == visit->visits->now_ns &&
            (!tracker->settings[kind] || dps_socket_is_in_trouble(socket)))
            wanted |= DPS_BIT(kind);
    }
    DPS_EACH_BIT (kind, wanted)
        tracker->settings[kind] = dps_socket_core_setting(names[kind], &visit->visits->text);
}

/* The readings of a namespace without trouble are kept only to count from later. */
static bool is_quiet_baseline(const struct socket_visit *visit)
{
    bool is_quiet = visit->depth == DPS_VISIT_BASELINE;
    DPS_EACH (socket, &visit->tracker->sockets)
        is_quiet = is_quiet && !socket->is_in_flow && !dps_socket_is_in_trouble(socket);
    return is_quiet;
}

static int work(void *context, struct dps_error *err)
{
    struct socket_visit *visit = context;
    visit->tracker->visited_ns = visit->visits->now_ns;

    /* The lookups come first: a sender may be about to close. */
    DPS_EACH (flow, visit->dropped) {
        if (flow->netns == visit->netns->identity) {
            look_up(visit, flow, false);
            look_up(visit, flow, true);
        }
    }
    DPS_EACH (flow, visit->strangers) {
        if (flow->netns != visit->netns->identity)
            look_up(visit, flow, true);
    }
    dps_socket_tracker_sort(visit->tracker);
    int rc = visit->depth == DPS_VISIT_FLOWS ? 0 : dump(visit, err);
    dps_netlink_close(&visit->netlink);

    /* The processes that were searched meanwhile were not asked for these sockets. */
    DPS_EACH (socket, &visit->tracker->sockets) {
        if (visit->tracker->is_dormant)
            socket->seen_ns = visit->visits->now_ns;
    }
    visit->tracker->is_dormant = is_quiet_baseline(visit);
    visit->tracker->has_sums &= !visit->tracker->is_dormant;
    if (!visit->tracker->is_dormant)
        read_settings(visit);
    return rc;
}

int dps_socket_visit(struct dps_socket_visits *visits, const struct dps_netns *netns,
                     enum dps_visit_depth depth, const dps_dropped_flows *dropped,
                     const dps_dropped_flows *strangers, struct dps_error *err)
{
    struct socket_visit visit = { visits, netns, depth, dropped, strangers, netns->state };
    return dps_netns_enter(netns, work, &visit, err);
}
