/* The gRPC server.  server.c listens, connection.c speaks HTTP/2, and each service has a file.  All
 * runs on one thread, unless a service says otherwise. */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/queue.h>

#include "rpc/grpc.h"
#include "rpc/rpc.h"

struct dps_server {
    const struct dps_serve_opts *opts;
    struct event_base *base;
    LIST_HEAD(, dps_connection) connections;
    size_t n_connections;
    struct dps_counts_service *counts;
    struct dps_watch_service *watch;
};

struct dps_connection {
    LIST_ENTRY(dps_connection) link;
    struct dps_server *server;
    struct bufferevent *socket;
    nghttp2_session *session;
    struct event *pump;
    TAILQ_HEAD(, dps_call) calls; /* The oldest first. */
    bool has_called;
    struct dps_readings *readings; /* What its last reply of getFlowCounts was made of. */
};

enum dps_method {
    DPS_NO_METHOD,
    DPS_METHOD_COUNTS,
    DPS_METHOD_WATCH,
};

struct dps_call {
    TAILQ_ENTRY(dps_call) link;
    struct dps_connection *connection;
    int32_t stream;
    enum dps_method method;
    bool is_grpc, is_asked, has_ended;
    size_t n_request_bytes;
    struct evbuffer *reply;
    enum dps_grpc_status status;
    char message[256];

    struct dps_counts_job *job; /* The service's. */
    bool is_in_step;            /* It has had a key point. */
};

int dps_serve(const struct dps_serve_opts *opts, struct dps_error *err);

/* Takes the descriptor over, whatever happens. */
void dps_connection_open(struct dps_server *server, int fd);
void dps_connection_close(struct dps_connection *connection);

/* Sends what has been added to the reply.  Neither this nor the next frees anything. */
void dps_call_send(struct dps_call *call);
void dps_call_end(struct dps_call *call, enum dps_grpc_status status, const char *message);

#define DPS_EACH_CALL(call, server)                                                           \
    for (struct dps_call * (call) = dps_first_call(LIST_FIRST(&(server)->connections)); call; \
         (call) = TAILQ_NEXT(call, link) ?: dps_first_call(LIST_NEXT((call)->connection, link)))

static inline struct dps_call *dps_first_call(struct dps_connection *from)
{
    while (from && TAILQ_EMPTY(&from->calls))
        from = LIST_NEXT(from, link);
    return from ? TAILQ_FIRST(&from->calls) : NULL;
}

/* Each service is told when a request is complete, and when its call is gone from the list. */
struct dps_counts_service *dps_counts_service_new(struct dps_server *server);
void dps_counts_service_free(struct dps_counts_service *service);
void dps_counts_asked(struct dps_call *call);
void dps_counts_gone(struct dps_call *call);

struct dps_watch_service *dps_watch_service_new(struct dps_server *server);
void dps_watch_service_free(struct dps_watch_service *service);
void dps_watch_asked(struct dps_call *call);
void dps_watch_gone(struct dps_call *call);
