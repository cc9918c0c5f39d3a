/* One run of profile.  It records COMMAND as record does, and afterwards makes the trace and the
 * summary from the recording.  So little runs beside COMMAND, and there is a trace however it ends.
 */
#pragma once

#include "cli/recorder.h"
#include "compat/rocm/plan.h"
#include "source/tracing.h"

/* For a number that the command line left to the plan. */
#define CLI_NOT_GIVEN (-1)

struct cli_job {
    dps_names config_paths;
    const char *trace_path;
    double stack_hz;
    int64_t min_instructions;
    bool print_instrumented, quiet;

    struct cli_sources sources;
    struct cli_recorder_opts recorder; /* Its target has no path if the recording is not kept. */
    struct dps_trace_opts trace;
    struct dps_config config;
    struct dps_plan plan;
    dps_names metrics; /* The metrics that get tracks, as the exporter takes them. */
    const struct dps_tracing *tracing; /* NULL without stacks and calls. */
};

/* setup.c: reads the configuration, and completes the options with it. */
int cli_job_configure(struct cli_job *job, struct dps_error *err);

/* setup.c: adapts the sources, once they are chosen as for record, to a profile. */
int cli_job_adjust_sources(struct cli_job *job, struct dps_error *err);

/* results.c: runs COMMAND and writes the files.  Returns the exit status. */
int cli_job_run(struct cli_job *job);
