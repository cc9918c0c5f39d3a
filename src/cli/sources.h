/* The source options of the commands that sample this host, and the sampler that they describe. */
#pragma once

#include <sys/utsname.h>

#include "cli/options.h"
#include "sampler/sampler.h"
#include "source/registry.h"

/* All zeros, but for the default interval, before parsing. */
struct cli_sources {
    int64_t interval_ns;
    dps_names names;
    struct dps_source_opts opts;

    dps_choices choices;
    struct dps_sampler *sampler;
    struct dps_buf skipped; /* Warnings about sources that were left out. */
    struct utsname system;
};

extern const struct cli_option cli_source_options[];

/* After parsing.  Returns CLI_PROCEED or an exit status. */
int cli_sources_choose(struct cli_sources *sources, const struct cli_command *command);

/* Creates the sampler and opens the sources. */
int cli_sources_open(struct cli_sources *sources, dps_sink_fn *sink, void *context,
                     struct dps_error *err);

/* Takes the first sample, followed by the warnings, and returns its time. */
int64_t cli_sources_begin(struct cli_sources *sources);

void cli_sources_free(struct cli_sources *sources);
