/* A DOCA Flow program for the software stand-in.  Each of its two ports is a UDP socket on
 * loopback; it sends datagrams to both, and has the stand-in match those that arrive.  A datagram's
 * first bytes are the service that it is for.  At the end it prints what it has sent.
 *
 *     doca-standin-example [SECONDS] */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "app.h"

#define N_PORTS 2
#define ROUND_US 10000

static const struct service {
    uint32_t port, n_bytes, per_round;
} services[] = { { 443, 1200, 9 }, { 80, 800, 4 }, { 8080, 300, 1 }, { 53, 80, 3 },
                 { 123, 76, 1 },   { 23, 60, 2 },  { 9999, 100, 1 } };

#define N_SERVICES (sizeof services / sizeof *services)

struct link {
    port_t port;
    int sender, receiver;
    unsigned long sent[N_SERVICES];
};

static void add(pipe_t pipe, uint32_t dst_port, pipe_t next)
{
    app_add(pipe, &(struct app_entry){ 0, PIPE_BASIC, dst_port, .next = next }, NULL);
}

/* CLASSIFY sends the web to WEB, and what it does not know to DENY.  DNS and NTP share a counter in
 * INFRA.  The names say on every screen that no SmartNIC has counted this. */
static port_t build_pipes(uint16_t id)
{
    const struct app_counting own = { COUNTER_OWN };
    struct app_counting shared = { COUNTER_SHARED, 10 + id };
    port_t port = app_start_port(id);
    doca_flow_shared_resources_bind(RESOURCE_COUNTER, &shared.shared_id, 1, port);
    pipe_t web =
        app_create_pipe(port, &(struct app_pipe){ "STANDIN_WEB", PIPE_BASIC, .counting = own });
    pipe_t infra = app_create_pipe(
        port, &(struct app_pipe){ "STANDIN_INFRA", PIPE_BASIC, .counting = shared });
    pipe_t deny =
        app_create_pipe(port, &(struct app_pipe){ "STANDIN_DENY", PIPE_BASIC, false, true, own });
    pipe_t root = app_create_pipe(
        port, &(struct app_pipe){ "STANDIN_CLASSIFY", PIPE_BASIC, true, true, own, deny });
    for (size_t i = 0; i < 5; i++) {
        pipe_t next = i < 3 ? web : infra;
        add(root, services[i].port, next);
        add(next, services[i].port, NULL);
    }
    add(root, 22, NULL);
    add(deny, 23, NULL);
    doca_flow_entries_process(port, 0, 0, 0);
    return port;
}

static void open_link(struct link *link, uint16_t id)
{
    struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    *link = (struct link){ build_pipes(id), socket(AF_INET, SOCK_DGRAM, 0),
                           socket(AF_INET, SOCK_DGRAM, 0) };
    if (bind(link->receiver, (struct sockaddr *)&address, sizeof address) ||
        getsockname(link->receiver, (struct sockaddr *)&address, &(socklen_t){ sizeof address }) ||
        connect(link->sender, (struct sockaddr *)&address, sizeof address)) {
        perror("doca-standin-example: loopback");
        exit(1);
    }
}

static void run_round(struct link *link, unsigned long round)
{
    uint32_t packet[512] = { 0 };
    for (size_t i = 0; i < N_SERVICES; i++) {
        /* The load comes and goes. */
        for (unsigned long n = services[i].per_round * (1 + (round / 150 + i) % 3) / 2; n; n--) {
            packet[0] = services[i].port;
            link->sent[i] += send(link->sender, packet, services[i].n_bytes, 0) > 0;
        }
        for (ssize_t len; (len = recv(link->receiver, packet, sizeof packet, MSG_DONTWAIT)) > 0;)
            standin_receive(link->port, NULL, packet[0], (uint64_t)len);
    }
}

int main(int argc, char **argv)
{
    unsigned long n_rounds =
        (unsigned long)((argc > 1 ? strtod(argv[1], NULL) : 600) * 1e6 / ROUND_US);
    struct link links[N_PORTS];
    app_init(NULL);
    for (uint16_t id = 0; id < N_PORTS; id++)
        open_link(&links[id], id);
    for (unsigned long round = 0; round < n_rounds; round++) {
        run_round(&links[0], round);
        run_round(&links[1], round + 200);
        usleep(ROUND_US);
    }
    for (size_t i = 0; i < N_PORTS * N_SERVICES; i++)
        printf("port %zu: sent %lu packets of %u bytes for service %u\n", i / N_SERVICES,
               links[i / N_SERVICES].sent[i % N_SERVICES], services[i % N_SERVICES].n_bytes,
               services[i % N_SERVICES].port);
    fflush(stdout);
    sleep(2); /* For a last look. */
    doca_flow_destroy();
    return 0;
}
