/* What the HTML page opens with: the causes of drops and the owners of flows, each a link that
 * shows just its flows.  Such a link leads to a hidden element, which tells the script what to
 * show: data-name is its title, and data-flows or data-owners list the numbers of either. */
#pragma once

#include "ovs/flow/analysis/owners_charge.h"
#include "ovs/flow/view/view.h"

/* Appends a table of the largest causes for each fate that a packet has met. */
int dps_page_put_drops(struct dps_buf *out, const struct dps_flow_view *view,
                       const struct dps_dump *dump, struct dps_error *err);

/* An owner's number on the page is 'first_id' plus its index. */
void dps_page_put_owners(struct dps_buf *out, const struct dps_charges *charges, size_t first_id);

/* Whether the row of a flow names this owner.  The others say no more than the flow itself. */
static inline bool dps_page_names_owner(const struct dps_owner *owner)
{
    return owner->kind != DPS_OWNER_UNKNOWN && owner->kind != DPS_OWNER_FIXED_PIPELINE;
}
