/* The kernel's directory of tracepoints. */
#pragma once

#include "base/error.h"

/* Returns a descriptor of tracefs' root, or a negative errno.  Where it is not mounted, this is of
 * a mount that belongs to no namespace and ends with the descriptor. */
int dps_tracefs_open(struct dps_error *err);
