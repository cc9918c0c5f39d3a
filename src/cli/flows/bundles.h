/* The inputs of dpscope flows that are directories or archives. */
#pragma once

#include "cli/flows/run.h"

/* Reads a bundle into the run's session.  'path' is NULL for the standard input, and 'head' is what
 * has been read from 'fd' already. */
int cli_flows_read_bundle(struct cli_flows_run *run, struct dps_slice alias, const char *path,
                          int fd, struct dps_slice head, struct dps_error *err);

/* Loads OVN's databases from a bundle, if the view can use them.  It follows the division into
 * bridges, and says what those lack. */
int cli_flows_finish_bundles(struct cli_flows_run *run, struct dps_error *err);

/* Whether the view takes all its inputs for one switch, as trace and explain do. */
bool cli_flows_follows_packets(const struct cli_flows_run *run);
