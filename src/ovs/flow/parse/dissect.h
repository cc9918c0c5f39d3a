/* Takes a flow apart: into its top-level pairs, and each of those into a value when it is asked
 * for.  Whatever is not understood stays as it was written. */
#pragma once

#include "ovs/flow/parse/forms.h"

/* Turns to another flow.  All items and values so far become invalid. */
void dps_dissector_start(struct dps_dissector *dissector, const struct dps_flow *flow);
void dps_dissector_free(struct dps_dissector *dissector);

/* The pairs before the word "actions" and after it, in the order of the text. */
dps_items *dps_dissect_head(struct dps_dissector *dissector);
dps_items *dps_dissect_tail(struct dps_dissector *dissector);

/* The pairs of the match, and perhaps others.  This is less work than dps_dissect_head(), which
 * replaces these items if it is called later. */
dps_items *dps_dissect_match(struct dps_dissector *dissector);

/* Decodes an item on first use.  Never NULL. */
const struct dps_value *dps_item_value(struct dps_dissector *dissector, struct dps_flow_item *item);

/* The first item of the head with that key, or NULL. */
struct dps_flow_item *dps_dissect_find(struct dps_dissector *dissector, const char *key);

/* The text of that item's value; empty if there is no such item. */
static inline struct dps_slice dps_dissect_text(struct dps_dissector *dissector, const char *key)
{
    const struct dps_flow_item *item = dps_dissect_find(dissector, key);
    return item ? item->pair.value : DPS_SLICE("");
}

/* Calls 'visit' for each of the flow's actions, however deeply it is nested. */
void dps_dissect_each_action(struct dps_dissector *dissector,
                             void (*visit)(void *arg, const struct dps_value *action), void *arg);
