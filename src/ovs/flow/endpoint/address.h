/* The addresses of a port, as OVN and the CNIs write them down. */
#pragma once

#include "ovs/flow/parse/number.h"
#include "ovs/flow/scan.h"

#define DPS_BROADCAST_MAC UINT64_C(0xffffffffffff)

/* All zeros is no address. */
struct dps_address {
    uint64_t low, high;
    unsigned bits;   /* DPS_IPV4_BITS or DPS_IPV6_BITS. */
    unsigned prefix; /* The length of its subnet's, or 0 if that is not known. */
    uint64_t mac;    /* The one that goes with it, or 0. */
};

typedef DPS_ARRAY(struct dps_address) dps_addresses;

struct dps_address_text {
    char text[48];
};

/* Reads ADDRESS[/LENGTH]. */
bool dps_read_address(struct dps_slice text, struct dps_address *address);

/* Adds the addresses of a list like "MAC IP IP/LENGTH", with blanks or commas, and passes over
 * other words.  They go with the list's MAC, or else with '*mac', which that MAC sets if it is 0.
 * False if memory ran out. */
bool dps_add_addresses(dps_addresses *addresses, const char *list, uint64_t *mac);

static inline bool dps_address_equal(const struct dps_address *a, const struct dps_address *b)
{
    return a->bits == b->bits && a->low == b->low && a->high == b->high;
}

static inline bool dps_is_link_local(const struct dps_address *address)
{
    return address->bits == DPS_IPV6_BITS && address->high >> 54 == 0xfe80 >> 6;
}

/* Whether it has a prefix, and only zeros in the bits that follow that. */
bool dps_is_subnet(const struct dps_address *address);

/* False if the subnet of 'member' is not known. */
bool dps_shares_subnet(const struct dps_address *member, const struct dps_address *other);

/* The item that is 'address', and the one with the smallest subnet that has it.  NULL for none. */
struct dps_address *dps_find_address(const dps_addresses *addresses,
                                     const struct dps_address *address);
const struct dps_address *dps_find_subnet(const dps_addresses *addresses,
                                          const struct dps_address *address);

/* The MAC of a multicast or broadcast address, as seen from the subnet of 'sender'; or else 0. */
uint64_t dps_group_mac(const struct dps_address *address, const struct dps_address *sender);

struct dps_address_text dps_format_address(const struct dps_address *address);
struct dps_address_text dps_format_mac(uint64_t mac);
