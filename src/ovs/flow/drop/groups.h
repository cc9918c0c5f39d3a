/* Works out where each group of a bridge sends its packets. */
#pragma once

#include "ovs/flow/dump.h"

/* Fills 'dump->config.group_exits'.  The dump's tables must have their names.  False if memory ran
 * out. */
bool dps_find_group_exits(struct dps_dump *dump);

/* Appends "group 6 has no bucket that outputs" or the like. */
void dps_put_dead_group(struct dps_buf *out, uint32_t id, bool has_buckets);
