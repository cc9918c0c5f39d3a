#include "ovs/flow/analysis/match_fields.h"

#include <pthread.h>

#include "ovs/flow/parse/pair.h"
#include "ovs/flow/parse/value.h"

/* Only tun_metadata is wider, and its values seldom are. */
#define WIDEST 128
#define MAX_NAMES 1024

/* In the order of enum dps_flow_field. */
#define SPECIAL_FIELDS                                                                       \
    "in_port packet_type eth_type vlan_tci nw_proto nw_tos ip_frag tp_src tp_dst tcp_flags " \
    "conj_id ct_state"

/* As in Open vSwitch, the protocol that a flow matches tells apart the fields that share bits. */
static const struct alias {
    const char *names, *field;
    uint8_t offset, bits;
} aliases[] = {
    { "in_port_oxm", "in_port", 0, 16 },
    { "dl_vlan", "vlan_tci", 0, 12 },
    { "vlan_vid", "vlan_tci", 0, 13 },
    { "vlan_pcp", "vlan_tci", 13, 3 },
    { "ip_dscp", "nw_tos", 2, 6 },
    { "arp_op", "nw_proto", 0, 8 },
    { "arp_spa", "ip_src", 0, 32 },
    { "arp_tpa", "ip_dst", 0, 32 },
    { "tcp_src udp_src sctp_src", "tp_src", 0, 16 },
    { "tcp_dst udp_dst sctp_dst", "tp_dst", 0, 16 },
    { "icmp_type icmpv6_type", "tp_src", 0, 8 },
    { "icmp_code icmpv6_code", "tp_dst", 0, 8 },
};

static const struct dps_keyword *names;
static struct dps_field_bits places[MAX_NAMES]; /* By the index of a name. */

static uint16_t field_called(const char *text)
{
    int special = dps_slice_index(dps_slice_of(text), SPECIAL_FIELDS);
    const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_FIELDS, dps_slice_of(text));
    return (uint16_t)(special >= 0 ? special : DPS_N_SPECIAL_FIELDS + (name - names));
}

/* Places a reg or xreg in its xxreg, whose top is the narrow register with the lowest number. */
static struct dps_field_bits place_register(unsigned number, unsigned bits)
{
    unsigned per_wide = WIDEST / bits;
    char wide[] = "xxreg0";
    wide[sizeof wide - 2] = (char)('0' + number / per_wide);
    return (struct dps_field_bits){ field_called(wide),
                                    (uint8_t)((per_wide - 1 - number % per_wide) * bits),
                                    (uint8_t)bits };
}

static struct dps_field_bits find_place(const struct dps_keyword *usual)
{
    struct dps_slice text = dps_slice_of(usual->text);
    for (const struct alias *alias = aliases; alias < aliases + DPS_COUNT(aliases); alias++) {
        if (dps_word_in(text, alias->names))
            return (struct dps_field_bits){ field_called(alias->field), alias->offset,
                                            alias->bits };
    }
    uint64_t number;
    if ((dps_slice_eat(&text, "reg") || dps_slice_eat(&text, "xreg")) &&
        dps_read_u64(text, &number))
        return place_register((unsigned)number, usual->key->bits);
    return (struct dps_field_bits){ field_called(usual->text), 0,
                                    (uint8_t)DPS_MIN(usual->key->bits, WIDEST) };
}

static void find_places(void)
{
    names = dps_keywords_of(DPS_OPENFLOW_FIELDS);
    for (size_t i = 0; i < MAX_NAMES && names[i].key; i++)
        places[i] = find_place(names[i].usual);
}

static struct dps_field_bits place_of(const struct dps_keyword *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_places);
    return name - names < MAX_NAMES ? places[name - names] : (struct dps_field_bits){ 0 };
}

bool dps_read_place(struct dps_slice text, struct dps_field_bits *place)
{
    const struct dps_keyword *name =
        dps_keyword_find(DPS_OPENFLOW_FIELDS, dps_slice_cut(&text, '['));
    if (!name)
        return false;
    *place = place_of(name);
    struct dps_slice range = dps_slice_cut(&text, ']');
    if (text.len || !range.len)
        return !text.len && place->bits;

    uint64_t first, last;
    if (!dps_read_u64(dps_slice_cut(&range, '.'), &first))
        return false;
    last = first;
    if (range.len && !(dps_slice_eat(&range, ".") && dps_read_u64(range, &last)))
        return false;
    if (first > last || last >= place->bits)
        return false;
    place->offset += (uint8_t)first;
    place->bits = (uint8_t)(last - first + 1);
    return true;
}

bool dps_read_port(struct dps_slice text, uint64_t *port)
{
    if (dps_read_u64(text, port))
        return true;
    int index = dps_slice_index(text, "unset in_port table normal flood all controller local any");
    *port = index < 0 ? UINT16_MAX : 0xfff7 + (unsigned)index;
    return index >= 0 || dps_slice_equal_nocase(text, DPS_SLICE("none"));
}

static dps_u128 ones(unsigned bits)
{
    return bits < WIDEST ? ((dps_u128)1 << bits) - 1 : ~(dps_u128)0;
}

static bool narrow(const struct dps_wide *wide, dps_u128 *number)
{
    uint64_t high = 0;
    for (size_t i = 2; i < DPS_WIDE_LIMBS; i++)
        high |= wide->limbs[i];
    *number = (dps_u128)wide->limbs[1] << 64 | wide->limbs[0];
    return !high;
}

static bool read_flags(const struct dps_flow_key *key, struct dps_slice text, struct dps_bits *bits)
{
    struct dps_flag_bits flags;
    if (!text.len || !dps_read_flags(key->flags, text, &flags) || flags.has_unknown)
        return false;
    bits->value = flags.value;
    bits->mask = flags.mask == UINT64_MAX ? bits->mask : flags.mask;
    return true;
}

static bool read_fragment(struct dps_slice text, struct dps_bits *bits)
{
    static const uint8_t values[] = { 0, 1, 1, 3, 0 }, masks[] = { 3, 1, 3, 3, 2 };
    int index = dps_slice_index(text, "no yes first later not_later");
    if (index < 0)
        return false;
    bits->value = values[index];
    bits->mask = masks[index];
    return true;
}

static bool read_value(const struct dps_flow_key *key, struct dps_field_bits place,
                       struct dps_slice text, struct dps_bits *bits)
{
    bits->mask = ones(place.bits);
    if (key->type == DPS_FLAGS)
        return read_flags(key, text, bits);
    if (place.field == DPS_FIELD_IP_FRAG)
        return read_fragment(text, bits);
    if (key->type == DPS_WORD) {
        uint64_t port;
        bool known = dps_read_port(text, &port);
        bits->value = port;
        return known;
    }
    struct dps_masked masked;
    if (key->type == DPS_INT || key->type == DPS_MASKED
            ? !dps_read_masked(text, place.bits, &masked)
            : !dps_read_typed(key->type, key, text, &masked))
        return false;
    return narrow(&masked.value, &bits->value) && narrow(&masked.mask, &bits->mask);
}

static bool move_to(struct dps_field_bits place, struct dps_bits *bits)
{
    if ((bits->value | bits->mask) & ~ones(place.bits))
        return false;
    bits->field = place.field;
    bits->mask <<= place.offset;
    /* The two bits of ECN are a field of their own. */
    if (place.field == DPS_FIELD_IP_TOS)
        bits->mask &= 0xfc;
    bits->value = bits->value << place.offset & bits->mask;
    return true;
}

bool dps_read_field(const struct dps_keyword *name, struct dps_slice text, struct dps_bits *bits)
{
    struct dps_field_bits place = place_of(name);
    if (!place.bits || !read_value(name->key, place, text, bits))
        return false;
    /* dl_vlan and vlan_pcp say that there is a tag, except that dl_vlan=0xffff says the reverse. */
    bool implies_tag = place.field == DPS_FIELD_VLAN_TCI && place.bits < 13;
    if (implies_tag && !place.offset && bits->value == UINT16_MAX) {
        *bits = (struct dps_bits){ 0, UINT16_MAX, place.field };
        return true;
    }
    if (!move_to(place, bits))
        return false;
    bits->value |= implies_tag ? DPS_VLAN_PRESENT : 0;
    bits->mask |= implies_tag ? DPS_VLAN_PRESENT : 0;
    /* Even with an empty mask, a tunnel option must be present. */
    return bits->mask || name->key->bits <= WIDEST;
}

bool dps_read_load(struct dps_field_bits place, struct dps_slice text, struct dps_bits *bits)
{
    struct dps_wide value;
    bits->mask = ones(place.bits);
    return dps_read_wide(text, &value) && narrow(&value, &bits->value) && move_to(place, bits);
}

struct dps_slice dps_field_name(uint16_t field)
{
    return dps_slice_of(field < DPS_N_SPECIAL_FIELDS ? ""
                                                     : names[field - DPS_N_SPECIAL_FIELDS].text);
}
