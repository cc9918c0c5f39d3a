/* Where `report` puts its formats: one on standard output, or any number in a directory. */
#pragma once

#include "cli/options.h"
#include "view/chart/run.h"

/* A set of them is a mask. */
enum cli_report_format {
    CLI_REPORT_TEXT,
    CLI_REPORT_JSON,
    CLI_REPORT_MD,
    CLI_REPORT_HTML,
    CLI_REPORT_PNG,
    CLI_REPORT_PDF,
    CLI_REPORT_SVG,
    CLI_REPORT_N_FORMATS,
};

#define CLI_REPORT_PLOTS \
    (DPS_BIT(CLI_REPORT_PNG) | DPS_BIT(CLI_REPORT_PDF) | DPS_BIT(CLI_REPORT_SVG))

/* All zeros before parsing. */
struct cli_report_files {
    uint64_t formats;
    const char *directory;
    bool all;
    enum cli_color color;

    bool are_default; /* The user has named no format. */
};

cli_setter cli_add_report_formats; /* uint64_t */

/* Fills in the default formats.  Returns CLI_PROCEED or an exit status. */
int cli_report_files_check(struct cli_report_files *files, const struct cli_command *command);

/* Fails, before the work of reading, if the directory is certain to be of no use. */
int cli_report_files_probe(const struct cli_report_files *files, struct dps_error *err);

static inline bool cli_report_files_have_charts(const struct cli_report_files *files)
{
    return files->formats & (CLI_REPORT_PLOTS | DPS_BIT(CLI_REPORT_HTML));
}

int cli_report_files_write(const struct cli_report_files *files, const struct dps_run *runs,
                           size_t n_runs, struct dps_error *err);
