/* Finds the TCP receivers that hold their window at zero, here or at a peer.  Nothing is lost by
 * that, but the sender stands still. */
#pragma once

#include "analysis/ledger.h"

/* The entries have the time for which a window was held closed, the age of that hold, and the bytes
 * that wait.  Those of 'readers' go on with the buffer's use and its limit. */
void dps_socket_find_zero_windows(struct dps_analyzer *analyzer, const dps_ledger_list *readers,
                                  const dps_ledger_list *writers);
