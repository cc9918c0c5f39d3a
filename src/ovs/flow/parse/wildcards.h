/* A field whose mask is 0 is not matched on.  dpctl/dump-flows leaves such fields out, but with -m
 * it shows them, with the values of the packet that the flow was made for. */
#pragma once

#include "ovs/flow/parse/dissect.h"

/* The item's value without the parts that are wholly wildcarded, or NULL if nothing is left. */
const struct dps_value *dps_item_without_wildcards(struct dps_dissector *dissector,
                                                   struct dps_flow_item *item);

/* Whether 'text' ends in /0, /0x0, /0.0.0.0, /:: or the like. */
static inline bool dps_has_zero_mask(struct dps_slice text)
{
    size_t start = text.len;
    while (start &&
           (text.at[start - 1] == '0' || text.at[start - 1] == '.' || text.at[start - 1] == ':'))
        start--;
    struct dps_slice before = dps_slice_take(text, start);
    return start < text.len && (dps_slice_ends(before, "/") || dps_slice_ends(before, "/0x"));
}

/* Whether an OpenFlow field is wholly wildcarded.  It decodes only a value whose mask is 0. */
static inline bool dps_item_is_wildcard(struct dps_dissector *dissector, struct dps_flow_item *item)
{
    return dps_has_zero_mask(item->pair.value) && !dps_item_without_wildcards(dissector, item);
}
