/* Sums of counters as members of a JSON object.  What the dump does not tell is null. */
#pragma once

#include "ovs/flow/analysis/drops.h"
#include "ovs/flow/view/view.h"

/* Opens a view's object, with the number of damaged flows in its inputs, and the names of their
 * bridges if they have several. */
void dps_json_open_view(struct dps_buf *out, const struct dps_flow_view *view);

/* The key "bridge", if the dump's input has several. */
void dps_json_bridge(struct dps_buf *out, const struct dps_dump *dump);

void dps_json_totals(struct dps_buf *out, const struct dps_totals *totals);

/* Appends the totals of the lost packets, those by kind, and the packets of the other fates that
 * have any. */
void dps_json_drop_sums(struct dps_buf *out, const struct dps_drop_sums *sums);

void dps_json_line_and_counters(struct dps_buf *out, const struct dps_flow *flow);

/* The flow's line, counters and text; and its names in OVN, unless 'owners' is NULL. */
void dps_json_flow(struct dps_buf *out, const struct dps_flow *flow,
                   const struct dps_owners *owners);

/* An object with just the members of dps_json_flow(). */
void dps_json_flow_object(struct dps_buf *out, const char *key, const struct dps_flow *flow,
                          const struct dps_owners *owners);

/* The stages of a table in OVN. */
void dps_json_stages(struct dps_buf *out, const struct dps_owners *owners, struct dps_slice table);
