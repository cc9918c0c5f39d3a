/* Parts of the program that need large libraries are loaded when a command asks for them. */
#pragma once

#include <limits.h>
#include <stddef.h>

#include "base/error.h"

#define DPS_MODULE_PATH_BYTES ((size_t)2 * PATH_MAX)

/* The first member of what a module exports as "dps_module". */
struct dps_module {
    const char *version;
};

#define DPS_MODULE_HEAD \
    {                   \
        DPS_VERSION     \
    }

/* Where a module or another private file of ours belongs: beside the program in a build, or else
 * where it is installed along with us.  It may be missing there. */
int dps_module_locate(const char *file, char path[DPS_MODULE_PATH_BYTES], struct dps_error *err);

/* Loads dpscope-NAME.so, which then stays loaded.  'name' is also the module's Meson feature. */
int dps_module_load(const char *name, const struct dps_module **modulep, struct dps_error *err);
