/* Tells of the keys that are unknown or that dpscope cannot honour. */
#pragma once

#include "compat/rocm/config.h"

/* Adds a line for the GPU keys, one for the others that are ignored, which 'also' joins, and one
 * for each unknown key.  Under STRICT_CONFIG, an unknown key in a file is an error. */
int dps_notices_add(dps_names *notices, const struct dps_config *config, const dps_names *also,
                    struct dps_error *err);
