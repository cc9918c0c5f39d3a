/* Sends traffic to itself across namespaces:
 *
 *     follow-load CLIENT_NETNS SERVER_NETNS udp|tcp PORT BATCHES PAUSE_US
 *
 * One thread has both sockets, and veths pass a packet on within the call that sends it, so the
 * time of a batch is all the work of its packets.  A batch is 50 small datagrams or 512 KiB of a
 * stream. For each it prints its nanoseconds, and those of some work in the kernel that involves no
 * packet and so tells how fast the machine was just then.  It fails unless everything arrives. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SERVER "10.0.2.2"
#define N_DATAGRAMS 50
#define DATAGRAM_BYTES 18 /* The shortest frame of Ethernet. */
#define N_WRITES 4
#define WRITE_BYTES (128 * 1024)
#define N_REFERENCE_CALLS 50

static char payload[WRITE_BYTES];

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int socket_in(const char *netns, int type)
{
    int fd = open(netns, O_RDONLY);
    if (fd < 0 || setns(fd, CLONE_NEWNET))
        err(1, "cannot enter %s", netns);
    close(fd);
    int made = socket(AF_INET, type, 0), bytes = 4 * WRITE_BYTES;
    struct timeval patience = { .tv_sec = 2 };
    if (made < 0 || setsockopt(made, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) ||
        setsockopt(made, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) ||
        setsockopt(made, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes) ||
        setsockopt(made, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof bytes) ||
        setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)))
        err(1, "cannot make a socket in %s", netns);
    return made;
}

static void pass_datagrams(int client, int server)
{
    struct iovec vector = { payload, DATAGRAM_BYTES };
    struct mmsghdr messages[N_DATAGRAMS];
    for (int i = 0; i < N_DATAGRAMS; i++)
        messages[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = &vector, .msg_iovlen = 1 } };
    if (sendmmsg(client, messages, N_DATAGRAMS, 0) != N_DATAGRAMS ||
        recvmmsg(server, messages, N_DATAGRAMS, 0, NULL) != N_DATAGRAMS)
        err(1, "datagrams were lost");
}

static void pass_stream(int client, int server)
{
    for (int i = 0; i < N_WRITES; i++) {
        if (send(client, payload, sizeof payload, 0) != sizeof payload ||
            recv(server, payload, sizeof payload, MSG_WAITALL) != sizeof payload)
            err(1, "the stream has stalled");
    }
}

static void pass_reference(const int ends[2])
{
    for (int i = 0; i < N_REFERENCE_CALLS; i++) {
        if (write(ends[1], payload, DATAGRAM_BYTES) < 0 ||
            read(ends[0], payload, DATAGRAM_BYTES) < 0)
            err(1, "cannot use a pipe");
    }
}

/* Returns the server's end.  The host's congestion control might pace the stream. */
static int connect_stream(int client, int listener, const struct sockaddr_in *address)
{
    if (listen(listener, 1) || setsockopt(client, SOL_TCP, TCP_CONGESTION, "reno", 4) ||
        setsockopt(client, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) ||
        connect(client, (const struct sockaddr *)address, sizeof *address))
        return -1;
    return accept(listener, NULL, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 7)
        errx(2, "usage: follow-load CLIENT_NETNS SERVER_NETNS udp|tcp PORT BATCHES PAUSE_US");
    bool is_tcp = !strcmp(argv[3], "tcp");
    struct sockaddr_in address = { AF_INET,
                                   htons((uint16_t)strtol(argv[4], NULL, 10)),
                                   { inet_addr(SERVER) } };
    int type = is_tcp ? SOCK_STREAM : SOCK_DGRAM, ends[2];
    int client = socket_in(argv[1], type), server = socket_in(argv[2], type);
    if (pipe(ends) || bind(server, (struct sockaddr *)&address, sizeof address))
        err(1, "cannot start");
    if (is_tcp)
        server = connect_stream(client, server, &address);
    if (server < 0 || (!is_tcp && connect(client, (struct sockaddr *)&address, sizeof address)))
        err(1, "cannot connect");

    useconds_t pause_us = (useconds_t)strtol(argv[6], NULL, 10);
    for (long n_batches = strtol(argv[5], NULL, 10); n_batches > 0; n_batches--) {
        long long start_ns = now_ns();
        (is_tcp ? pass_stream : pass_datagrams)(client, server);
        long long end_ns = now_ns();
        pass_reference(ends);
        printf("%lld %lld\n", end_ns - start_ns, now_ns() - end_ns);
        if (pause_us)
            usleep(pause_us);
    }
    return 0;
}
