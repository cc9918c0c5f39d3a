/* Sorts a command's operands into runs.  A recording is a run by itself.  ABD's files of one run
 * belong together, and a directory that is no recording stands for those in it. */
#pragma once

#include "store/reader.h"

struct dps_input_run {
    char *path;                      /* The recording, or the first of ABD's files. */
    struct dps_abd_samples *samples; /* NULL for a recording. */
};

typedef DPS_ARRAY(struct dps_input_run) dps_input_runs;

struct dps_input_hooks {
    /* Is told of each file that belongs to a run, and may refuse it. */
    int (*declare)(const char *path, const char *what, struct dps_error *err);
    dps_warn_fn *warn; /* Its context is NULL. */
};

/* On success there is at least one run, in the order of the operands.  Call dps_input_runs_free()
 * even after a failure. */
int dps_input_runs_group(dps_input_runs *runs, char *const *operands, size_t n_operands,
                         const struct dps_input_hooks *hooks, struct dps_error *err);
void dps_input_runs_free(dps_input_runs *runs);

/* dps_reader_open() for either kind of run. */
int dps_input_run_open(const struct dps_input_run *run, dps_warn_fn *warn,
                       struct dps_reader **readerp, struct dps_error *err);
