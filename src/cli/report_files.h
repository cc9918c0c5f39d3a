/* Where `report` puts its formats: one on standard output, or any number in a directory. */
#pragma once

#include "cli/options.h"
#include "view/report/files.h"

/* All zeros before parsing. */
struct cli_report_files {
    uint64_t formats;
    const char *directory;
    bool all;
    enum cli_color color;

    bool are_default; /* The user has named no format. */
};

dps_option_setter cli_add_report_formats; /* uint64_t */

/* Fills in the default formats.  Returns CLI_PROCEED or an exit status. */
int cli_report_files_check(struct cli_report_files *files, const struct cli_command *command);

/* Fails, before the work of reading, if the directory is certain to be of no use. */
int cli_report_files_probe(const struct cli_report_files *files, struct dps_error *err);

static inline bool cli_report_files_have_charts(const struct cli_report_files *files)
{
    return files->formats & (DPS_REPORT_PLOTS | DPS_BIT(DPS_REPORT_HTML));
}

int cli_report_files_write(const struct cli_report_files *files, const struct dps_run *runs,
                           size_t n_runs, struct dps_error *err);
