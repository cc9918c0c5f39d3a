/* The report on a recording: what stands out, then the statistics of every series. */
#pragma once

#include "base/output.h"
#include "model/digest.h"
#include "model/stats.h"

struct dps_report {
    const char *path;
    const struct dps_origin *origin;
    bool finished; /* The recorder stopped cleanly. */
    uint64_t n_damaged;

    struct dps_digest digest;
    struct dps_stats stats;
    dps_names warnings; /* The first few that the recording holds. */
    uint64_t n_warnings;
};

void dps_report_add(struct dps_report *report, const struct dps_frame *frame);
int dps_report_finish(struct dps_report *report, struct dps_error *err);
void dps_report_free(struct dps_report *report);

/* Unless 'all' is set, the text leaves out the series that stayed at zero. */
int dps_report_write_text(const struct dps_report *report, bool all, struct dps_output *out,
                          struct dps_error *err);
int dps_report_write_json(const struct dps_report *report, struct dps_output *out,
                          struct dps_error *err);
