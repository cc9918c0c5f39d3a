#include "ovs/flow/analysis/match.h"

#define FIRST_RESERVED_PORT 0xff00

bool dps_match_set_term(struct dps_match *match, struct dps_match_term term)
{
    if (!term.mask)
        return true;
    size_t i = match->n;
    while (i && match->terms[i - 1].slot >= term.slot)
        i--;
    struct dps_match_term *at = &match->terms[i];
    if (i < match->n && at->slot == term.slot) {
        at->value = (at->value & ~term.mask) | term.value;
        at->mask |= term.mask;
        return true;
    }
    if (match->n == DPS_MAX_TERMS)
        return false;
    memmove(at + 1, at, (match->n++ - i) * sizeof *at);
    *at = term;
    return true;
}

bool dps_match_set(struct dps_match *match, const struct dps_bits *bits)
{
    uint64_t slot = DPS_SLOT_OF(bits->field);
    return dps_match_set_term(match, (struct dps_match_term){ slot, (uint64_t)bits->value,
                                                              (uint64_t)bits->mask }) &&
           dps_match_set_term(match,
                              (struct dps_match_term){ slot + 1, (uint64_t)(bits->value >> 64),
                                                       (uint64_t)(bits->mask >> 64) });
}

struct dps_terms dps_terms_copy(struct dps_terms terms, struct dps_arena *arena)
{
    struct dps_slice bytes = { (const char *)terms.at, terms.n * sizeof *terms.at };
    return (struct dps_terms){ (const void *)dps_slices_join(arena, &bytes, 1).at, terms.n };
}

static bool set_exact(struct dps_match *match, enum dps_flow_field field, uint64_t value,
                      uint64_t mask)
{
    return dps_match_set_term(match, (struct dps_match_term){ DPS_SLOT_OF(field), value, mask });
}

static bool add_protocol(struct dps_match *match, const struct dps_flow_key *key)
{
    if (!key->eth_type)
        return set_exact(match, DPS_FIELD_PACKET_TYPE, 0, UINT32_MAX);
    return set_exact(match, DPS_FIELD_ETH_TYPE, key->eth_type, UINT16_MAX) &&
           (!key->ip_proto || set_exact(match, DPS_FIELD_IP_PROTO, key->ip_proto, UINT8_MAX));
}

struct dps_slice dps_port_text(const struct dps_port_reader *reader, struct dps_slice text)
{
    uint64_t port;
    if (!reader || (dps_read_port(text, &port) && port >= FIRST_RESERVED_PORT))
        return text;
    return reader->read(reader->arg, text);
}

uint64_t dps_hash_name(struct dps_slice text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ (unsigned char)text.at[i]) * UINT64_C(0x100000001b3);
    /* Mix once more, or the sums of the hashes of short names would often agree. */
    return (hash ^ hash >> 29) * (hash | 1);
}

static bool add_port(struct dps_match *match, enum dps_flow_field field, struct dps_slice text)
{
    uint64_t port;
    if (dps_read_port(text, &port))
        return port <= UINT16_MAX && set_exact(match, field, port, UINT64_MAX);
    /* What is blanked out may stand for several ports. */
    text = dps_unquote(text);
    if (!text.len || dps_slice_chr(text, '<') || dps_slice_chr(text, '*') ||
        dps_slice_only(text, "xX"))
        return false;
    return set_exact(match, field, dps_hash_name(text) | UINT64_C(1) << 63, UINT64_MAX);
}

static bool add_item(struct dps_match *match, const struct dps_flow_item *item,
                     const struct dps_port_reader *ports)
{
    const struct dps_keyword *name = item->name;
    struct dps_slice text = item->pair.value;
    struct dps_bits bits;
    if (!name) {
        struct dps_field_bits place;
        return dps_read_place(item->pair.key, &place) && place.field != DPS_FIELD_IN_PORT &&
               dps_read_load(place, text, &bits) && dps_match_set(match, &bits);
    }
    if (name->key->role == DPS_FLOW_ROLE_PROTOCOL)
        return add_protocol(match, name->key);
    if (name->key->type == DPS_WORD) {
        struct dps_slice usual = dps_slice_of(name->usual->text);
        struct dps_field_bits place;
        if (dps_field_is_port(usual) && dps_read_place(usual, &place))
            return add_port(match, place.field, dps_port_text(ports, text));
        if (dps_slice_is(usual, "packet_type"))
            return dps_slice_is(text, "(0,0)") &&
                   set_exact(match, DPS_FIELD_PACKET_TYPE, 0, UINT32_MAX);
    }
    return dps_read_field(name, text, &bits) && dps_match_set(match, &bits);
}

/* The conditions that no term can hold go to 'leftovers', a line each, unless that is NULL. */
static void read_openflow(struct dps_match *match, struct dps_dissector *dissector,
                          const struct dps_port_reader *ports, struct dps_buf *leftovers)
{
    match->n = 0;
    match->partial = false;
    const dps_items *items = dps_dissect_match(dissector);
    DPS_EACH (item, items) {
        /* An unknown key may be a condition, which narrows what the flow matches. */
        match->partial |= item->section == DPS_SECTION_UNKNOWN;
        if (item->section != DPS_SECTION_MATCH ||
            dps_flow_role_of(item->name) == DPS_FLOW_ROLE_PRIORITY || add_item(match, item, ports))
            continue;
        match->partial = true;
        struct dps_slice key = item->name ? dps_slice_of(item->name->usual->text) : item->pair.key;
        if (leftovers)
            dps_buf_printf(leftovers, "%.*s=%.*s\n", DPS_SLICE_ARGS(key),
                           DPS_SLICE_ARGS(item->pair.value));
    }
    /* Each version of OpenFlow says "no tag" with another mask. */
    struct dps_match_term vlan = dps_match_get(match, DPS_FIELD_VLAN_TCI);
    if (vlan.mask & DPS_VLAN_PRESENT && !vlan.value)
        set_exact(match, DPS_FIELD_VLAN_TCI, 0, UINT16_MAX);
}

void dps_match_read(struct dps_match *match, struct dps_dissector *dissector)
{
    read_openflow(match, dissector, NULL, NULL);
}

bool dps_read_leaf(const struct dps_value *leaf, struct dps_masked *masked)
{
    struct dps_flag_bits flags;
    if (!leaf->key || !leaf->key->flags)
        return dps_read_typed(leaf->type, leaf->key, leaf->text, masked);
    if (!dps_read_flags(leaf->key->flags, leaf->text, &flags) || flags.has_unknown)
        return false;
    *masked = (struct dps_masked){ { { flags.value } }, { { flags.mask } } };
    return true;
}

/* A dump made with -m also shows the fields and bits that are not matched. */
static void put_datapath_value(struct dps_buf *text, const struct dps_value *value)
{
    size_t start = text->len;
    dps_buf_put_slice(text, value->name);
    dps_buf_putc(text, '(');
    size_t inside = text->len;
    struct dps_masked masked;
    if (value->type == DPS_OBJECT || value->type == DPS_LIST) {
        for (const struct dps_value *member = value->first; member; member = member->next)
            put_datapath_value(text, member);
    } else if (dps_read_leaf(value, &masked)) {
        bool exact = !dps_slice_chr(value->text, '/') && !(value->key && value->key->flags);
        for (size_t i = 0; i < DPS_WIDE_LIMBS; i++) {
            uint64_t mask = masked.mask.limbs[i], limb = masked.value.limbs[i] & mask;
            if (!mask || (exact && i && !limb))
                continue;
            dps_buf_put_u64(text, i);
            dps_buf_putc(text, ':');
            dps_put_hex(text, limb);
            dps_buf_putc(text, '/');
            dps_put_hex(text, mask);
            dps_buf_putc(text, ',');
        }
    } else {
        dps_buf_put_slice(text, value->text);
    }
    if (text->len == inside)
        text->len = start;
    else
        dps_buf_putc(text, ')');
}

/* Appends a line for each field that is matched. */
static void read_datapath(struct dps_dissector *dissector, struct dps_buf *lines)
{
    dps_items *items = dps_dissect_match(dissector);
    DPS_EACH (item, items) {
        size_t start = lines->len;
        if (item->section == DPS_SECTION_MATCH)
            put_datapath_value(lines, dps_item_value(dissector, item));
        dps_buf_puts(lines, lines->len > start ? "\n" : "");
    }
}

static int compare_slices(const void *a, const void *b)
{
    return dps_slice_compare(*(const struct dps_slice *)a, *(const struct dps_slice *)b);
}

static void put_sorted_lines(struct dps_slice text, struct dps_buf *key)
{
    DPS_ARRAY(struct dps_slice) lines = { 0 };
    while (text.len && !key->failed)
        key->failed = !dps_array_push(&lines, dps_slice_cut(&text, '\n'));
    dps_array_sort(&lines, compare_slices);
    DPS_EACH (line, &lines) {
        dps_buf_put_slice(key, *line);
        dps_buf_putc(key, '\n');
    }
    dps_array_free(&lines);
}

void dps_put_match_key(struct dps_dissector *dissector, const struct dps_port_reader *ports,
                       struct dps_buf *key)
{
    struct dps_buf leftovers = { 0 };
    if (dissector->flow->kind == DPS_OPENFLOW) {
        struct dps_match match;
        read_openflow(&match, dissector, ports, &leftovers);
        dps_buf_putc(key, (int)match.n);
        dps_buf_put_slice(key, dps_match_bytes(&match));
    } else {
        read_datapath(dissector, &leftovers);
    }
    put_sorted_lines(dps_buf_slice(&leftovers), key);
    key->failed |= leftovers.failed;
    dps_buf_free(&leftovers);
}
