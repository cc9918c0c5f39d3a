#include "ovs/flow/analysis/match_key.h"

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
        dps_match_read(&match, dissector->flow, ports, &leftovers);
        dps_buf_putc(key, (int)match.n);
        dps_buf_put_slice(key, dps_match_bytes(&match));
    } else {
        read_datapath(dissector, &leftovers);
    }
    put_sorted_lines(dps_buf_slice(&leftovers), key);
    key->failed |= leftovers.failed;
    dps_buf_free(&leftovers);
}
