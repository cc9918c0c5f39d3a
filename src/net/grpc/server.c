#include "net/grpc/server.h"

struct dps_server *dps_server_new(struct event_base *base, const struct dps_served_host *host)
{
    struct dps_server *server = malloc(sizeof *server);
    if (!server)
        return NULL;
    *server = (struct dps_server){ host, base };
    server->counts = dps_counts_service_new(server);
    server->watch = dps_watch_service_new(server);
    if (server->counts && server->watch)
        return server;
    dps_server_free(server);
    return NULL;
}

void dps_server_free(struct dps_server *server)
{
    if (!server)
        return;
    dps_counts_service_free(server->counts);
    dps_watch_service_free(server->watch);
    free(server);
}
