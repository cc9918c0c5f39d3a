/* Sends UDP frames to 10.0.0.2 as fast as it can, and prints the nanoseconds that one takes.
 *
 *     drop-load INTERFACE PORT one|many BATCHES
 *
 * The peer of a veth receives each frame within the call that sends it.  Port 7000 has a socket
 * here that reads everything.  With "many", each frame has a random source and random ports. */
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BATCH 100
#define OPEN_PORT 7000

struct datagram {
    struct iphdr ip;
    struct udphdr udp;
    char payload[20];
};

static void fill(struct datagram *datagram, int port, bool is_random)
{
    *datagram = (struct datagram){
        .ip = { .version = 4,
                .ihl = 5,
                .tot_len = htons(sizeof *datagram),
                .ttl = 64,
                .protocol = IPPROTO_UDP,
                .saddr = htonl(0x0a010001 + (is_random ? random() % 0x7f0000 : 0)),
                .daddr = htonl(0x0a000002) },
        .udp = { .source = htons(1024 + (is_random ? random() % 60000 : 0)),
                 .dest = htons(port + (is_random ? random() % 50000 : 0)),
                 .len = htons(sizeof *datagram - sizeof datagram->ip) },
    };
    uint16_t words[sizeof datagram->ip / 2];
    memcpy(words, &datagram->ip, sizeof words);
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof words / 2; i++)
        sum += words[i];
    datagram->ip.check = (uint16_t) ~(sum % 0xffff);
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: drop-load INTERFACE PORT one|many BATCHES");
    int port = (int)strtol(argv[2], NULL, 10), n_batches = (int)strtol(argv[4], NULL, 10);
    struct sockaddr_ll peer = { AF_PACKET, htons(ETH_P_IP), (int)if_nametoindex(argv[1]),
                                .sll_halen = ETH_ALEN, .sll_addr = { 2, 0, 0, 0, 0, 2 } };
    struct sockaddr_in open_port = { AF_INET, htons(OPEN_PORT) };
    int sender = socket(AF_PACKET, SOCK_DGRAM, 0), sink = socket(AF_INET, SOCK_DGRAM, 0);
    double *times = calloc((size_t)n_batches, sizeof *times);
    if (sender < 0 || !times || bind(sink, (struct sockaddr *)&open_port, sizeof open_port))
        err(1, "cannot start");

    static struct datagram datagrams[BATCH];
    static struct iovec vectors[BATCH];
    static struct mmsghdr messages[BATCH];
    for (int batch = 0; batch < n_batches; batch++) {
        for (int i = 0; i < BATCH; i++) {
            fill(&datagrams[i], port, !strcmp(argv[3], "many"));
            vectors[i] = (struct iovec){ &datagrams[i], sizeof datagrams[i] };
            messages[i].msg_hdr = (struct msghdr){ &peer, sizeof peer, &vectors[i], 1 };
        }
        double start_ns = now_ns();
        if (sendmmsg(sender, messages, BATCH, 0) != BATCH)
            err(1, "cannot send");
        times[batch] = (now_ns() - start_ns) / BATCH;
        for (int i = 0; port == OPEN_PORT && i < BATCH; i++)
            recv(sink, NULL, 0, 0);
    }

    /* The first quartile leaves out the batches that something else interrupted. */
    qsort(times, (size_t)n_batches, sizeof *times, compare_times);
    printf("%.1f\n", times[n_batches / 4]);
    free(times);
    return 0;
}
