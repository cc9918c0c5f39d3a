/* Sends UDP frames to 10.0.0.2 as fast as it can: drop-load INTERFACE ROUNDS.
 *
 * The peer of a veth receives each frame within the call that sends it.  A round has three batches:
 * one flow to a closed port, random flows to closed ports, and one flow to a socket that reads
 * everything.  Each round prints the nanoseconds that a frame of each batch took. */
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
#define CLOSED_PORT 9000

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

static double time_batch(int sender, struct sockaddr_ll *peer, int port, bool is_random)
{
    static struct datagram datagrams[BATCH];
    static struct iovec vectors[BATCH];
    static struct mmsghdr messages[BATCH];
    for (int i = 0; i < BATCH; i++) {
        fill(&datagrams[i], port, is_random);
        vectors[i] = (struct iovec){ &datagrams[i], sizeof datagrams[i] };
        messages[i].msg_hdr = (struct msghdr){ peer, sizeof *peer, &vectors[i], 1 };
    }
    double start_ns = now_ns();
    if (sendmmsg(sender, messages, BATCH, 0) != BATCH)
        err(1, "cannot send");
    return (now_ns() - start_ns) / BATCH;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: drop-load INTERFACE ROUNDS");
    struct sockaddr_ll peer = { AF_PACKET, htons(ETH_P_IP), (int)if_nametoindex(argv[1]),
                                .sll_halen = ETH_ALEN, .sll_addr = { 2, 0, 0, 0, 0, 2 } };
    struct sockaddr_in open_port = { AF_INET, htons(OPEN_PORT) };
    int sender = socket(AF_PACKET, SOCK_DGRAM, 0), sink = socket(AF_INET, SOCK_DGRAM, 0);
    if (sender < 0 || bind(sink, (struct sockaddr *)&open_port, sizeof open_port))
        err(1, "cannot start");

    for (long n_rounds = strtol(argv[2], NULL, 10); n_rounds > 0; n_rounds--) {
        printf("%.1f ", time_batch(sender, &peer, CLOSED_PORT, false));
        printf("%.1f ", time_batch(sender, &peer, CLOSED_PORT, true));
        printf("%.1f\n", time_batch(sender, &peer, OPEN_PORT, false));
        for (int i = 0; i < BATCH; i++)
            recv(sink, NULL, 0, 0);
    }
    return 0;
}
