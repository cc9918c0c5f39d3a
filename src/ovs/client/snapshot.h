/* Takes from the running switch what a support bundle would have of it.  It only asks: it sends no
 * packet and changes nothing. */
#pragma once

#include "input/bytes.h"

/* Gets the output of 'command', and takes '*text' over even after a failure.  'bridge' is empty for
 * what is of no one bridge. */
typedef int dps_snapshot_taker(void *arg, const char *command, struct dps_slice bridge,
                               struct dps_loaded *text, struct dps_error *err);

/* Returns -ENODEV if no switch is running. */
int dps_take_snapshot(bool with_datapath_flows, dps_snapshot_taker *take, void *arg,
                      struct dps_error *err);
