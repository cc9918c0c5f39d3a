/* Each of these describes what a model has found as tables. */
#pragma once

#include "analysis/analysis.h"
#include "render/result_table.h"
#include "series/stats.h"

void dps_describe_cost(struct dps_result_tables *results, const struct dps_cost *cost);
void dps_describe_regions(struct dps_result_tables *results, const struct dps_analysis *analysis);

/* The host, its cores, the processes, the BPF programs, and what moves with the CPU time. */
void dps_describe_usage(struct dps_result_tables *results, const struct dps_analysis *analysis);

/* The busiest rows of every other table, by its own columns. */
void dps_describe_rates(struct dps_result_tables *results, const struct dps_stats *stats);
