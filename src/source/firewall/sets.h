/* The elements of nftables' sets and verdict maps, and its named counters: what a rule refers to.
 */
#pragma once

#include "base/map.h"
#include "metric/rule_match.h"
#include "source/firewall/nft_socket.h"

struct dps_nft_element {
    uint8_t key[NFT_DATA_VALUE_MAXLEN];
    struct dps_rule_value high; /* Of an interval; otherwise the start of 'key' again. */
    bool is_end, is_catch_all, has_counter;
    uint64_t packets;
    const char *verdict; /* Empty in a set. */
};

struct dps_nft_set {
    /* False if it has too many elements, intervals of several fields, or elements that come and go
     * by themselves. */
    bool is_known;
    size_t key_len;
    DPS_ARRAY(struct dps_nft_element) elements; /* In order, with the catch-all last. */
};

/* Serves one reading of one table.  It has a socket of its own, since the rules are being dumped
 * meanwhile, and asks a bounded number of questions. */
struct dps_nft_objects {
    struct dps_nft_socket socket;
    uint8_t family;
    const char *table;
    size_t n_questions, n_elements;
    DPS_MAP(struct dps_nft_set) sets;
    struct dps_arena texts;
};

/* NULL unless it is known.  Valid until the next call. */
const struct dps_nft_set *dps_nft_find_set(struct dps_nft_objects *objects, const char *name,
                                           size_t max_elements);

bool dps_nft_read_counter(struct dps_nft_objects *objects, const char *name, uint64_t *packets);

/* Forgets the table, and keeps the socket. */
void dps_nft_objects_clear(struct dps_nft_objects *objects);

/* Appends the verdict in the attributes NFTA_DATA_*, as in "jump web".  "continue" adds nothing. */
void dps_nft_put_verdict(struct dps_buf *out, struct dps_slice data);
