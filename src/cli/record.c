/* dpscope record: its command line.  recorder.c does the work. */
#include "cli/recorder.h"
#include "render/units.h"

#define DEFAULT_INTERVAL_NS (100 * DPS_MS)

#define FIELD(name) offsetof(struct cli_recorder_opts, name)

static const struct dps_option options[] = {
    { 'o', "output", "FILE", dps_set_text, FIELD(target.path),
      "dpscope-DATE-TIME.dps by default; - for a pipe" },
    { 'd', "duration", "TIME", cli_set_duration, FIELD(duration_ns),
      "stop after this long: 30s, 5m" },
    { 0, "keep", "TIME", cli_set_duration, FIELD(target.keep_ns),
      "keep only the last TIME; FILE is then a directory" },
    { 0, "force", NULL, dps_set_flag, FIELD(target.force), "replace FILE if it exists" },
    { 'q', "quiet", NULL, dps_set_flag, FIELD(quiet), "print no summary" },
    CLI_COLOR_OPTION(struct cli_recorder_opts),
    { 0 },
};

static int record(const struct cli_recorder_opts *opts)
{
    struct dps_error err;
    int rc = cli_recorder_declare_files(opts, &err);
    return rc ? cli_outcome(rc, &err) : cli_recorder_run(opts);
}

static int run(const struct cli_command *command, char **argv)
{
    struct dps_human name =
        dps_human_time(dps_clock_ns(CLOCK_REALTIME), "dpscope-%Y%m%d-%H%M%S.dps");
    struct cli_sources sources = { .opts.interval_ns = DEFAULT_INTERVAL_NS };
    struct cli_recorder_opts opts = {
        .sources = &sources,
        .target.path = name.text,
        .argv = argv,
    };

    struct cli_group groups[] = { CLI_SOURCE_GROUPS(&sources),
                                  CLI_REMOTE_GROUPS(&sources.server),
                                  { "Options", options, &opts } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups), .takes_command = true };
    int status = cli_parse(&parser, argv);
    opts.command = parser.operands;
    if (status == CLI_PROCEED)
        status = cli_check_command(opts.command, command);
    if (status == CLI_PROCEED)
        status = cli_remote_check(&sources.server, &groups[0], command);
    if (status == CLI_PROCEED)
        status = cli_sources_choose(&sources, command);
    if (status == CLI_PROCEED && opts.duration_ns &&
        sources.opts.interval_ns > 10 * opts.duration_ns)
        cli_say("the interval, %s, is far longer than the duration",
                dps_human_ns((double)sources.opts.interval_ns).text);
    if (status == CLI_PROCEED)
        status = record(&opts);

    cli_sources_free(&sources);
    return status;
}

const struct cli_command cli_record = {
    .name = "record",
    .summary = "record this host, for a time or around a command",
    .usage = "[SOURCE OPTIONS] [OPTIONS] [-- COMMAND...]",
    .about = "Samples every 100 ms until COMMAND ends, the duration is over, or Ctrl-C.",
    .example = "dpscope record -s +bpf -o run.dps -- ./benchmark",
    .run = run,
};
