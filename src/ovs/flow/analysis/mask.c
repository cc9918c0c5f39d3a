#include "ovs/flow/analysis/mask.h"

#include "ovs/flow/parse/wildcards.h"

/* Appends nothing for an exact match. */
static void put_leaf_mask(struct dps_buf *key, const struct dps_value *value)
{
    struct dps_flag_bits flags;
    if (value->type == DPS_FLAGS) {
        if (dps_read_flags(value->key->flags, value->text, &flags) && flags.mask != UINT64_MAX) {
            dps_buf_puts(key, "/0x");
            dps_put_hex(key, flags.mask);
        }
        return;
    }
    struct dps_masked masked;
    struct dps_wide low, high;
    const char *slash = dps_slice_chr(value->text, '/');
    if (!slash || !dps_read_typed(value->type, value->key, value->text, &masked))
        return;
    dps_masked_bounds(&masked, &low, &high);
    if (!dps_wide_compare(&low, &high))
        return;
    int prefix = value->type == DPS_IP ? dps_masked_prefix(&masked) : -1;
    if (prefix >= 0)
        dps_buf_printf(key, "/%d", prefix);
    else
        dps_buf_put_slice(key, dps_slice_from(value->text, slash));
}

static void put_mask(struct dps_buf *key, const struct dps_value *value)
{
    dps_buf_put_slice(key, value->name);
    if (value->type < DPS_OBJECT) {
        put_leaf_mask(key, value);
        return;
    }
    dps_buf_putc(key, '(');
    for (const struct dps_value *member = value->first; member; member = member->next) {
        put_mask(key, member);
        dps_buf_puts(key, member->next ? "," : "");
    }
    dps_buf_putc(key, ')');
}

static void put_field(struct dps_buf *buf, const struct dps_value *value)
{
    dps_buf_put_slice(buf, value->name);
    if (value->type == DPS_FLAG)
        return;
    /* The name is followed in the flow's text by its delimiter. */
    char delimiter = value->name.at[value->name.len];
    dps_buf_putc(buf, delimiter);
    if (value->type == DPS_OBJECT) {
        for (const struct dps_value *member = value->first; member; member = member->next) {
            put_field(buf, member);
            dps_buf_puts(buf, member->next ? "," : "");
        }
    } else {
        dps_buf_put_slice(buf, value->text);
    }
    dps_buf_puts(buf, delimiter == '(' ? ")" : "");
}

/* Calls 'put' for each field that is not wholly wildcarded, with commas between them. */
static void put_each_field(struct dps_buf *buf, struct dps_dissector *dissector,
                           void (*put)(struct dps_buf *buf, const struct dps_value *value))
{
    dps_items *head = dps_dissect_head(dissector);
    size_t start = buf->len;
    DPS_EACH (item, head) {
        const struct dps_value *value =
            item->section == DPS_SECTION_MATCH ? dps_item_without_wildcards(dissector, item) : NULL;
        if (!value)
            continue;
        dps_buf_puts(buf, buf->len > start ? "," : "");
        put(buf, value);
    }
    buf->failed |= dissector->failed;
}

void dps_key_mask(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    put_each_field(key, dissector, put_mask);
}

void dps_put_short_match(struct dps_buf *buf, struct dps_dissector *dissector)
{
    put_each_field(buf, dissector, put_field);
}
