/* dpscope profile: its command line.  job.h has the rest. */
#include <sys/stat.h>

#include "cli/profile/job.h"
#include "render/text.h"

static int set_frequency(void *field, const char *value, struct dps_error *err)
{
    char *end;
    double hz = strtod(value, &end);
    if (end == value || (*end && strcasecmp(end, "Hz") != 0) ||
        !(hz >= 0 && hz <= DPS_MAX_STACK_HZ))
        return dps_reject(err, -EINVAL, "'%s' is not a number from 0 to %d", value,
                          DPS_MAX_STACK_HZ);
    *(double *)field = hz;
    return 0;
}

static int set_count(void *field, const char *value, struct dps_error *err)
{
    if (!*value || !dps_slice_only(dps_slice_of(value), "0123456789"))
        return dps_reject(err, -EINVAL, "'%s' is not a whole number", value);
    *(int64_t *)field = strtoll(value, NULL, 10);
    return 0;
}

#define FIELD(name) offsetof(struct cli_job, name)

static const struct dps_option options[] = {
    { 'c', "config", "FILE", dps_add_text, FIELD(config_paths),
      "a configuration of ROCm Systems Profiler" },
    { 'o', "output", "TRACE", dps_set_text, FIELD(trace_path),
      "dpscope-DATE-TIME.pftrace by default; - for a pipe" },
    { 'F', "frequency", "HZ", set_frequency, FIELD(stack_hz),
      "stacks a second of CPU time: 300; 0 for none" },
    { 'd', "duration", "TIME", cli_set_duration, FIELD(recorder.duration_ns),
      "profile only this much of the run" },
    { 0, "recording", "FILE", dps_set_text, FIELD(recorder.target.path),
      "also keep the recording, for report and export" },
    { 0, "force", NULL, dps_set_flag, FIELD(recorder.target.force),
      "replace a recording or a program" },
    { 'q', "quiet", NULL, dps_set_flag, FIELD(quiet), "print no summary" },
    { 0 },
};

static const struct dps_option color_options[] = { CLI_COLOR_OPTION(struct cli_recorder_opts),
                                                   { 0 } };

static const struct dps_option instrument_options[] = {
    { 0, "instrument", "RE", dps_add_text, FIELD(trace.instrument),
      "the functions whose names match" },
    { 0, "caller-include", "RE", dps_add_text, FIELD(trace.caller_include),
      "and those that call a match" },
    { 0, "min-instructions", "N", set_count, FIELD(min_instructions), "but none that is smaller" },
    { 0, "print-instrumented", NULL, dps_set_flag, FIELD(print_instrumented),
      "list them, and run nothing" },
    { 0 },
};

static int print_instrumented(struct cli_job *job, struct dps_error *err)
{
    dps_names functions = { 0 }, warnings = { 0 };
    struct dps_output out;
    int rc = dps_output_open(&out, NULL, err)
                 ?: job->tracing->choose(&job->trace, *job->recorder.command, &functions, &warnings,
                                         err);
    DPS_EACH (warning, &warnings)
        cli_say("%s", *warning);
    DPS_EACH (function, &functions)
        dps_text_printf(&out.styled, "%s\n", *function);
    dps_names_free(&functions);
    dps_names_free(&warnings);
    return cli_finish_output(&out, rc, err);
}

static int check_usage(const struct cli_job *job, const struct cli_command *command)
{
    const char *recording = job->recorder.target.path;
    if (!*job->recorder.command)
        return cli_misuse(command, "which program? Give a COMMAND");
    struct stat st;
    if (recording && (dps_target_is_stdout(&job->recorder.target) ||
                      (!stat(recording, &st) && !S_ISREG(st.st_mode))))
        return cli_misuse(command, "--recording needs a file, which it reads back");
    return CLI_PROCEED;
}

static int profile(struct cli_job *job, const struct cli_command *command)
{
    struct dps_error err;
    int rc = cli_job_configure(job, &err);
    if (rc)
        return cli_outcome(rc, &err);
    if ((job->print_instrumented || job->min_instructions > 0) && !job->trace.instrument.n &&
        !job->trace.caller_include.n)
        return cli_misuse(command, "which functions? Give --instrument, with . for all");
    if (job->print_instrumented)
        return cli_outcome(print_instrumented(job, &err), &err);
    int status = cli_sources_choose(&job->sources, command);
    if (status != CLI_PROCEED)
        return status;
    rc = cli_job_adjust_sources(job, &err);
    return rc ? cli_outcome(rc, &err) : cli_job_run(job);
}

static int run(const struct cli_command *command, char **argv)
{
    struct cli_job job = {
        .stack_hz = CLI_NOT_GIVEN,
        .min_instructions = CLI_NOT_GIVEN,
        .recorder = { &job.sources, .argv = argv, .quiet = true },
    };
    struct cli_group groups[] = {
        { "Options", options, &job },
        { NULL, color_options, &job.recorder },
        { "Time each call of", instrument_options, &job },
        { NULL, dps_source_options(), &job.sources, .unlisted = true },
    };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups), .takes_command = true };
    int status = cli_parse(&parser, argv);
    job.recorder.command = parser.operands;
    if (status == CLI_PROCEED)
        status = check_usage(&job, command);
    if (status == CLI_PROCEED)
        status = profile(&job, command);

    cli_sources_free(&job.sources);
    dps_plan_free(&job.plan);
    dps_config_free(&job.config);
    dps_names_free(&job.config_paths);
    dps_names_free(&job.metrics);
    dps_names_free(&job.trace.instrument);
    dps_names_free(&job.trace.caller_include);
    return status;
}

const struct cli_command cli_profile = {
    .name = "profile",
    .summary = "trace a program's functions beside its NIC traffic, for Perfetto",
    .usage = "[SOURCE OPTIONS] [OPTIONS] -- COMMAND...",
    .about = "Writes a trace of COMMAND's stacks and calls, the NICs and counters, and a\n"
             "summary by function. -s, -i (10ms), -e, --follow and so on are as in record.",
    .example = "dpscope profile --instrument '^send_' --interface eth0 -- ./prog",
    .run = run,
};
