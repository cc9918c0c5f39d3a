/* The fields of a packet that rules match most, and their values in nft's words. */
#pragma once

#include <net/if.h>

#include "metric/rule_match.h"

enum dps_nft_type {
    DPS_NFT_NUMBER,
    DPS_NFT_ADDRESS,
    DPS_NFT_MAC,
    DPS_NFT_PROTOCOL,
    DPS_NFT_ETHER_TYPE,
    DPS_NFT_NFPROTO,
    DPS_NFT_IFNAME,
    DPS_NFT_IFINDEX,
    DPS_NFT_CT_STATE,
    DPS_NFT_MARK,
};

struct dps_nft_field {
    const char *name; /* Without the header's, for a field of the transport header. */
    enum dps_nft_type type;
    size_t len;
    bool is_transport;
};

/* These return NULL for a field that has no words here.  'key' is NFT_META_* or NFT_CT_*, and
 * 'base' is NFT_PAYLOAD_*.  What a rule has matched so far decides what a header is; 'ether_type'
 * and 'protocol' are 0 if that is unknown. */
const struct dps_nft_field *dps_nft_meta_field(uint32_t key);
const struct dps_nft_field *dps_nft_ct_field(uint32_t key);
const struct dps_nft_field *dps_nft_payload_field(uint32_t base, uint32_t offset,
                                                  unsigned ether_type, unsigned protocol);

/* Appends a value, a prefix or a range.  'socket_fd' is any socket of the rule's namespace, for the
 * names of interfaces.  False if there are no words for it; 'out' then has a part of them. */
bool dps_nft_put_range(struct dps_buf *out, const struct dps_nft_field *field,
                       const struct dps_rule_range *range, int socket_fd);

/* The range of the values that have 'value' under 'mask'.  False if the mask is no prefix. */
bool dps_nft_range_of_mask(const void *value, const void *mask, size_t len,
                           struct dps_rule_range *range);

/* Whether a name can stand in the text of a match without being taken for more than a name. */
bool dps_nft_is_plain_name(const char *name);
