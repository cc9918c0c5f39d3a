/* Finds the qdiscs of a namespace that can have filters, and lists those. */
#pragma once

#include "source/tc/rows.h"

/* Takes the notices that have come: of the filters that have gone, they have the final counts. */
void dps_tc_hooks_drain(struct dps_tc_namespace *netns);

int dps_tc_hooks_list(struct dps_tc_namespace *netns, struct dps_error *err);
