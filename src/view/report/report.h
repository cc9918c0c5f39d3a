/* The report on a recording: what stands out, then the statistics of every series. */
#pragma once

#include "analysis/analyzer.h"
#include "render/finding.h"
#include "render/output.h"
#include "render/result_table.h"
#include "series/run_summary.h"
#include "series/stats.h"

/* Start from zeros, 'path', 'cost.interface' and 'stats.metrics'.  It must not move after its first
 * frame, and is to be freed before the reader of its frames is closed. */
struct dps_report {
    const char *path;
    const struct dps_origin *origin;
    bool finished; /* The recorder stopped cleanly. */
    uint64_t n_damaged;

    /* After dps_report_finish(). */
    struct dps_findings findings;     /* Its 'list' and its 'remarks'. */
    struct dps_result_tables results; /* Its 'list', in the order in which to show them. */
    size_t n_telling;                 /* In the tables after these, nothing moved. */

    struct dps_cost cost;
    struct dps_analyzer analyzer;
    struct dps_run_summary summary;
    struct dps_stats stats;
    dps_names warnings; /* The first few that the recording holds. */
    uint64_t n_warnings;
};

/* To add a frame is to give it to each of these, the slowest first.  They share nothing, so each
 * may have a thread and a pace of its own. */
typedef void dps_report_part(struct dps_report *report, const struct dps_frame *frame);
extern dps_report_part *const dps_report_parts[4];

void dps_report_add(struct dps_report *report, const struct dps_frame *frame);
int dps_report_finish(struct dps_report *report, struct dps_error *err);
void dps_report_free(struct dps_report *report);

/* Unless 'all' is set, text and Markdown leave out the series that stayed at zero.  Text also
 * leaves out the tables and the levels in which nothing moved. */
int dps_report_write_text(const struct dps_report *report, bool all, struct dps_output *out,
                          struct dps_error *err);
int dps_report_write_markdown(const struct dps_report *report, bool all, struct dps_output *out,
                              struct dps_error *err);
int dps_report_write_json(const struct dps_report *report, struct dps_output *out,
                          struct dps_error *err);
