/* A recording, or a run of ABD's files, as the input of a command: the chosen time range and
 * metrics, and what the user must be told about them. */
#pragma once

#include "cli/options.h"
#include "compat/abd/input/runs.h"
#include "export/export.h"
#include "store/reader.h"

/* dps_input_runs_group(), which declares the files as inputs and prints its notices. */
int cli_runs_group(dps_input_runs *runs, char *const *operands, size_t n_operands,
                   struct dps_error *err);

/* All zeros before parsing. */
struct cli_input {
    dps_names metrics;
    struct dps_when from, to;
    bool show_progress;

    /* One of the runs of cli_runs_group(), which is borrowed and sets 'path'; or NULL, for the one
     * run that 'path' holds. */
    const struct dps_input_run *run;
    const char *path;

    struct dps_reader *reader;
    struct dps_exporter *exporter; /* During cli_input_export(). */
    bool is_abd;
    struct dps_span span;
    bool resolved;
    struct dps_instant first, last; /* The range. */
    bool stopped_early;
    bool events_suffice; /* The output is worth having even if damage has left only events. */
    uint64_t n_frames, n_chosen;
    int64_t memory_due_ns;                      /* When to look at how much we use. */
    DPS_ARRAY(const struct dps_table *) tables; /* Those seen, to check 'metrics' against. */
};

extern const struct dps_option cli_input_options[];

/* Takes the one operand.  Returns CLI_PROCEED or an exit status. */
int cli_input_take_operand(struct cli_input *input, const struct cli_parser *parser);

int cli_input_open(struct cli_input *input, struct dps_error *err);

/* Like dps_reader_next(), but only frames in the range.  At the end it tells the user of a
 * recording that was cut short, and fails if it had no sample or the choice of metrics matched
 * none. */
int cli_input_next(struct cli_input *input, const struct dps_frame **framep, struct dps_error *err);

/* Writes all of an open input to 'out', which the caller then commits.  Of 'opts' it sets the
 * metrics, to the input's, and the notices. */
int cli_input_export(struct cli_input *input, struct dps_export_opts opts, struct dps_output *out,
                     struct dps_error *err);

/* Closes the run and forgets it, but keeps the options, for opening another. */
void cli_input_reset(struct cli_input *input);

void cli_input_close(struct cli_input *input);
