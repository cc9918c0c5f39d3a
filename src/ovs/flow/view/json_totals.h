/* What the JSON of all views shares: entries, flows and sums of counters.  What the dump does not
 * tell is null. */
#pragma once

#include "ovs/flow/analysis/drops.h"
#include "ovs/flow/view/view.h"

/* Opens a view's object, with the number of damaged flows in its inputs, and the names of their
 * bridges if they have several. */
void dps_json_open_view(struct dps_buf *out, const struct dps_flow_view *view);

/* The key "skipped", with the number of damaged flows. */
void dps_json_skipped(struct dps_buf *out, const struct dps_dump *dumps, size_t n_dumps);

/* The key "bridge", unless 'label' is NULL, as it is if the input has only one. */
void dps_json_bridge(struct dps_buf *out, const char *label);

/* Starts a new line in a list, and there opens an object with dps_json_bridge().  A long list is
 * written out as it grows. */
int dps_json_open_entry(struct dps_output *out, const char *label, struct dps_error *err);

void dps_json_totals(struct dps_buf *out, const struct dps_flow_totals *totals);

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
