/* The source options, and where they have the frames come from: a sampler of this host, or the
 * server of another. */
#pragma once

#include <sys/utsname.h>

#include "cli/remote.h"
#include "source/options.h"
#include "source/sampler/sampler.h"

/* All zeros, but for the default interval, before parsing. */
struct cli_sources {
    struct dps_source_opts opts; /* First, since it is what the options' offsets count from. */
    struct dps_remote_opts server;
    bool is_patient; /* A server that is not there yet is waited for. */

    struct dps_origin origin; /* Whole once the sources are open. */
    dps_choices choices;
    struct dps_sampler *sampler;
    struct utsname system;

    const struct dps_serve_module *module;
    struct dps_remote *remote;
    dps_sink_fn *sink;
    void *context;
};

/* For a command's parser.  All source options would fill a screen. */
#define CLI_SOURCE_GROUPS(sources)                                                        \
    {                                                                                     \
        "Sources (more in 'dpscope list sources --help')", dps_source_options(), sources, \
            .only_common = true                                                           \
    }

/* After parsing.  Returns CLI_PROCEED or an exit status. */
int cli_sources_choose(struct cli_sources *sources, const struct cli_command *command);

/* Opens the sources or connects.  They can be opened again after cli_sources_close(). */
int cli_sources_open(struct cli_sources *sources, dps_sink_fn *sink, void *context,
                     struct dps_error *err);

/* Takes this host's first sample, followed by the warnings, and returns its time. */
int64_t cli_sources_begin(struct cli_sources *sources);

/* As the sampler's functions of these names.  Events stay out of another host's frames, whose
 * clock is not ours. */
int cli_sources_run(struct cli_sources *sources, int64_t end_ns, struct dps_error *err);
void cli_sources_end(struct cli_sources *sources);
void cli_sources_post(struct cli_sources *sources, const struct dps_buf *events);

void cli_sources_close(struct cli_sources *sources);
void cli_sources_free(struct cli_sources *sources);
