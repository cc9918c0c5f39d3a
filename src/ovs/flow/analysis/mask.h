/* The mask of a datapath flow: which bits of which fields it matches.  The datapath keeps a table
 * for each mask and may have to try all of them, so their number is what a lookup costs. */
#pragma once

#include "ovs/flow/analysis/groups.h"

/* The mask as text, the same with and without -m: "in_port,eth(src),ipv4(dst/24,frag)". */
dps_key_maker dps_key_mask;

/* Appends the match of the dissector's flow, without the fields that -m shows as wildcards. */
void dps_put_short_match(struct dps_buf *buf, struct dps_dissector *dissector);
