/* The sentences about drops that the summary, the view "drops" and the page share.  They leave the
 * escaping to the caller. */
#pragma once

#include "ovs/flow/analysis/drops.h"
#include "ovs/flow/view/view.h"

/* Appends "104 by ACLs, 48 by port security", the largest first; or nothing if all of the
 * packets were dropped by flows of no known kind. */
void dps_put_drop_kinds(struct dps_buf *out, const struct dps_drop_sums *sums, enum dps_fate fate);

/* Appends "12 packets rejected" and the like.  For lost packets, their kinds follow. */
void dps_put_fate_title(struct dps_buf *out, const struct dps_drop_sums *sums, enum dps_fate fate);

/* Appends " in table 9 (STAGE), priority 50, cookie 0x1", " at recirc_id(0x2)", or nothing. */
void dps_put_drop_place(struct dps_buf *out, const struct dps_drop_context *context,
                        const struct dps_drop *drop);
