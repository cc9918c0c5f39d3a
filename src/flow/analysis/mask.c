#include "flow/analysis/mask.h"

/* Appends nothing for an exact match, and returns false if the field is not matched at all. */
static bool put_flags_mask(struct dps_buf *key, const struct dps_value *value)
{
    struct dps_flag_bits flags;
    if (!dps_read_flags(value->key->flags, value->text, &flags) || flags.mask == UINT64_MAX)
        return true;
    dps_buf_puts(key, "/0x");
    dps_put_hex(key, flags.mask);
    return flags.mask;
}

static bool put_leaf_mask(struct dps_buf *key, const struct dps_value *value)
{
    struct dps_masked masked;
    struct dps_wide low, high;
    if (value->type == DPS_FLAGS)
        return put_flags_mask(key, value);
    const char *slash = dps_slice_chr(value->text, '/');
    if (!slash || !dps_read_typed(value->type, value->key, value->text, &masked))
        return value->type != DPS_FLAG;
    if (!dps_wide_compare(&masked.mask, &(struct dps_wide){ 0 }))
        return false;

    dps_masked_bounds(&masked, &low, &high);
    int prefix = value->type == DPS_IP ? dps_masked_prefix(&masked) : -1;
    if (!dps_wide_compare(&low, &high))
        return true;
    if (prefix >= 0)
        dps_buf_printf(key, "/%d", prefix);
    else
        dps_buf_put_slice(key, dps_slice_span(slash, dps_slice_end(value->text)));
    return true;
}

static void put_mask(struct dps_buf *key, const struct dps_value *value)
{
    size_t start = key->len;
    if (start && key->data[start - 1] != '(')
        dps_buf_putc(key, ',');
    dps_buf_put_slice(key, value->name);
    bool matched;
    if (value->type < DPS_OBJECT) {
        matched = put_leaf_mask(key, value);
    } else {
        dps_buf_putc(key, '(');
        size_t opened = key->len;
        for (const struct dps_value *member = value->first; member; member = member->next)
            put_mask(key, member);
        matched = key->len > opened;
        dps_buf_putc(key, ')');
    }
    if (!matched)
        key->len = start;
}

void dps_key_mask(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    dps_items *head = dps_dissect_head(dissector);
    DPS_EACH (item, head) {
        if (item->section == DPS_SECTION_MATCH)
            put_mask(key, dps_item_value(dissector, item));
    }
}

void dps_put_short_match(struct dps_buf *buf, struct dps_dissector *dissector)
{
    dps_items *head = dps_dissect_head(dissector);
    size_t start = buf->len;
    DPS_EACH (item, head) {
        size_t len = buf->len;
        if (item->section == DPS_SECTION_MATCH)
            put_mask(buf, dps_item_value(dissector, item));
        if (buf->len == len)
            continue;
        buf->len = len;
        dps_buf_puts(buf, len > start ? "," : "");
        dps_buf_put_slice(buf, item->pair.text);
    }
    buf->failed |= dissector->failed;
}
