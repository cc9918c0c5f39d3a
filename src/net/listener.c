#include "net/listener.h"

#include <event2/listener.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

#define MAX_LINKS 256
#define MAX_HELD_BYTES ((size_t)64 << 20)
#define WARNING_GAP_NS (60 * DPS_SECOND)

static const int64_t patience_ns[] = {
    [DPS_AWAIT_REST] = 10 * DPS_SECOND,
    [DPS_AWAIT_READING] = 60 * DPS_SECOND,
    [DPS_AWAIT_REQUEST] = 600 * DPS_SECOND,
    [DPS_AWAIT_NOTHING] = DPS_TIME_MAX,
};

static const struct timeval sweep_period = { 1 };

struct dps_reply *dps_reply_new(void)
{
    struct dps_reply *reply = calloc(1, sizeof *reply);
    if (reply)
        reply->n_refs = 1;
    return reply;
}

void dps_reply_unref(struct dps_reply *reply)
{
    if (!reply || --reply->n_refs)
        return;
    dps_buf_free(&reply->bytes);
    free(reply);
}

static struct dps_wait wait_of(const struct dps_net_link *link)
{
    if (link->phase == DPS_LINK_LINGERING || !link->state)
        return (struct dps_wait){ DPS_AWAIT_REST, link->sent_ns };
    struct dps_wait wait = link->listener->protocol->wait(link->state);
    if (wait.what > DPS_AWAIT_READING && event_pending(link->writable, EV_WRITE, NULL))
        return (struct dps_wait){ DPS_AWAIT_READING, link->sent_ns };
    return wait;
}

/* A link that is dropped no longer counts, though its reply lasts until it is closed. */
static void stop_counting(struct dps_net_link *link)
{
    if (link->held && !link->is_dropped && !--link->held->n_holders)
        link->listener->held_bytes -= link->held->bytes.len;
}

void dps_link_drop(struct dps_net_link *link)
{
    stop_counting(link);
    link->is_dropped = true;
    dps_link_wake(link);
}

static bool drop_a_holder(struct dps_listener *listener, const struct dps_reply *spared)
{
    struct dps_net_link *link, *slowest = NULL;
    int64_t oldest_ns = INT64_MAX;
    TAILQ_FOREACH (link, &listener->links, entry) {
        if (!link->held || link->held == spared || link->is_dropped)
            continue;
        int64_t since_ns = wait_of(link).since_ns;
        slowest = since_ns < oldest_ns ? link : slowest;
        oldest_ns = DPS_MIN(oldest_ns, since_ns);
    }
    if (slowest)
        dps_link_drop(slowest);
    return slowest;
}

void dps_link_hold(struct dps_net_link *link, struct dps_reply *reply)
{
    struct dps_listener *listener = link->listener;
    if (reply)
        reply->n_refs++;
    stop_counting(link);
    dps_reply_unref(link->held);
    link->held = reply;
    if (!reply || link->is_dropped || reply->n_holders++)
        return;
    listener->held_bytes += reply->bytes.len;
    while (listener->held_bytes > MAX_HELD_BYTES && drop_a_holder(listener, reply))
        ;
}

void dps_listener_warn(struct dps_net_link *link, struct dps_error *err)
{
    struct dps_listener *listener = link->listener;
    if (dps_now_ns() < listener->next_warning_ns)
        return;
    listener->next_warning_ns = dps_now_ns() + WARNING_GAP_NS;
    struct dps_error warning;
    dps_reject(&warning, 0, "no TLS with the client %s: %s",
               dps_endpoint_of(link->socket.fd, true).text, err->text);
    listener->warn(warning.text);
}

/* Chooses the link that makes room for a new one.  Strangers, who have made no request, push out
 * each other once they have a quarter of the room.
 * Until then they may replace whoever has kept us waiting for longest, so that idle and stalled
 * clients cannot keep a newcomer from finishing its handshake. */
static struct dps_net_link *choose_evicted(const struct dps_listener *listener)
{
    struct dps_net_link *link, *stranger = NULL, *slowest = NULL;
    size_t n_strangers = 0;
    int64_t oldest_ns = INT64_MAX;
    TAILQ_FOREACH (link, &listener->links, entry) {
        struct dps_wait wait = wait_of(link);
        if (!link->is_known) {
            stranger = stranger ?: link;
            n_strangers++;
        } else if (wait.what != DPS_AWAIT_NOTHING && wait.since_ns < oldest_ns) {
            slowest = link;
            oldest_ns = wait.since_ns;
        }
    }
    return n_strangers >= listener->max_links / 4 || !slowest ? stranger : slowest;
}

static void on_accept(struct evconnlistener *port, int fd, struct sockaddr *peer, int len,
                      void *arg)
{
    struct dps_listener *listener = arg;
    struct dps_net_link *victim =
        listener->n_links == listener->max_links ? choose_evicted(listener) : NULL;
    if (victim)
        dps_link_close(victim);
    if (listener->n_links < listener->max_links)
        dps_link_open(listener, fd);
    else
        close(fd);
    if (!evtimer_pending(listener->sweep, NULL))
        evtimer_add(listener->sweep, &sweep_period);
}

/* Without a descriptor to spare, the port would stay ready and we would spin. */
static void on_accept_error(struct evconnlistener *port, void *arg)
{
    struct dps_listener *listener = arg;
    evconnlistener_disable(port);
    evtimer_add(listener->sweep, &sweep_period);
}

static void on_sweep(int fd, short what, void *arg)
{
    struct dps_listener *listener = arg;
    int64_t now_ns = dps_now_ns();
    struct dps_net_link *link;
    TAILQ_FOREACH (link, &listener->links, entry) {
        struct dps_wait wait = wait_of(link);
        if (now_ns - wait.since_ns > patience_ns[wait.what])
            dps_link_drop(link);
    }
    evconnlistener_enable(listener->port);
    if (listener->n_links)
        evtimer_add(listener->sweep, &sweep_period);
}

/* Two listeners leave half of the descriptors to the sources. */
static size_t max_links(void)
{
    struct rlimit limit = { RLIM_INFINITY };
    getrlimit(RLIMIT_NOFILE, &limit);
    return DPS_MIN(limit.rlim_cur / 4, MAX_LINKS);
}

int dps_listener_open(struct dps_listener *listener, const char *address, const char *default_port,
                      struct dps_error *err)
{
    TAILQ_INIT(&listener->links);
    listener->max_links = max_links();
    listener->sweep = evtimer_new(listener->base, on_sweep, listener);
    if (!listener->sweep)
        return dps_no_memory(err);
    struct addrinfo *list;
    int rc = dps_address_resolve(address, DPS_LOOPBACK, default_port, &list, err);
    if (rc)
        return rc;
    listener->port =
        evconnlistener_new_bind(listener->base, on_accept, listener,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                MAX_LINKS, list->ai_addr, (int)list->ai_addrlen);
    rc = listener->port ? 0 : dps_fail(err, -errno, "cannot listen on %s", address);
    freeaddrinfo(list);
    if (rc)
        return rc;
    evconnlistener_set_error_cb(listener->port, on_accept_error);
    listener->bound = dps_endpoint_of(evconnlistener_get_fd(listener->port), false);
    return 0;
}

void dps_listener_close(struct dps_listener *listener)
{
    for (struct dps_net_link *next, *link = TAILQ_FIRST(&listener->links); link; link = next) {
        next = TAILQ_NEXT(link, entry);
        dps_link_close(link);
    }
    if (listener->port)
        evconnlistener_free(listener->port);
    if (listener->sweep)
        event_free(listener->sweep);
}
