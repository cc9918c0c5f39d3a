/* The paths as tables of a report. */
#pragma once

#include "analysis/follow/paths.h"

/* The keys of the tables, by which a view that draws the paths can leave them out. */
#define DPS_PATHS_TABLE "paths"
#define DPS_PATH_HOPS_TABLE "path_hops"

void dps_describe_paths(struct dps_result_tables *results, const struct dps_paths *paths);
