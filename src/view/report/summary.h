/* The summary of a run in a few lines of text: the end of `record`, and the head of `report`. */
#pragma once

#include "series/run_summary.h"

/* Only dpscope's own sampler counts missed ticks, and it also tells its CPU time. */
static inline bool dps_summary_knows_misses(const struct dps_run_summary *run)
{
    return run->has_own_figures || run->n_missed_ticks;
}

/* Appends, with style marks, a line on the samples and what they cost, and one on COMMAND. */
void dps_summary_put_extent(struct dps_buf *out, const struct dps_run_summary *run);

/* Appends, with style marks, a line for each row that stands out. */
void dps_summary_put_rows(struct dps_buf *out, const struct dps_run_summary *run);
