#include "ovs/flow/parse/wildcards.h"

#include "ovs/flow/parse/odd_keys.h"

static bool is_wildcard(const struct dps_value *leaf)
{
    /* The kernel's eth() has no parts, where -m shows two wildcards. */
    if (leaf->type == DPS_FLAG)
        return leaf->key && leaf->key->type >= DPS_OBJECT;
    /* Even with an empty mask, a tunnel option must be present. */
    if (leaf->key && leaf->key->bits == DPS_TUNNEL_OPTION_BITS)
        return false;
    /* The name of a port may have a slash. */
    bool is_port =
        leaf->key && leaf->key->type == DPS_WORD && !dps_is_digit(dps_slice_first(leaf->text));
    return dps_has_zero_mask(leaf->text) && !is_port;
}

static bool is_all_wildcards(const struct dps_value *value)
{
    if (value->type < DPS_OBJECT)
        return is_wildcard(value);
    for (const struct dps_value *member = value->first; member; member = member->next) {
        if (!is_all_wildcards(member))
            return false;
    }
    return true;
}

/* The item's own value stays whole, because the JSON shows all of it. */
static const struct dps_value *copy_matched(struct dps_dissector *dissector,
                                            struct dps_value *parent, const struct dps_value *value)
{
    if (is_all_wildcards(value))
        return NULL;
    struct dps_value *copy =
        dps_form_leaf(dissector, parent, value->name, value->type, value->text);
    copy->key = value->key;
    for (const struct dps_value *member = value->first; member; member = member->next) {
        if (!dps_is_unknown_part(value, member))
            copy_matched(dissector, copy, member);
    }
    return copy;
}

const struct dps_value *dps_item_without_wildcards(struct dps_dissector *dissector,
                                                   struct dps_flow_item *item)
{
    const struct dps_value *value = dps_item_value(dissector, item);
    if (item->section != DPS_SECTION_MATCH)
        return value;
    if (value->type < DPS_OBJECT)
        return is_wildcard(value) ? NULL : value;
    bool is_whole = !dps_slice_chr(value->text, '/') && value->key->type != DPS_FORM_KEYS &&
                    !dissector->flow->has_odd_keys;
    return is_whole ? value : copy_matched(dissector, NULL, value);
}
