/* The switch of this host as the input of dpscope flows. */
#pragma once

#include "cli/flows/run.h"

/* Whether the view is one that reads the switch, and nothing is named or piped in instead. */
bool cli_flows_wants_switch(const struct cli_flows_run *run);

/* Adds what the switch says to the run's session, and asks for OVN's databases if they are here. */
int cli_flows_read_switch(struct cli_flows_run *run, struct dps_error *err);
