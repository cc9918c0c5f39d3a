#include "rpc/server.h"

#include <event2/listener.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_CONNECTIONS 256

/* Those that never make a call must not keep out one that would. */
static void make_room(struct dps_server *server)
{
    struct dps_connection *connection, *oldest = NULL;
    LIST_FOREACH (connection, &server->connections, link)
        oldest = connection->has_called ? oldest : connection;
    if (oldest)
        dps_connection_close(oldest);
}

static void on_accept(struct evconnlistener *listener, int fd, struct sockaddr *peer, int len,
                      void *arg)
{
    struct dps_server *server = arg;
    if (server->n_connections == MAX_CONNECTIONS)
        make_room(server);
    if (server->n_connections < MAX_CONNECTIONS)
        dps_connection_open(server, fd);
    else
        close(fd);
}

/* Without a descriptor to spare, the listener would stay ready and we would spin. */
static void on_accept_error(struct evconnlistener *listener, void *server)
{
    make_room(server);
    usleep(10000);
}

static void announce(const struct dps_serve_opts *opts, int fd)
{
    struct sockaddr_storage address = { 0 };
    socklen_t len = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "", text[sizeof host + sizeof port + 4];
    getsockname(fd, (struct sockaddr *)&address, &len);
    getnameinfo((struct sockaddr *)&address, len, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, sizeof text, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    opts->listening(opts->context, text, !strncmp(host, "127.", 4) || !strcmp(host, "::1"));
}

static int listen_on(struct dps_server *server, struct evconnlistener **listenerp,
                     struct dps_error *err)
{
    struct addrinfo *list;
    int rc = dps_grpc_resolve(server->opts->address, &list, err);
    if (rc)
        return rc;
    *listenerp =
        evconnlistener_new_bind(server->base, on_accept, server,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                MAX_CONNECTIONS, list->ai_addr, (int)list->ai_addrlen);
    rc = *listenerp ? 0 : dps_fail(err, -errno, "cannot listen on %s", server->opts->address);
    freeaddrinfo(list);
    if (*listenerp)
        evconnlistener_set_error_cb(*listenerp, on_accept_error);
    return rc;
}

static void on_end(int fd, short what, void *base)
{
    event_base_loopbreak(base);
}

static int run(struct dps_server *server, int fd, struct dps_error *err)
{
    struct event_base *base = server->base;
    struct event *ends[] = { evsignal_new(base, SIGINT, on_end, base),
                             evsignal_new(base, SIGTERM, on_end, base),
                             event_new(base, STDIN_FILENO, EV_READ, on_end, base) };
    bool ok = true;
    for (size_t i = 0; i < DPS_COUNT(ends) - !server->opts->ends_with_stdin; i++)
        ok = ok && ends[i] && !event_add(ends[i], NULL);
    if (ok)
        announce(server->opts, fd);
    ok = ok && event_base_dispatch(base) >= 0;
    for (size_t i = 0; i < DPS_COUNT(ends); i++) {
        if (ends[i])
            event_free(ends[i]);
    }
    return ok ? 0 : dps_reject(err, -EIO, "cannot wait for clients");
}

int dps_serve(const struct dps_serve_opts *opts, struct dps_error *err)
{
    struct dps_server server = { opts, event_base_new() };
    if (!server.base)
        return dps_no_memory(err);
    signal(SIGPIPE, SIG_IGN);
    server.counts = dps_counts_service_new(&server);
    server.watch = dps_watch_service_new(&server);
    struct evconnlistener *listener = NULL;
    int rc =
        server.counts && server.watch ? listen_on(&server, &listener, err) : dps_no_memory(err);
    if (listener) {
        rc = run(&server, evconnlistener_get_fd(listener), err);
        evconnlistener_free(listener);
    }
    for (struct dps_connection *next, *first = LIST_FIRST(&server.connections); first;
         first = next) {
        next = LIST_NEXT(first, link);
        dps_connection_close(first);
    }
    dps_counts_service_free(server.counts);
    dps_watch_service_free(server.watch);
    event_base_free(server.base);
    return rc;
}
