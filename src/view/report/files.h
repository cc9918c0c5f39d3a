/* Writes finished reports: one document to an output, or any formats into a directory. */
#pragma once

#include "view/chart/figure.h"

/* A set of them is a mask. */
enum dps_report_format {
    DPS_REPORT_TEXT,
    DPS_REPORT_JSON,
    DPS_REPORT_MD,
    DPS_REPORT_HTML,
    DPS_REPORT_PNG,
    DPS_REPORT_PDF,
    DPS_REPORT_SVG,
    DPS_REPORT_N_FORMATS,
};

#define DPS_REPORT_PLOTS \
    (DPS_BIT(DPS_REPORT_PNG) | DPS_BIT(DPS_REPORT_PDF) | DPS_BIT(DPS_REPORT_SVG))

extern const char *const dps_report_format_names[DPS_REPORT_N_FORMATS];

/* A document, or a figure in one format. */
struct dps_report_file {
    enum dps_report_format format;
    const struct dps_figure *figure;
    char *path;
    bool is_written;
};

/* The caller sets the first six members; the rest starts as zeros. */
struct dps_report_files {
    const struct dps_run *runs;
    size_t n_runs;
    bool all;                             /* As for dps_report_write_text(). */
    bool color;                           /* Of text in a file. */
    const struct dps_plots_module *plots; /* If it is NULL, no plots are planned. */

    /* With plots: appends the figures of a run that come before those of its tables. */
    bool (*add_figures)(dps_figures *figures, const struct dps_run *run);

    dps_figures figures;
    DPS_ARRAY(struct dps_report_file) list;
};

/* Writes a format that is no plot.  The caller commits 'out'. */
int dps_report_write_document(const struct dps_report_files *files, enum dps_report_format format,
                              struct dps_output *out, struct dps_error *err);

/* Lists the files that 'formats' make in 'directory', so that the caller can check their paths. */
int dps_report_files_plan(struct dps_report_files *files, const char *directory, uint64_t formats,
                          struct dps_error *err);

/* Writes the listed files, on several threads.  After a failure some may have been written. */
int dps_report_files_write(struct dps_report_files *files, struct dps_error *err);

void dps_report_files_free(struct dps_report_files *files);
