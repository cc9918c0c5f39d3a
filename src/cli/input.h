/* A recording as the input of a command: the chosen time range and metrics, and what the user must
 * be told about them. */
#pragma once

#include "cli/options.h"
#include "store/reader.h"

/* All zeros before parsing. */
struct cli_input {
    dps_names metrics;
    struct dps_when from, to;
    bool show_progress;

    const char *path;
    struct dps_reader *reader;
    struct dps_span span;
    bool resolved;
    struct dps_instant first, last; /* The range. */
    bool stopped_early;
    uint64_t n_frames, n_chosen;
    DPS_ARRAY(const struct dps_table *) tables; /* Those seen, to check the patterns against. */
};

extern const struct cli_option cli_input_options[];

/* Takes the one operand.  Returns CLI_PROCEED or an exit status. */
int cli_input_take_operand(struct cli_input *input, const struct cli_parser *parser);

int cli_input_open(struct cli_input *input, struct dps_error *err);

/* Like dps_reader_next(), but only frames in the range.  At the end it tells the user of a
 * recording that was cut short, and fails if the choice of metrics matched none. */
int cli_input_next(struct cli_input *input, const struct dps_frame **framep, struct dps_error *err);

void cli_input_close(struct cli_input *input);

/* A dps_warn_fn that prints. */
void cli_warn(void *context, const char *message);
