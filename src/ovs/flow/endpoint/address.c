#include "ovs/flow/endpoint/address.h"

#include <arpa/inet.h>
#include <stdio.h>

#define IPV4_MULTICAST_MAC UINT64_C(0x01005e000000)
#define IPV6_MULTICAST_MAC UINT64_C(0x333300000000)

bool dps_read_address(struct dps_slice text, struct dps_address *address)
{
    struct dps_masked masked;
    int prefix = dps_read_ip(text, &masked) ? dps_masked_prefix(&masked) : -1;
    if (prefix < 0)
        return false;
    *address = (struct dps_address){ masked.value.limbs[0], masked.value.limbs[1], masked.bits,
                                     dps_slice_chr(text, '/') ? (unsigned)prefix : 0 };
    return true;
}

static bool is_in_word(char c)
{
    return c != ' ' && c != ',';
}

bool dps_add_addresses(dps_addresses *addresses, const char *list, uint64_t *mac)
{
    uint64_t own_mac = *mac, number;
    for (struct dps_slice rest = dps_slice_of(list); (rest = dps_slice_skip_any(rest, " ,")).len;) {
        struct dps_slice word = dps_slice_cut_while(&rest, is_in_word);
        struct dps_address address;
        if (dps_read_plain_mac(word, &number)) {
            own_mac = number;
            *mac = *mac ?: number;
        } else if (dps_read_address(word, &address)) {
            address.mac = own_mac;
            if (!dps_array_push(addresses, address))
                return false;
        }
    }
    return true;
}

bool dps_is_subnet(const struct dps_address *address)
{
    const unsigned __int128 value = (unsigned __int128)address->high << 64 | address->low;
    return address->prefix && address->prefix < address->bits &&
           !(value << (DPS_IPV6_BITS - address->bits + address->prefix));
}

bool dps_shares_subnet(const struct dps_address *member, const struct dps_address *other)
{
    unsigned __int128 difference =
        (unsigned __int128)(member->high ^ other->high) << 64 | (member->low ^ other->low);
    return member->prefix && member->bits == other->bits &&
           !(difference >> (member->bits - member->prefix));
}

struct dps_address *dps_find_address(const dps_addresses *addresses,
                                     const struct dps_address *address)
{
    DPS_EACH (item, addresses) {
        if (dps_address_equal(item, address))
            return item;
    }
    return NULL;
}

const struct dps_address *dps_find_subnet(const dps_addresses *addresses,
                                          const struct dps_address *address)
{
    const struct dps_address *best = NULL;
    DPS_EACH (item, addresses) {
        if (dps_shares_subnet(item, address) && (!best || item->prefix > best->prefix))
            best = item;
    }
    return best;
}

uint64_t dps_group_mac(const struct dps_address *address, const struct dps_address *sender)
{
    if (address->bits == DPS_IPV6_BITS)
        return address->high >> 56 == 0xff ? IPV6_MULTICAST_MAC | (uint32_t)address->low : 0;
    if (IN_MULTICAST(address->low))
        return IPV4_MULTICAST_MAC | (address->low & 0x7fffff);
    /* A subnet of one or two addresses has none for broadcasts. */
    uint32_t hosts = sender->prefix < 31 && dps_shares_subnet(sender, address)
                         ? UINT32_MAX >> sender->prefix
                         : UINT32_MAX;
    return (address->low & hosts) == hosts ? DPS_BROADCAST_MAC : 0;
}

struct dps_address_text dps_format_address(const struct dps_address *address)
{
    struct dps_address_text result;
    uint64_t halves[] = { htobe64(address->high), htobe64(address->low) };
    uint32_t word = htobe32((uint32_t)address->low);
    if (address->bits == DPS_IPV6_BITS)
        inet_ntop(AF_INET6, halves, result.text, sizeof result.text);
    else
        inet_ntop(AF_INET, &word, result.text, sizeof result.text);
    return result;
}

struct dps_address_text dps_format_mac(uint64_t mac)
{
    struct dps_address_text result;
    snprintf(result.text, sizeof result.text, "%02x:%02x:%02x:%02x:%02x:%02x", (uint8_t)(mac >> 40),
             (uint8_t)(mac >> 32), (uint8_t)(mac >> 24), (uint8_t)(mac >> 16), (uint8_t)(mac >> 8),
             (uint8_t)mac);
    return result;
}
