#include "ovs/flow/model/field.h"

#include <inttypes.h>

#include "ovs/flow/parse/pair.h"
#include "ovs/flow/parse/value.h"

#define VLAN_ID_BITS 12
#define NO_VLAN 0xffff

/* In the order of their values and masks in read_fragment(). */
#define FRAGMENT_WORDS "no yes first later not_later"

bool dps_read_subfield(struct dps_slice text, struct dps_subfield *subfield)
{
    size_t len = text.len;
    struct dps_slice word = dps_slice_cut(&text, '[');
    const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_FIELDS, word);
    if (!name || !name->key->at)
        return false;
    *subfield = dps_whole_field(name);
    struct dps_slice range = dps_slice_cut(&text, ']');
    /* The bit that says that there is a tag is part of a value of vlan_vid, but not of its bits. */
    if (word.len < len && subfield->at == 64 * DPS_SLOT_VLAN_TCI &&
        subfield->bits == VLAN_ID_BITS + 1)
        subfield->bits = VLAN_ID_BITS;
    if (text.len || !range.len)
        return !text.len;

    uint64_t first, last;
    if (!dps_read_u64(dps_slice_cut(&range, '.'), &first))
        return false;
    last = first;
    if (range.len && !(dps_slice_eat(&range, ".") && dps_read_u64(range, &last)))
        return false;
    if (first > last || last >= subfield->bits)
        return false;
    subfield->at += (uint32_t)first;
    subfield->bits = (uint32_t)(last - first + 1);
    return true;
}

/* 'n' bits from the position 'at' on.  It reads no limb that has none of them. */
static uint64_t bits_at(const uint64_t *limbs, unsigned at, unsigned n)
{
    uint64_t bits = limbs[at / 64] >> at % 64;
    if (at % 64 + n > 64)
        bits |= limbs[at / 64 + 1] << (64 - at % 64);
    return bits & dps_low_bits(n);
}

bool dps_set_field(struct dps_subfield field, const uint64_t *value, const uint64_t *mask,
                   struct dps_match *terms)
{
    bool fits = true;
    for (unsigned done = 0, n; done < field.bits; done += n) {
        unsigned at = field.at + done;
        n = DPS_MIN(64 - at % 64, field.bits - done);
        struct dps_match_term term = { at / 64, bits_at(value, done, n) << at % 64,
                                       bits_at(mask, done, n) << at % 64 };
        term.mask &= field.field->key->kept ?: UINT64_MAX;
        term.value &= term.mask;
        /* A port is one value, however many bits the field's name gives it. */
        if (dps_slot_is_port(term.slot) && term.mask == dps_low_bits(field.field->key->bits))
            term = (struct dps_match_term){ term.slot, dps_narrow_port(term.value), UINT64_MAX };
        fits &= dps_match_set_term(terms, term);
    }
    /* Even with an empty mask, a tunnel option must be present. */
    uint64_t option = field.at >= 64 * DPS_SLOT_TUN_OPTIONS ? DPS_BIT(field.field->number) : 0;
    return fits && dps_match_set_term(
                       terms, (struct dps_match_term){ DPS_SLOT_TUN_OPTION_MAP, option, option });
}

void dps_get_field(struct dps_subfield field, struct dps_terms terms, struct dps_masked *bits)
{
    uint64_t values[DPS_WIDE_LIMBS + 1], masks[DPS_WIDE_LIMBS + 1];
    unsigned offset = field.at % 64;
    for (unsigned i = 0; 64 * i < offset + field.bits; i++) {
        struct dps_match_term term = dps_terms_at(terms, field.at / 64 + i);
        values[i] = term.value;
        masks[i] = term.mask;
    }
    *bits = (struct dps_masked){ .bits = field.bits };
    for (unsigned done = 0; done < field.bits; done += 64) {
        unsigned n = DPS_MIN(64U, field.bits - done);
        bits->value.limbs[done / 64] = bits_at(values, offset + done, n);
        bits->mask.limbs[done / 64] = bits_at(masks, offset + done, n);
    }
}

static bool set_narrow(struct dps_subfield field, uint64_t value, uint64_t mask,
                       struct dps_match *terms)
{
    return !((value | mask) & ~dps_low_bits(field.bits)) &&
           dps_set_field(field, &value, &mask, terms);
}

static bool set_wide(struct dps_subfield field, const struct dps_masked *bits,
                     struct dps_match *terms)
{
    uint64_t excess = 0;
    for (unsigned i = field.bits / 64; i < DPS_WIDE_LIMBS; i++) {
        uint64_t used = i == field.bits / 64 ? dps_low_bits(field.bits % 64) : 0;
        excess |= (bits->value.limbs[i] | bits->mask.limbs[i]) & ~used;
    }
    return !excess && dps_set_field(field, bits->value.limbs, bits->mask.limbs, terms);
}

bool dps_read_load(struct dps_subfield field, struct dps_slice text, struct dps_match *terms)
{
    if (field.bits > 64) {
        struct dps_masked bits;
        return dps_read_masked(text, field.bits, &bits) && set_wide(field, &bits, terms);
    }
    size_t len = text.len;
    struct dps_slice digits = dps_slice_cut(&text, '/');
    uint64_t value, mask = dps_low_bits(field.bits);
    return dps_read_u64(digits, &value) && (digits.len == len || dps_read_u64(text, &mask)) &&
           set_narrow(field, value, mask, terms);
}

static bool read_flags(struct dps_subfield field, struct dps_slice text, struct dps_match *terms)
{
    struct dps_flag_bits flags;
    if (!text.len || !dps_read_flags(field.field->key->flags, text, &flags) || flags.has_unknown)
        return false;
    return set_narrow(field, flags.value,
                      flags.mask == UINT64_MAX ? dps_low_bits(field.bits) : flags.mask, terms);
}

static bool read_fragment(struct dps_subfield field, struct dps_slice text, struct dps_match *terms)
{
    static const uint8_t values[] = { 0, 1, 1, 3, 0 }, masks[] = { 3, 1, 3, 3, 2 };
    int index = dps_slice_index(text, FRAGMENT_WORDS);
    return index >= 0 && set_narrow(field, values[index], masks[index], terms);
}

/* (NAMESPACE,TYPE) */
static bool read_packet_type(struct dps_subfield field, struct dps_slice text,
                             struct dps_match *terms)
{
    uint64_t space, type;
    return dps_slice_eat(&text, "(") && dps_read_u64(dps_slice_cut(&text, ','), &space) &&
           dps_read_u64(dps_slice_cut(&text, ')'), &type) && (space | type) <= UINT16_MAX &&
           set_narrow(field, space << 16 | type, UINT32_MAX, terms);
}

/* dl_vlan and vlan_pcp say that there is a tag, except that dl_vlan=0xffff says the reverse. */
static bool read_part_of_tag(struct dps_subfield field, struct dps_slice text,
                             struct dps_match *terms)
{
    uint64_t slot = field.at / 64, value;
    if (field.bits == VLAN_ID_BITS && dps_read_u64(text, &value) && value == NO_VLAN)
        return dps_match_set_term(terms, (struct dps_match_term){ slot, 0, UINT16_MAX });
    return dps_read_load(field, text, terms) &&
           dps_match_set_term(terms,
                              (struct dps_match_term){ slot, DPS_VLAN_PRESENT, DPS_VLAN_PRESENT });
}

bool dps_read_field(struct dps_subfield field, struct dps_slice text,
                    const struct dps_port_reader *ports, struct dps_match *terms)
{
    const struct dps_flow_key *key = field.field->key;
    uint64_t slot = field.at / 64, port;
    struct dps_masked bits;
    if (field.bits < key->bits)
        return dps_read_load(field, text, terms);
    if (dps_slot_is_port(slot))
        return dps_read_port(ports, text, &port) &&
               dps_match_set_term(terms, (struct dps_match_term){ slot, port, UINT64_MAX });
    if (key->type == DPS_IP || key->type == DPS_MAC)
        return dps_read_typed(key->type, key, text, &bits)
                   ? bits.bits == field.bits &&
                         dps_set_field(field, bits.value.limbs, bits.mask.limbs, terms)
                   : dps_slice_starts(text, "0x") && dps_read_load(field, text, terms);
    if (key->type == DPS_FLAGS)
        return read_flags(field, text, terms);
    if (slot == DPS_SLOT_IP_FRAG)
        return read_fragment(field, text, terms);
    if (slot == DPS_SLOT_PACKET_TYPE)
        return read_packet_type(field, text, terms);
    if ((slot == DPS_SLOT_VLAN_TCI || slot == DPS_SLOT_INNER_VLAN_TCI) && key->bits <= VLAN_ID_BITS)
        return read_part_of_tag(field, text, terms);
    /* A tunnel option without a value only has to be present. */
    bool is_bare_option = slot >= DPS_SLOT_TUN_OPTIONS && !text.len;
    return dps_read_load(field, is_bare_option ? DPS_SLICE("0/0") : text, terms);
}

static void put_flags(struct dps_buf *buf, const char *names, uint64_t flags)
{
    const char *separator = "";
    for (struct dps_slice rest = dps_slice_of(names); rest.len; flags >>= 1) {
        struct dps_slice name = dps_slice_cut(&rest, ' ');
        if (flags & 1) {
            dps_buf_printf(buf, "%s%.*s", separator, DPS_SLICE_ARGS(name));
            separator = "|";
        }
    }
    dps_buf_puts(buf, *separator ? "" : "0");
}

static void put_hex(struct dps_buf *buf, const struct dps_wide *number)
{
    size_t top = DPS_WIDE_LIMBS - 1;
    while (top && !number->limbs[top])
        top--;
    dps_buf_printf(buf, "%#" PRIx64, number->limbs[top]);
    while (top--)
        dps_buf_printf(buf, "%016" PRIx64, number->limbs[top]);
}

static void put_number(struct dps_buf *buf, const struct dps_flow_key *key,
                       const struct dps_wide *number, unsigned bits)
{
    uint64_t low = number->limbs[0], slot = key->at / 64;
    bool is_whole = bits == key->bits;
    if (is_whole && key->type == DPS_IP) {
        dps_put_ip(buf, number, bits);
    } else if (is_whole && key->type == DPS_MAC) {
        for (int shift = DPS_MAC_BITS - 8; shift >= 0; shift -= 8)
            dps_buf_printf(buf, "%02x%s", (uint8_t)(low >> shift), shift ? ":" : "");
    } else if (is_whole && key->flags) {
        put_flags(buf, key->flags, low);
    } else if (is_whole && slot == DPS_SLOT_IP_FRAG) {
        dps_buf_puts(buf, low & DPS_LATER_FRAGMENT ? "later" : low ? "first" : "no");
    } else if (is_whole && slot == DPS_SLOT_PACKET_TYPE) {
        dps_buf_printf(buf, "(%" PRIu64 ",%#" PRIx64 ")", low >> 16, low & UINT16_MAX);
    } else if (bits == 1 || (key->bits <= 24 && slot != DPS_SLOT_ETH_TYPE &&
                             !(key->bits == 16 &&
                               (slot == DPS_SLOT_VLAN_TCI || slot == DPS_SLOT_INNER_VLAN_TCI)))) {
        dps_buf_put_u64(buf, low);
    } else {
        put_hex(buf, number);
    }
}

void dps_put_field_value(struct dps_buf *buf, const struct dps_flow_key *key,
                         const struct dps_masked *bits)
{
    struct dps_wide all;
    dps_wide_set_ones(&all, bits->bits);
    put_number(buf, key, &bits->value, bits->bits);
    if (dps_wide_compare(&bits->mask, &all)) {
        dps_buf_putc(buf, '/');
        put_number(buf, key, &bits->mask, bits->bits);
    }
}
