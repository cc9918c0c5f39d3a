/* The text of ofproto/trace as the input of dpscope flows. */
#pragma once

#include "cli/flows/run.h"
#include "ovs/flow/trace_text/trace_text.h"

/* Writes each packet of 'loaded' as the view "trace" would, and changes its text.  'path' is NULL
 * for the standard input. */
int cli_flows_show_trace_text(struct cli_flows_run *run, struct dps_loaded *loaded,
                              const char *path, struct dps_output *out, struct dps_error *err);
