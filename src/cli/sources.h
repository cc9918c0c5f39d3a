/* The source options, and where they have the frames come from: a sampler of this host, or the
 * server of another. */
#pragma once

#include <sys/utsname.h>

#include "cli/options.h"
#include "rpc/rpc.h"
#include "sampler/sampler.h"
#include "source/registry.h"

/* All zeros, but for the default interval, before parsing. */
struct cli_sources {
    int64_t interval_ns;
    dps_names names;
    struct dps_source_opts opts;
    const char *remote_address;
    bool is_patient; /* A server that is not there yet is waited for. */

    struct dps_origin origin; /* Whole once the sources are open. */
    dps_choices choices;
    struct dps_sampler *sampler;
    struct dps_buf skipped; /* Warnings about sources that were left out. */
    struct utsname system;

    const struct dps_rpc *rpc;
    struct dps_remote *remote;
    dps_sink_fn *sink;
    void *context;
};

extern const struct cli_option cli_source_options[], cli_remote_options[];

/* After parsing.  Returns CLI_PROCEED or an exit status. */
int cli_sources_choose(struct cli_sources *sources, const struct cli_command *command);

/* With 'local' the group of cli_source_options.  Returns CLI_PROCEED or an exit status. */
int cli_sources_check_remote(const struct cli_sources *sources, const struct cli_group *local,
                             const struct cli_command *command);

int cli_sources_load_rpc(struct cli_sources *sources, struct dps_error *err);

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
