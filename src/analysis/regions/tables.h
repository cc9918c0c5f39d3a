/* The tables of the regions and marks that a program has named. */
#pragma once

#include "analysis/regions/state.h"

/* The visits and the marks must have been sorted. */
void dps_regions_describe(struct dps_result_tables *results, const struct dps_regions *regions);
