/* Sorts a command's operands into runs.  A recording is a run by itself.  ABD's files of one run
 * belong together, and a directory that is no recording stands for those in it. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct cli_run {
    char *path;                      /* The recording, or the first of ABD's files. */
    struct dps_abd_samples *samples; /* NULL for a recording. */
};

typedef DPS_ARRAY(struct cli_run) cli_runs;

/* On success there is at least one run, in the order of the operands, and their files are declared
 * as inputs.  To read one, set 'run' in a struct cli_input.  Call cli_runs_free() even after a
 * failure. */
int cli_runs_group(cli_runs *runs, char *const *operands, size_t n_operands, struct dps_error *err);
void cli_runs_free(cli_runs *runs);
