/* The flow of a packet, as headers.bpf.h finds it in the kernel and as the sources read it. */
#pragma once

#include <linux/if_ether.h>
#include <linux/types.h>
#include <stdbool.h>

#ifdef __bpf__
#include <linux/in.h>
#include <linux/in6.h>
#else
#include <netinet/in.h>
#endif

/* What is unknown is zero.  Only the addresses are in network order. */
struct dps_packet_flow {
    __u32 source[4], destination[4];
    __u16 source_port, destination_port;
    __u16 ethertype;
    __u8 protocol;
    __u8 known;   /* DPS_DROP_HAS_*. */
    __u8 message; /* An enum dps_packet_message. */
};

/* What tells a fault from the noise of a healthy host. */
enum dps_packet_message {
    DPS_PACKET_PLAIN,
    DPS_PACKET_SYN, /* Without ACK. */
    DPS_PACKET_RESET,
    DPS_PACKET_TOO_BIG,
    DPS_PACKET_ERROR,     /* Any other error of ICMP. */
    DPS_PACKET_DISCOVERY, /* Of neighbours, routers or multicast listeners. */
};

enum {
    DPS_PACKET_HAS_SOURCE = 1,
    DPS_PACKET_HAS_DESTINATION = 2,
    DPS_PACKET_HAS_SOURCE_PORT = 4,
    DPS_PACKET_HAS_DESTINATION_PORT = 8,
    DPS_PACKET_HAS_PROTOCOL = 16,
};

#ifndef __bpf__
/* AF_INET or AF_INET6, or AF_UNSPEC if the flow has no address. */
int dps_packet_family(const struct dps_packet_flow *flow);

#define DPS_PROTOCOL_NAME_BYTES 8

/* "tcp", "udp", "icmp", "icmp6", "arp", a protocol's number, an ethertype, or "" if unknown. */
void dps_packet_protocol_name(const struct dps_packet_flow *flow,
                              char name[DPS_PROTOCOL_NAME_BYTES]);
#endif
