/* A field whose mask is 0 is not matched on.  dpctl/dump-flows leaves such fields out, but with -m
 * it shows them, with the values of the packet that the flow was made for. */
#pragma once

#include "flow/parse/dissect.h"

/* The item's value without the parts that are wholly wildcarded, or NULL if nothing is left. */
const struct dps_value *dps_item_without_wildcards(struct dps_dissector *dissector,
                                                   struct dps_item *item);

/* For an OpenFlow field.  It decodes only a value whose mask could be 0. */
static inline bool dps_item_is_wildcard(struct dps_dissector *dissector, struct dps_item *item)
{
    struct dps_slice text = item->pair.value;
    return dps_is_one_of(dps_slice_last(text), "0:") && dps_slice_chr(text, '/') &&
           !dps_item_without_wildcards(dissector, item);
}
