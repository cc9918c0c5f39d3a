/* A link does a bounded piece of work each time that it is ready, so none holds up the others. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "net/listener.h"

#define TLS_HANDSHAKE_RECORD 22
#define MAX_BYTES_A_TURN (4 * DPS_LINK_FULL_BYTES)

void dps_link_wake(struct dps_net_link *link)
{
    event_active(link->readable, EV_TIMEOUT, 0);
}

static bool watch(struct dps_net_link *link, bool reads, bool writes)
{
    return !(reads ? event_add(link->readable, NULL) : event_del(link->readable)) &&
           !(writes ? event_add(link->writable, NULL) : event_del(link->writable));
}

/* Closing with input unread would reset the connection, and might destroy our last reply. */
static bool linger(struct dps_net_link *link)
{
    dps_socket_end_tls(&link->socket);
    link->phase = DPS_LINK_LINGERING;
    link->sent_ns = dps_now_ns();
    link->is_known = false;
    return !shutdown(link->socket.fd, SHUT_WR) && watch(link, true, false);
}

static bool discard(struct dps_net_link *link)
{
    ssize_t n = recv(link->socket.fd, NULL, DPS_SOCKET_READ_BYTES, MSG_TRUNC);
    return n > 0 || (n < 0 && errno == EAGAIN);
}

static bool wants_input(const struct dps_net_link *link)
{
    return !link->has_hung_up && evbuffer_get_length(link->input) <= DPS_MAX_HEADER_BYTES;
}

static bool receive(struct dps_net_link *link)
{
    struct dps_error err;
    char bytes[DPS_SOCKET_READ_BYTES];
    ssize_t n = dps_socket_read(&link->socket, bytes, sizeof bytes, &err);
    link->has_hung_up = !n;
    return n > 0 ? !evbuffer_add(link->input, bytes, (size_t)n) : !n || n == -EAGAIN;
}

/* Returns the number of bytes sent, or -1. */
static ssize_t flush(struct dps_net_link *link)
{
    struct dps_error err;
    size_t n_sent = 0;
    for (size_t left; n_sent < MAX_BYTES_A_TURN && (left = evbuffer_get_length(link->output));) {
        size_t len = DPS_MAX(evbuffer_get_contiguous_space(link->output),
                             DPS_MIN(left, DPS_SOCKET_READ_BYTES));
        const void *bytes = evbuffer_pullup(link->output, (ssize_t)len);
        ssize_t n = bytes ? dps_socket_write(&link->socket, bytes, len, &err) : -ENOMEM;
        if (n == -EAGAIN)
            break;
        if (n < 0)
            return -1;
        evbuffer_drain(link->output, (size_t)n);
        n_sent += (size_t)n;
    }
    return (ssize_t)n_sent;
}

static bool converse(struct dps_net_link *link, bool is_readable)
{
    bool had_output = evbuffer_get_length(link->output);
    if (is_readable && wants_input(link) && !receive(link))
        return false;
    if (!link->is_ending && !link->listener->protocol->advance(link->state))
        return false;
    ssize_t n_sent = flush(link);
    if (n_sent < 0)
        return false;
    bool has_output = evbuffer_get_length(link->output);
    if (n_sent || (has_output && !had_output))
        link->sent_ns = dps_now_ns();
    if (!has_output && link->is_ending)
        return linger(link);
    /* The protocol may have more, now that there is room. */
    bool goes_on = has_output || n_sent;
    return (goes_on || !link->has_hung_up) && watch(link, wants_input(link), goes_on);
}

/* The protocol speaks first if it can: that tells a client of another protocol its mistake. */
static bool open_protocol(struct dps_net_link *link)
{
    link->phase = DPS_LINK_OPEN;
    link->state = link->listener->protocol->open(link->listener->server, link);
    return link->state && converse(link, false);
}

static bool shake_hands(struct dps_net_link *link)
{
    struct dps_error err;
    bool wants_write;
    int rc = dps_socket_handshake(&link->socket, &wants_write, &err);
    if (!rc)
        return open_protocol(link);
    if (rc == -EAGAIN)
        return watch(link, !wants_write, wants_write);
    if (rc != -ECONNRESET)
        dps_listener_warn(link, &err);
    return linger(link);
}

/* Until its first byte, a client costs nothing of TLS. */
static bool greet(struct dps_net_link *link)
{
    const struct dps_listener *listener = link->listener;
    if (!listener->tls->context)
        return open_protocol(link);
    char first;
    ssize_t n = recv(link->socket.fd, &first, 1, MSG_PEEK);
    if (n <= 0)
        return n < 0 && errno == EAGAIN && watch(link, true, false);

    struct dps_error err;
    if (first != TLS_HANDSHAKE_RECORD) {
        struct dps_slice refusal = listener->protocol->needs_tls;
        return dps_socket_write(&link->socket, refusal.at, refusal.len, &err) > 0 && linger(link);
    }
    link->phase = DPS_LINK_HANDSHAKE;
    return !dps_socket_secure(&link->socket, listener->tls, listener->protocol->alpn, NULL, &err) &&
           shake_hands(link);
}

static bool step(struct dps_net_link *link, bool is_readable)
{
    switch (link->phase) {
    case DPS_LINK_NEW:
        return greet(link);
    case DPS_LINK_HANDSHAKE:
        return shake_hands(link);
    case DPS_LINK_OPEN:
        return converse(link, is_readable);
    default:
        return discard(link);
    }
}

static void on_ready(int fd, short what, void *arg)
{
    struct dps_net_link *link = arg;
    if (link->is_dropped || !step(link, what & EV_READ))
        dps_link_close(link);
}

void dps_link_close(struct dps_net_link *link)
{
    TAILQ_REMOVE(&link->listener->links, link, entry);
    link->listener->n_links--;
    if (link->state)
        link->listener->protocol->close(link->state);
    if (link->readable)
        event_free(link->readable);
    if (link->writable)
        event_free(link->writable);
    if (link->input)
        evbuffer_free(link->input);
    if (link->output)
        evbuffer_free(link->output);
    dps_link_hold(link, NULL);
    /* Reset the connection, or the kernel would keep its unsent bytes for a stalled client. */
    if (link->is_dropped)
        setsockopt(link->socket.fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
                   sizeof(struct linger));
    dps_socket_close(&link->socket);
    free(link);
}

void dps_link_open(struct dps_listener *listener, int fd)
{
    struct dps_net_link *link = calloc(1, sizeof *link);
    if (!link) {
        close(fd);
        return;
    }
    link->listener = listener;
    link->socket.fd = fd;
    link->opened_ns = link->sent_ns = dps_now_ns();
    TAILQ_INSERT_TAIL(&listener->links, link, entry);
    listener->n_links++;

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    /* The kernel would otherwise take megabytes for each client that has stalled. */
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ DPS_LINK_FULL_BYTES }, sizeof(int));
    link->input = evbuffer_new();
    link->output = evbuffer_new();
    link->readable = event_new(listener->base, fd, EV_READ | EV_PERSIST, on_ready, link);
    link->writable = event_new(listener->base, fd, EV_WRITE | EV_PERSIST, on_ready, link);
    if (link->input && link->output && link->readable && link->writable)
        dps_link_wake(link);
    else
        dps_link_close(link);
}
