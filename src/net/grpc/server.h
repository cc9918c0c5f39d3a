/* A gRPC server that knows no service.  server.c speaks HTTP/2, and services plug into it.  All
 * runs on one thread, unless a function says otherwise. */
#pragma once

#include "net/grpc/grpc.h"
#include "net/listener.h"

#define DPS_MAX_SERVICES 4

struct dps_grpc_call;
struct dps_grpc_service;

struct dps_grpc_method {
    const char *path;
    void (*asked)(struct dps_grpc_call *call); /* The request is complete. */

    /* The rest may be left out. */
    void (*gone)(struct dps_grpc_call *call); /* A call that was asked has left the list. */
    struct dps_slice (*more)(struct dps_grpc_call *call); /* What to send next, when all is sent. */
    bool reads_request;
};

struct dps_grpc_service_class {
    const char *name;
    struct dps_grpc_method methods[2];

    /* These may be NULL. */
    void (*woken)(struct dps_grpc_service *service); /* After dps_grpc_service_wake(). */
    void (*disconnected)(void *connection_state);
    void (*close)(struct dps_grpc_service *service); /* Before the server frees it. */
};

/* The first member of a service's own state. */
struct dps_grpc_service {
    const struct dps_grpc_service_class *class;
    struct dps_server *server;
    size_t index; /* In the server's 'services', and in a connection's 'states'. */
    int wake_fd;
    struct event *wake;

    /* For the service to set. */
    bool is_unavailable; /* It refuses every call. */
    nghttp2_nv header;   /* Unless all zeros, this is added to its responses. */
};

/* Set 'base', and leave the rest zero. */
struct dps_server {
    struct event_base *base;
    LIST_HEAD(, dps_connection) connections;
    struct dps_grpc_service *services[DPS_MAX_SERVICES];
    size_t n_services;
};

struct dps_connection {
    LIST_ENTRY(dps_connection) entry;
    struct dps_server *server;
    struct dps_net_link *link;
    nghttp2_session *session;
    TAILQ_HEAD(, dps_grpc_call) calls; /* The oldest first. */
    int64_t idle_ns;                   /* When its last call ended; 0 until it has sent SETTINGS. */
    void *states[DPS_MAX_SERVICES];    /* Each service's own. */
};

struct dps_grpc_call {
    TAILQ_ENTRY(dps_grpc_call) entry;
    struct dps_connection *connection;
    int32_t stream;
    struct dps_grpc_service *service; /* NULL, like 'method', if the path is unknown. */
    const struct dps_grpc_method *method;
    bool is_grpc, is_answered, is_asked, has_ended;
    bool has_bad_timeout;
    size_t n_header_bytes, n_request_bytes;
    struct dps_buf request;  /* Until it is answered, and only if its method reads it. */
    struct event *deadline;  /* NULL unless the client has set one. */
    struct dps_slice unsent; /* The service keeps these bytes for as long as they are here. */
    size_t n_owed_bytes;     /* The rest of a message of which a part has gone out. */
    int64_t moved_ns;        /* When the call began, or its reply last made progress. */
    enum dps_grpc_status status;
    char message[256];

    void *state;                  /* The service's own. */
    struct dps_buf first_message; /* For the service to fill; freed with the call. */
};

/* Returns a service's state: 'size' zeroed bytes that start with a struct dps_grpc_service, and
 * that the server owns.  NULL without memory. */
void *dps_server_add(struct dps_server *server, const struct dps_grpc_service_class *class,
                     size_t size);

/* Call it after the server's listener is closed. */
void dps_server_close(struct dps_server *server);

/* Has the class's 'woken' called soon.  Any thread may call this. */
void dps_grpc_service_wake(struct dps_grpc_service *service);

/* The listener's 'server' is a struct dps_server. */
extern const struct dps_protocol dps_grpc_protocol;

/* For a call with nothing unsent.  None of these three frees anything. */
void dps_call_send(struct dps_grpc_call *call, struct dps_slice messages);
void dps_call_end(struct dps_grpc_call *call, enum dps_grpc_status status, const char *message);

/* Ends a call, and lets go of what is unsent.  A status cannot follow a part of a message, so in
 * the middle of one the stream is reset with 'http2_error'. */
void dps_call_abort(struct dps_grpc_call *call, uint32_t http2_error, enum dps_grpc_status status,
                    const char *message);

#define DPS_EACH_CALL(call, server)                                                                \
    for (struct dps_grpc_call * (call) = dps_first_call(LIST_FIRST(&(server)->connections)); call; \
         (call) = TAILQ_NEXT(call, entry) ?: dps_first_call(LIST_NEXT((call)->connection, entry)))

static inline struct dps_grpc_call *dps_first_call(struct dps_connection *from)
{
    while (from && TAILQ_EMPTY(&from->calls))
        from = LIST_NEXT(from, entry);
    return from ? TAILQ_FIRST(&from->calls) : NULL;
}
