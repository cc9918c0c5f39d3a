/* The paths of the results under a configuration:
 * OUTPUT_PATH[/TIME]/[OUTPUT_PREFIX]NAME[-PID].EXTENSION, with placeholders. */
#pragma once

#include <sys/types.h>

#include "compat/rocm/plan.h"

struct dps_naming {
    const struct dps_config *config;
    const struct dps_plan *plan;
    char **command;
    pid_t pid; /* COMMAND's. */
    int64_t unix_ns;
    bool hashed; /* Set once a name has a hash in it, which is not the one that ROCm makes. */
};

/* Appends the path for 'file'.  A directory in 'file' stands for all that would come before it. */
void dps_naming_put(struct dps_naming *naming, const char *file, struct dps_buf *path);
