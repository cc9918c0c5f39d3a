/* One run of `record`, from the first sample to the summary. */
#pragma once

#include "cli/sources.h"
#include "store/target.h"

struct cli_recorder_opts {
    struct cli_sources *sources;
    struct dps_target_opts target;
    int64_t duration_ns;      /* 0 for no limit. */
    char **command;           /* Empty for none. */
    const char *command_line; /* Our own. */
    bool quiet;
    enum cli_color color;
};

/* Returns the exit status. */
int cli_recorder_run(const struct cli_recorder_opts *opts);
