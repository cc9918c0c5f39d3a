/* What the servers of gRPC and of HTTP share: a port, its clients' links, TLS, and the limits on
 * both.  listener.c decides who may stay, and link.c moves the bytes.  All runs on one thread. */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/queue.h>

#include "base/address.h"
#include "base/slice.h"
#include "net/socket.h"

/* The limit for a request's headers. */
#define DPS_MAX_HEADER_BYTES 8192

/* A protocol that has more to say waits while its link has this much to send. */
#define DPS_LINK_FULL_BYTES ((size_t)64 * 1024)

/* What we await of a client.  Each has a limit of time. */
enum dps_awaited {
    DPS_AWAIT_REST,    /* The rest of a handshake or a request, or that it hangs up. */
    DPS_AWAIT_READING, /* That it takes what we have for it. */
    DPS_AWAIT_REQUEST, /* It is idle. */
    DPS_AWAIT_NOTHING, /* It is waiting for us. */
};

struct dps_wait {
    enum dps_awaited what;
    int64_t since_ns;
};

/* A reply that several links send, without a copy.  It starts with one reference. */
struct dps_reply {
    struct dps_buf bytes;
    unsigned n_refs, n_holders;
};

struct dps_reply *dps_reply_new(void);
void dps_reply_unref(struct dps_reply *reply); /* Takes NULL. */

struct dps_net_link {
    /* For the protocol. */
    struct evbuffer *input, *output;
    void *state;
    bool is_known;  /* Set this once it has made a proper request. */
    bool is_ending; /* Set this to close it once the output is sent. */
    int64_t opened_ns;
    int64_t sent_ns; /* When it last took output, or was given some after it had taken all. */

    TAILQ_ENTRY(dps_net_link) entry;
    struct dps_listener *listener;
    struct dps_socket socket;
    struct event *readable, *writable;
    enum {
        DPS_LINK_NEW,
        DPS_LINK_HANDSHAKE,
        DPS_LINK_OPEN,
        DPS_LINK_LINGERING
    } phase;
    bool has_hung_up, is_dropped;
    struct dps_reply *held;
};

struct dps_protocol {
    const char *alpn;
    struct dps_slice needs_tls; /* The reply to a client that comes without TLS. */

    /* After the handshake.  Returns the link's 'state', or NULL without memory. */
    void *(*open)(void *server, struct dps_net_link *link);
    void (*close)(void *state);

    /* Takes input and adds output, as far as it can and likes.  False closes the link. */
    bool (*advance)(void *state);

    /* What the protocol awaits of the client.  The listener itself knows of unsent output. */
    struct dps_wait (*wait)(const void *state);
};

struct dps_listener {
    /* Set these, and leave the rest zero. */
    struct event_base *base;
    const struct dps_tls *tls;
    const struct dps_protocol *protocol;
    void *server;
    void (*warn)(const char *message); /* Is told of at most one failed handshake a minute. */

    struct dps_endpoint bound;
    struct evconnlistener *port;
    struct event *sweep;
    TAILQ_HEAD(, dps_net_link) links; /* The oldest first. */
    size_t n_links, max_links;
    size_t held_bytes;
    int64_t next_warning_ns;
};

/* A missing host is 127.0.0.1.  Call dps_listener_close() even after a failure. */
int dps_listener_open(struct dps_listener *listener, const char *address, const char *default_port,
                      struct dps_error *err);
void dps_listener_close(struct dps_listener *listener);

/* Has the protocol's 'advance' called soon. */
void dps_link_wake(struct dps_net_link *link);

/* Closes the link soon, whatever it has to send. */
void dps_link_drop(struct dps_net_link *link);

/* Keeps 'reply', which may be NULL, in place of the one before.  If the links of a listener then
 * hold too much, those that have been stalled for longest are dropped. */
void dps_link_hold(struct dps_net_link *link, struct dps_reply *reply);

/* Only for listener.c and link.c.  dps_link_open() takes 'fd' over, whatever happens. */
void dps_link_open(struct dps_listener *listener, int fd);
void dps_link_close(struct dps_net_link *link);
void dps_listener_warn(struct dps_net_link *link, struct dps_error *err);
