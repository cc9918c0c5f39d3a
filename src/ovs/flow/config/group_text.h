/* Finds the end of a group that a terminal or a person has spread over lines.  The reader of flows
 * needs this too, since a piece of a group may look like a flow. */
#pragma once

#include "ovs/flow/read/lines.h"

#define DPS_GROUP_KEY "group_id="

/* False if the text of a group has been cut short, as far as that shows. */
bool dps_is_whole_group(struct dps_slice text);

/* Fills 'text' with 'first' and the lines of '*rest' that continue it, and takes those off. */
void dps_unwrap_group(struct dps_buf *text, struct dps_slice first, struct dps_slice *rest);

/* If 'line' starts with a group, moves 'lines' past the rest of that, and returns true. */
bool dps_skip_group(struct dps_lines *lines, struct dps_slice line, struct dps_buf *scratch);
