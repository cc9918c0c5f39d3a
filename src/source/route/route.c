/* The route source: addresses, neighbours that fail, and what routing says of dropped flows.  This
 * file decides what each namespace is asked, and when. */
#include <sys/epoll.h>

#include "base/file.h"
#include "source/route/state.h"

#define NEIGHBOURS_NS (500 * DPS_MS)

/* The flows that are looked up for a namespace in DPS_ROUTE_ANSWERS_NS, and for all in one read. */
#define MAX_ANSWERS 256
#define MAX_LOOKUPS 1024

#define EVENTS_AT_ONCE 256

struct route_source {
    int epoll_fd;
    struct dps_change_budget budget;
    size_t n_lookups;  /* In this read. */
    int64_t tables_ns; /* When the neighbour tables were last read. */
    bool has_seen_trouble;
};

/* What a question is about.  It has no padding. */
struct route_question {
    struct in6_addr source, destination;
    int32_t ifindex;
    uint16_t port;
    uint8_t family, kind;
};

/* The causes of loss that routing can say more about.  The others follow them as kinds of question.
 */
static const char *const causes[] = { "no_route",  "forwarding", "reverse_path",
                                      "neighbour", "malformed",  "size" };
enum {
    LINK_QUESTION = DPS_COUNT(causes),
    TABLES_QUESTION
};

static bool is_new(struct dps_route_visit *visit, struct route_question question)
{
    struct dps_route_netns *state = visit->state;
    size_t n_before = state->asked.keys.n;
    state->asked_ns = state->asked_ns ?: visit->sample->time_ns;
    if (n_before < MAX_ANSWERS)
        dps_intern(&state->asked, DPS_BYTES_OF(question));
    return state->asked.keys.n > n_before;
}

static void look_into(struct route_source *source, struct dps_route_visit *visit,
                      const struct dps_dropped_flow *flow)
{
    uint8_t kind = 0;
    while (kind < DPS_COUNT(causes) && strcmp(causes[kind], flow->cause) != 0)
        kind++;
    if (kind == DPS_COUNT(causes) || source->n_lookups >= MAX_LOOKUPS)
        return;
    const int links[] = { flow->ifindex, flow->out_ifindex };
    for (size_t i = 0; !strcmp(flow->cause, "size") && i < DPS_COUNT(links); i++) {
        if (is_new(visit, (struct route_question){ .ifindex = links[i], .kind = LINK_QUESTION }))
            dps_route_read_link(visit, links[i]);
    }

    struct route_question question = { flow->source,           flow->destination, flow->ifindex,
                                       flow->destination_port, flow->family,      kind };
    if ((flow->family == AF_INET || flow->family == AF_INET6) &&
        !IN6_IS_ADDR_UNSPECIFIED(&flow->destination) && is_new(visit, question)) {
        source->n_lookups++;
        dps_route_look_up(visit, flow);
    }
}

static void keep_notes(struct dps_keyed *rows)
{
    DPS_EACH (row, &rows->rows)
        dps_values_set(dps_block_values(rows->block, *row), 0, 1);
}

static int investigate(struct route_source *source, struct dps_route_visit *visit,
                       struct dps_error *err)
{
    struct dps_route_netns *state = visit->state;
    const struct dps_netns *netns = visit->netns;
    bool have_expired =
        state->asked_ns && visit->sample->time_ns - state->asked_ns >= DPS_ROUTE_ANSWERS_NS;
    if (have_expired) {
        dps_intern_free(&state->asked);
        state->asked_ns = 0;
    }
    if (netns->is_troubled && is_new(visit, (struct route_question){ .kind = TABLES_QUESTION })) {
        dps_route_read_main_table(visit, AF_INET);
        dps_route_read_main_table(visit, AF_INET6);
    }
    DPS_EACH (flow, &visit->sample->dropped) {
        if (flow->cause && flow->netns == state->identity)
            look_into(source, visit, flow);
    }
    if (!have_expired) {
        keep_notes(&state->rows[DPS_ROUTE_LOOKUPS]);
        keep_notes(&state->rows[DPS_ROUTE_MAIN_TABLES]);
        return 0;
    }
    for (size_t i = 0; !state->asked_ns && i < DPS_COUNT(state->rejects); i++)
        dps_rejects_forget(&state->rejects[i]);
    return dps_keyed_sweep(&state->rows[DPS_ROUTE_LOOKUPS], err)
               ?: dps_keyed_sweep(&state->rows[DPS_ROUTE_MAIN_TABLES], err)
                      ?: dps_keyed_sweep(&state->rows[DPS_ROUTE_LINKS], err);
}

static void close_netns(void *netns_state)
{
    struct dps_route_netns *state = netns_state;
    dps_netlink_close(&state->listener);
    dps_netlink_close(&state->client.netlink);
    for (size_t i = 0; i < DPS_COUNT(state->rows); i++)
        dps_keyed_free(&state->rows[i]);
    for (size_t i = 0; i < DPS_COUNT(state->rejects); i++)
        dps_rejects_forget(&state->rejects[i]);
    dps_intern_free(&state->asked);
    dps_array_free(&state->deleted);
    *state = (struct dps_route_netns){ 0 };
}

static void let_go(struct dps_route_netns *state)
{
    for (size_t i = 0; i < DPS_COUNT(state->rows); i++) {
        DPS_EACH (row, &state->rows[i].rows)
            dps_block_retire(state->rows[i].block, *row);
    }
    close_netns(state);
}

static void prepare(struct dps_route_visit *visit)
{
    for (size_t i = 0; i < DPS_COUNT(visit->state->rows); i++)
        visit->state->rows[i].block = &visit->sample->blocks[i];
    visit->client->netns = visit->netns;
}

/* A quiet namespace is asked once, at the end.  It may be the sender of what another has lost, and
 * packets that wait for a neighbour are no trouble yet. */
static int glance(const struct route_source *source, struct dps_route_visit *visit,
                  struct dps_error *err)
{
    prepare(visit);
    int rc = dps_route_read_neighbours(visit, err);
    if (!rc && source->has_seen_trouble)
        rc = dps_route_read_addresses(visit, err);
    dps_netlink_close(&visit->client->netlink);
    return rc;
}

/* The listener first serves to list the addresses, which saves a socket. */
static int enter(struct route_source *source, struct dps_route_visit *visit, struct dps_error *err)
{
    struct dps_route_netns *state = visit->state;
    prepare(visit);
    state->identity =
        visit->netns->door ? dps_netns_identify_fd(visit->netns->door->fd) : visit->netns->identity;
    struct dps_netlink *netlink = &state->client.netlink;
    int rc = dps_netlink_open_in(netlink, visit->netns, NETLINK_ROUTE, dps_route_groups, err);
    if (rc)
        return rc;
    rc = dps_route_read_addresses(visit, err);
    state->listener = *netlink;
    *netlink = (struct dps_netlink){ 0 };

    /* A new namespace is being set up, and what was announced during the dump is lost. */
    state->are_addresses_stale |= visit->sample->previous_ns != 0;
    struct epoll_event event = { EPOLLIN, { .ptr = state } };
    if (epoll_ctl(source->epoll_fd, EPOLL_CTL_ADD, mnl_socket_get_fd(state->listener.socket),
                  &event))
        return dps_fail(err, -errno, "cannot wait for changes of routes");
    return rc;
}

static int read_namespace(struct route_source *source, struct dps_route_visit *visit, bool is_final,
                          struct dps_error *err)
{
    struct dps_route_netns *state = visit->state;
    struct dps_sample *sample = visit->sample;
    const struct dps_netns *netns = visit->netns;
    bool were_stale = state->are_addresses_stale;

    /* If the name has gone, the listener is the only way left into the namespace. */
    bool is_shut = is_final && netns->has_changed && !netns->door;
    if (is_shut)
        mnl_socket_bind(state->listener.socket, 0, mnl_socket_get_portid(state->listener.socket));
    if (state->has_notifications || is_final)
        dps_route_read_changes(visit, &source->budget);
    if (is_shut) {
        state->client = (struct dps_route_client){ netns, state->listener, true };
        state->listener = (struct dps_netlink){ 0 };
    }
    int rc = investigate(source, visit, err);
    if (is_final) {
        dps_route_read_rejects(visit, AF_INET);
        dps_route_read_rejects(visit, AF_INET6);
    }

    /* The first read skips the neighbours: one that matters still fails in a later one. */
    if (is_final || (netns->is_due && sample->previous_ns &&
                     sample->time_ns - state->neighbours_ns >= NEIGHBOURS_NS))
        rc = dps_route_read_neighbours(visit, err) ?: rc;
    if (were_stale || (is_final && state->are_addresses_stale))
        rc = dps_route_read_addresses(visit, err) ?: rc;
    else if (netns->is_due)
        keep_notes(&state->rows[DPS_ROUTE_ADDRESSES]);
    dps_netlink_close(&state->client.netlink);
    return rc;
}

static struct dps_route_visit visit_of(struct dps_sample *sample, const struct dps_netns *netns)
{
    struct dps_route_netns *state = netns->state;
    return (struct dps_route_visit){ sample, netns, state, &state->client };
}

/* Nothing can be said of a neighbour that has only just been asked.  No read follows the last, so
 * this gives such neighbours the time to answer. */
static int await_neighbours(struct dps_sample *sample, struct dps_error *err)
{
    bool has_waited = false;
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces) {
        struct dps_route_visit visit = visit_of(sample, netns);
        if (!visit.state->is_asking)
            continue;
        struct timespec pause = dps_timespec(DPS_NEIGHBOUR_PATIENCE_NS + 2 * dps_proc_tick_ns());
        if (!has_waited)
            nanosleep(&pause, NULL);
        has_waited = true;
        rc = dps_route_read_neighbours(&visit, err) ?: rc;
        dps_netlink_close(&visit.client->netlink);
    }
    return rc;
}

/* The listeners stay ready until they are read, and are reported in turn. */
static void find_notifications(const struct route_source *source, size_t n_namespaces)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int n = EVENTS_AT_ONCE;
    for (size_t n_seen = 0; n == EVENTS_AT_ONCE && n_seen < n_namespaces;
         n_seen += EVENTS_AT_ONCE) {
        n = epoll_wait(source->epoll_fd, events, EVENTS_AT_ONCE, 0);
        for (int i = 0; i < n; i++)
            ((struct dps_route_netns *)events[i].data.ptr)->has_notifications = true;
    }
}

static int route_read(void *context, struct dps_sample *sample, struct dps_error *err)
{
    struct route_source *source = context;
    int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int rc = 0;
    source->n_lookups = 0;
    find_notifications(source, sample->namespaces.n);
    DPS_EACH (netns, &sample->namespaces)
        source->has_seen_trouble |= netns->is_troubled;
    DPS_EACH (netns, &sample->namespaces) {
        struct dps_route_visit visit = visit_of(sample, netns);
        if (netns->is_quiet) {
            if (sample->is_last && !dps_netns_is_gone(netns))
                rc = glance(source, &visit, err) ?: rc;
            continue;
        }

        /* A namespace may come and go between two reads. */
        if (!visit.state->listener.socket && netns->has_changed && dps_netns_is_gone(netns) &&
            netns->door)
            rc = enter(source, &visit, err) ?: rc;
        if (visit.state->listener.socket && netns->has_changed) {
            rc = read_namespace(source, &visit, true, err) ?: rc;
            let_go(visit.state);
        }
        if (!visit.state->listener.socket && netns->is_due && !dps_netns_is_gone(netns))
            rc = enter(source, &visit, err) ?: rc;
        if (visit.state->listener.socket)
            rc = read_namespace(source, &visit, sample->is_last, err) ?: rc;
    }
    if (sample->is_last || !source->tables_ns ||
        sample->time_ns - source->tables_ns >= DPS_SECOND) {
        source->tables_ns = sample->time_ns;
        rc = dps_route_read_neighbour_tables(&sample->keyed[DPS_ROUTE_NEIGHBOUR_TABLES], err) ?: rc;
    }
    if (sample->is_last)
        rc = await_neighbours(sample, err) ?: rc;

    /* To wait for the kernel's lock on the network's configuration costs nothing. */
    sample->cost_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    return rc;
}

static int route_open(void *context, const struct dps_source_opts *opts, struct dps_sample *sample,
                      struct dps_error *err)
{
    struct route_source *source = context;
    source->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    return source->epoll_fd < 0 ? dps_fail(err, -errno, "cannot wait for changes of routes") : 0;
}

static void route_close(void *context)
{
    dps_close(&((struct route_source *)context)->epoll_fd);
}

const struct dps_source_class dps_route_source = {
    .name = "route",
    .help = "addresses, failing neighbours, and the routes of dropped flows",
    .for_diagnosis = true,
    DPS_TABLES(dps_route_tables),

    /* Its questions wait for the kernel's RTNL lock. */
    .slow_period_ns = 100 * DPS_MS,
    .rest_factor = 20,
    .follows_trouble = true,

    .state_size = sizeof(struct route_source),
    .open = route_open,
    .read = route_read,
    .close = route_close,
    .netns_state_size = sizeof(struct dps_route_netns),
    .close_netns = close_netns,
};
