/* dpscope diagnose: a short run of the sources that find losses, given straight to the analyses. */
#include <unistd.h>

#include "cli/recorder.h"
#include "view/diagnosis/diagnosis.h"

#define DEFAULT_INTERVAL_NS (100 * DPS_MS)
#define DEFAULT_DURATION_NS (5 * DPS_SECOND)

struct diagnose_args {
    struct cli_recorder_opts recorder;
    bool json;
    struct dps_diagnosis diagnosis;
};

#define FIELD(name) offsetof(struct diagnose_args, name)

static const struct dps_option options[] = {
    { 'd', "duration", "TIME", cli_set_duration, FIELD(recorder.duration_ns),
      "watch this long: by default 5s, or until COMMAND ends" },
    { 'o', "output", "FILE", dps_set_text, FIELD(recorder.target.path), "keep the recording" },
    { 0, "force", NULL, dps_set_flag, FIELD(recorder.target.force), "replace FILE if it exists" },
    { 0, "json", NULL, dps_set_flag, FIELD(json), "print JSON" },
    { 0, "color", "WHEN", cli_set_color, FIELD(recorder.color), "auto, always or never", "always" },
    { 0 },
};

static void observe(void *context, const struct dps_frame *frame)
{
    dps_diagnosis_add(&((struct diagnose_args *)context)->diagnosis, frame);
}

static int conclude(void *context, const struct dps_origin *origin, struct dps_error *err)
{
    struct diagnose_args *args = context;
    struct dps_output out = { .fd = STDOUT_FILENO,
                              .color = cli_use_color(args->recorder.color, STDOUT_FILENO) };
    int rc = dps_diagnosis_finish(&args->diagnosis, err);
    if (!rc && args->json)
        dps_diagnosis_put_json(&out.buf, &args->diagnosis, origin);
    else if (!rc)
        dps_diagnosis_put_text(&out.styled, &args->diagnosis, cli_prose_width(STDOUT_FILENO));
    dps_diagnosis_free(&args->diagnosis);
    return cli_finish_output(&out, rc, err);
}

static int diagnose(struct diagnose_args *args)
{
    struct cli_recorder_opts *opts = &args->recorder;
    struct dps_error err;
    int rc = cli_recorder_declare_files(opts, &err);
    if (rc)
        return cli_outcome(rc, &err);
    if (!opts->duration_ns && !*opts->command)
        opts->duration_ns = DEFAULT_DURATION_NS;
    opts->stdout_taken = args->json;
    if (!*opts->command && isatty(STDERR_FILENO))
        cli_say("watching for %s", dps_human_ns((double)opts->duration_ns).text);
    return cli_recorder_run(opts);
}

static int run(const struct cli_command *command, char **argv)
{
    struct cli_sources sources = { .opts.interval_ns = DEFAULT_INTERVAL_NS,
                                   .opts.diagnoses = true };
    struct diagnose_args args = { { .sources = &sources,
                                    .argv = argv,
                                    .quiet = true,
                                    .observe = observe,
                                    .conclude = conclude,
                                    .context = &args } };
    struct cli_group groups[] = { { "Options", options, &args }, CLI_SOURCE_GROUPS(&sources) };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups), .takes_command = true };
    int status = cli_parse(&parser, argv);
    args.recorder.command = parser.operands;
    if (status == CLI_PROCEED && args.recorder.target.path &&
        dps_target_is_stdout(&args.recorder.target))
        status = cli_misuse(command, "standard output is for the findings (give -o a file)");
    if (status == CLI_PROCEED)
        status = cli_check_command(args.recorder.command, command);
    if (status == CLI_PROCEED)
        status = cli_sources_choose(&sources, command);
    if (status == CLI_PROCEED)
        status = diagnose(&args);
    cli_sources_free(&sources);
    return status;
}

const struct cli_command cli_diagnose = {
    .name = "diagnose",
    .summary = "say what is lost on this host, where, and whose it is",
    .usage = "[-d TIME] [SOURCE OPTIONS] [-o FILE] [--json] [-- COMMAND...]",
    .about = "Watches every network namespace for 5 s, or around COMMAND, and ranks\n"
             "what it finds.  --netns NAME chooses namespaces.",
    .example = "sudo dpscope diagnose",
    .run = run,
};
