/* The functions of a program that the user's patterns choose, and where to probe them. */
#pragma once

#include "source/trace/sites.h"
#include "source/tracing.h"

/* The index of a site must fit into a union dps_probe_cookie. */
#define DPS_MAX_SITES 16384

struct dps_trace_function {
    const char *name;
    dps_parts parts;
    bool loops; /* It may come to the site of its entry again within a call. */
};

/* All zeros is an empty plan. */
struct dps_probe_plan {
    char *path;
    struct dps_image *image;
    DPS_ARRAY(struct dps_trace_function) functions;
    dps_sites sites; /* At most one at an address. */
    dps_names warnings;
};

/* 'command' is looked up as a shell would.  -ENOTSUP means that the program cannot be probed. */
int dps_probe_plan_make(struct dps_probe_plan *plan, const struct dps_trace_opts *opts,
                        const char *command, struct dps_error *err);
void dps_probe_plan_free(struct dps_probe_plan *plan);
