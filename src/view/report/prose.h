/* What the text and Markdown both say of findings and series. */
#pragma once

#include "view/report/report.h"

#define DPS_N_FIGURES 6

extern const char *const dps_figure_headings[DPS_N_FIGURES];

/* A series' figure under one of those. */
struct dps_human dps_prose_figure(const struct dps_metric *metric,
                                  const struct dps_summary *summary, size_t index);

/* Its resets, and whether it is an estimate; mostly empty. */
struct dps_human dps_prose_caveat(const struct dps_summary *summary);

/* Whether a series has nothing to show: it stayed at zero, or is a counter that was read once. */
bool dps_series_is_blank(const struct dps_metric *metric, const struct dps_summary *summary);

/* The blank series that a list has left out.  All zeros is none. */
struct dps_left_out {
    uint64_t n_zero, n_unmeasured;
};

void dps_left_out_add(struct dps_left_out *left_out, const struct dps_metric *metric,
                      const struct dps_summary *summary);

/* Appends a sentence without its end, "Left out: 12 series that measured zero".  False if there are
 * none, and nothing was appended. */
bool dps_prose_left_out(struct dps_buf *out, const struct dps_left_out *left_out);

/* The monotonic time at which the recording starts, even if the report covers only a later part. */
static inline int64_t dps_report_zero_ns(const struct dps_report *report)
{
    return -dps_cost_offset_ns(&report->cost, 0);
}

/* What follows the time of the first sample: " (5.00 s into the recording)", or nothing. */
struct dps_human dps_prose_skipped(const struct dps_report *report);

#define DPS_NO_FINDINGS "No findings: nothing that was recorded shows a limit or a loss."
