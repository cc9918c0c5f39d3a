/* What the views "summary" and "drops" say of a bridge's groups. */
#pragma once

#include "ovs/flow/dump.h"

/* Appends "12 groups, 30 buckets; they lead to tables 17 and 22; 1 drops all: group 32". */
void dps_put_group_sums(struct dps_buf *out, const struct dps_dump *dump);

/* Appends the member "groups", with the same facts, unless the input tells nothing of groups. */
void dps_json_group_sums(struct dps_buf *out, const struct dps_dump *dump);

/* Appends the members of dps_json_totals() for an input that has groups alone. */
void dps_json_unknown_totals(struct dps_buf *out);

size_t dps_count_dead_groups(const struct dps_bridge_config *config);
