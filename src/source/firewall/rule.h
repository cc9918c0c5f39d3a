/* A firewall rule while it is being put into nft's words, from nftables' expressions or from the
 * matches of iptables.  metric/rule_match.c reads those words back. */
#pragma once

#include "source/firewall/fields.h"

struct dps_firewall_place {
    const char *engine; /* "nftables" or "iptables-legacy". */
    const char *family, *table, *chain;
    uint32_t table_handle; /* Another one says that the table was made anew, with new counters. */
};

enum dps_rule_counting {
    DPS_COUNTS_NOTHING,
    DPS_COUNTS_MORE, /* Its counter stands before a match, or other rules may share it. */
    DPS_COUNTS_VERDICTS,
};

struct dps_firewall_rule {
    struct dps_firewall_place place;
    uint64_t handle;   /* 0 for a chain's policy. */
    uint64_t position; /* In its chain, from 1. */
    struct dps_buf match, comment;
    struct dps_buf verdict; /* Empty if the rule lets every packet go on to the next. */
    const char *map;        /* If it stands for an element of a verdict map, the name of that. */
    enum dps_rule_counting counting;
    uint64_t packets;

    /* What the matches so far have settled, or 0. */
    unsigned ether_type, protocol;

    int socket_fd; /* See dps_nft_put_range(). */

    size_t last_at; /* Where the last match begins in 'match'. */
};

/* Starts the next rule in the same buffers. */
void dps_rule_begin(struct dps_firewall_rule *rule, struct dps_firewall_place place, int socket_fd);
void dps_rule_free(struct dps_firewall_rule *rule);

/* Adds a match in the caller's words. */
void dps_rule_say(struct dps_firewall_rule *rule, const char *format, ...) DPS_PRINTF(2, 3);

/* Adds "...", which stands for one or more matches that have no words here. */
void dps_rule_say_unknown(struct dps_firewall_rule *rule);

/* Adds "FIELD OP VALUES".  'op' is empty for equality. */
void dps_rule_say_field(struct dps_firewall_rule *rule, const struct dps_nft_field *field,
                        const char *op, const char *values);
void dps_rule_say_ranges(struct dps_firewall_rule *rule, const struct dps_nft_field *field,
                         const char *op, const struct dps_rule_range *ranges, size_t n);
void dps_rule_say_masked(struct dps_firewall_rule *rule, const struct dps_nft_field *field,
                         const char *op, const void *value, const void *mask);

/* Appends the ranges as a list in braces. */
bool dps_rule_put_list(const struct dps_firewall_rule *rule, struct dps_buf *out,
                       const struct dps_nft_field *field, const struct dps_rule_range *ranges,
                       size_t n);

void dps_rule_decide(struct dps_firewall_rule *rule, const char *format, ...) DPS_PRINTF(2, 3);

/* Whether its verdict is to drop or reject. */
bool dps_rule_drops(const struct dps_firewall_rule *rule);
