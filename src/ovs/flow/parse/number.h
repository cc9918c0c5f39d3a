/* The numbers and addresses in flows.  Readers take the whole text or return false. */
#pragma once

#include "base/slice.h"

/* Enough for the widest field, tun_metadata. */
#define DPS_WIDE_LIMBS 16
#define DPS_WIDE_BITS (64 * DPS_WIDE_LIMBS)

/* An unsigned number, lowest limb first. */
struct dps_wide {
    uint64_t limbs[DPS_WIDE_LIMBS];
};

/* A number or an address, as the set of values that agree with it under a mask. */
struct dps_masked {
    struct dps_wide value, mask;
    unsigned bits;
};

#define DPS_IPV4_BITS 32
#define DPS_MAC_BITS 48
#define DPS_IPV6_BITS 128

/* Decimal or 0x. */
bool dps_read_u64(struct dps_slice text, uint64_t *value);
bool dps_read_wide(struct dps_slice text, struct dps_wide *value);

/* Hexadecimal digits without 0x. */
bool dps_read_hex(struct dps_slice text, uint64_t *value);

/* Digits with perhaps a point, and perhaps the unit s or %.  '*digits' is without the unit. */
bool dps_read_decimal(struct dps_slice text, struct dps_slice *digits);
double dps_decimal_value(struct dps_slice digits);

/* An address that has no mask. */
bool dps_read_plain_mac(struct dps_slice text, uint64_t *address);
bool dps_read_plain_ipv4(struct dps_slice text, uint64_t *address);

/* VALUE[/MASK].  Without a mask, all 'bits' count. */
bool dps_read_masked(struct dps_slice text, unsigned bits, struct dps_masked *masked);
bool dps_read_mac(struct dps_slice text, struct dps_masked *masked);

/* IPv4 or IPv6; the mask may be the length of a prefix. */
bool dps_read_ip(struct dps_slice text, struct dps_masked *masked);

void dps_wide_set_ones(struct dps_wide *wide, unsigned bits);
int dps_wide_compare(const struct dps_wide *a, const struct dps_wide *b);

/* Whether every value of 'inner' is also one of 'outer'. */
bool dps_masked_contains(const struct dps_masked *outer, const struct dps_masked *inner);
void dps_masked_bounds(const struct dps_masked *masked, struct dps_wide *low,
                       struct dps_wide *high);

/* The length of the prefix that the mask is, or -1. */
int dps_masked_prefix(const struct dps_masked *masked);

void dps_put_wide(struct dps_buf *buf, const struct dps_wide *wide);
void dps_put_u128(struct dps_buf *buf, unsigned __int128 value);
void dps_put_hex(struct dps_buf *buf, uint64_t value);
void dps_put_ip(struct dps_buf *buf, const struct dps_wide *address, unsigned bits);
