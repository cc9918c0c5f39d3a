/* Parts of the program that need large libraries are loaded when a command asks for them. */
#pragma once

#include "base/error.h"

/* The first member of what a module exports as "dps_module". */
struct dps_module {
    const char *version;
};

#define DPS_MODULE_HEAD \
    {                   \
        DPS_VERSION     \
    }

/* 'name' is that of its Meson feature.  It stays loaded. */
int dps_module_load(const char *name, const struct dps_module **modulep, struct dps_error *err);
