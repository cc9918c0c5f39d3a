/* Reads the words that follow --from and --to: a protocol, and fields that override. */
#pragma once

#include "ovs/flow/endpoint/address.h"

enum dps_word_protocol {
    DPS_WORD_ICMP,
    DPS_WORD_TCP,
    DPS_WORD_UDP,
    DPS_WORD_SCTP,
    DPS_WORD_ARP,
    DPS_WORD_IP, /* The words give its number, with nw_proto. */
};

/* In that order. */
#define DPS_WORD_PROTOCOLS "icmp tcp udp sctp arp"

struct dps_packet_words {
    enum dps_word_protocol protocol;
    bool names_protocol;
    unsigned bits; /* Of the addresses that the words call for, or 0. */
    uint64_t port;
    struct dps_address source, destination; /* Where fields give them. */
    struct dps_buf fields;                  /* Each starts with a comma. */
};

/* Free 'words->fields' even after a failure. */
int dps_read_packet_words(struct dps_packet_words *words, struct dps_slice text,
                          struct dps_error *err);

/* Whether the words set some of that field's bits, under any name. */
bool dps_words_set(const struct dps_packet_words *words, const char *field);
