/* Chooses flows by a regular expression on what OVN says of them. */
#pragma once

#include "ovs/flow/analysis/owners.h"

/* Narrows the dump's selection. */
int dps_select_by_owner(struct dps_dump *dump, const struct dps_owners *owners, const char *regex,
                        struct dps_error *err);
