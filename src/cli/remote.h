/* The options of -r, and the module that it shares with serve. */
#pragma once

#include "cli/options.h"
#include "serve/module.h"

extern const struct dps_option cli_remote_options[];

/* For a command's parser, with a struct dps_remote_opts. */
#define CLI_REMOTE_GROUPS(opts)                             \
    {                                                       \
        NULL, cli_remote_options, opts, .only_common = true \
    }

/* With 'local' the group of the source options.  Returns CLI_PROCEED or an exit status. */
int cli_remote_check(const struct dps_remote_opts *opts, const struct cli_group *local,
                     const struct cli_command *command);

int cli_load_serve_module(const struct dps_serve_module **modulep, struct dps_error *err);
