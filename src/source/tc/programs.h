/* The programs on the tcx and netkit hooks of a namespace.  They count nothing, and the kernel
 * sends no notice when they come or go. */
#pragma once

#include "source/tc/rows.h"

/* Gives each a row, and tells what has changed since the search before. */
int dps_tc_programs_search(struct dps_tc_namespace *netns, struct dps_error *err);
