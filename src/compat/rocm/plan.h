/* What a run of profile is to collect and to write: our defaults, or with a configuration ROCm's
 * defaults and its settings.  The command line has the last word, later. */
#pragma once

#include "compat/rocm/config.h"

#define DPS_MAX_STACK_HZ 100000

/* Its texts are borrowed from the configuration. */
struct dps_plan {
    bool configured;
    dps_names notices; /* What the user must be told about the configuration. */
    int verbosity;     /* Below 0 is quiet. */
    bool monochrome;

    int64_t interval_ns, duration_ns;
    double stack_hz;
    int64_t stack_delay_ns, stack_duration_ns;
    bool processes, nics;
    dps_names interfaces; /* Empty for all. */
    dps_names events;     /* With the net::: ones. */
    bool events_needed;   /* One that cannot be counted is an error. */
    const char *instrument, *caller_include;
    uint64_t min_instructions;

    bool trace, text, json; /* The files to write. */
    bool prints_summary;    /* All of it, on stdout. */
    const char *temporary_dir;

    /* For naming.h, if 'configured'. */
    const char *output_path, *output_prefix, *trace_file, *time_format;
    bool time_output, use_pid;
};

/* Call dps_plan_free() even after a failure. */
int dps_plan_make(struct dps_plan *plan, const struct dps_config *config, struct dps_error *err);
void dps_plan_free(struct dps_plan *plan);
