/* The gRPC server.  connection.c speaks HTTP/2, and each service has a file.  All runs on one
 * thread, unless a service says otherwise. */
#pragma once

#include "net/grpc/grpc.h"
#include "net/listener.h"
#include "serve/grpc/rpc.h"

struct dps_server {
    const struct dps_served_host *host;
    struct event_base *base;
    LIST_HEAD(, dps_connection) connections;
    struct dps_counts_service *counts;
    struct dps_watch_service *watch;
};

struct dps_connection {
    LIST_ENTRY(dps_connection) entry;
    struct dps_server *server;
    struct dps_net_link *link;
    nghttp2_session *session;
    TAILQ_HEAD(, dps_grpc_call) calls; /* The oldest first. */
    int64_t idle_ns;                   /* Since when; 0 until it has sent its settings. */
    struct dps_readings *readings;     /* What its last reply of getFlowCounts was made of. */
    struct dps_watch_stream *watched;  /* What its calls of Watch get; NULL before the first. */
};

enum dps_method {
    DPS_NO_METHOD,
    DPS_METHOD_COUNTS,
    DPS_METHOD_WATCH,
    DPS_METHOD_HEALTH_CHECK,
    DPS_METHOD_HEALTH_WATCH,
};

struct dps_grpc_call {
    TAILQ_ENTRY(dps_grpc_call) entry;
    struct dps_connection *connection;
    int32_t stream;
    enum dps_method method;
    bool is_grpc, is_answered, is_asked, has_ended;
    bool has_bad_timeout;
    size_t n_header_bytes, n_request_bytes;
    struct dps_buf request;  /* Until it is answered, and only if its method has a use for it. */
    struct event *deadline;  /* NULL unless the client has set one. */
    struct dps_slice unsent; /* The service keeps it for as long as it is here. */
    size_t n_owed_bytes;     /* Of a message of which a part has gone out. */
    int64_t moved_ns;        /* When it began, or its reply last got on. */
    enum dps_grpc_status status;
    char message[256];

    /* The services'. */
    struct dps_counts_job *job;
    uint64_t next_parcel;
    bool is_in_step;              /* It has had a key point. */
    struct dps_buf first_message; /* Freed with the call. */
};

/* 'host' is borrowed.  NULL without memory.  Free it after its listener; that takes NULL. */
struct dps_server *dps_server_new(struct event_base *base, const struct dps_served_host *host);
void dps_server_free(struct dps_server *server);

/* Its server is a struct dps_server. */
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

/* Each service is told when a request is complete, and when its call is gone from the list. */
struct dps_counts_service *dps_counts_service_new(struct dps_server *server);
void dps_counts_service_free(struct dps_counts_service *service);
void dps_counts_asked(struct dps_grpc_call *call);
void dps_counts_gone(struct dps_grpc_call *call);

struct dps_watch_service *dps_watch_service_new(struct dps_server *server);
void dps_watch_service_free(struct dps_watch_service *service);
void dps_watch_asked(struct dps_grpc_call *call);
void dps_watch_gone(struct dps_grpc_call *call);

void dps_health_asked(struct dps_grpc_call *call);

/* What a call that has sent all is to send next; maybe nothing. */
struct dps_slice dps_watch_more(struct dps_grpc_call *call);
