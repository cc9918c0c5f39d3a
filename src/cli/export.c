/* dpscope export */
#include "export/export.h"
#include "compat/formats.h"

#include <unistd.h>

#include "base/paths.h"
#include "cli/input.h"
#include "cli/same_file.h"

#define FORMATS "jsonl, csv, parquet, perfetto, kernmlops or abd"

struct export_args {
    struct cli_input input;
    struct dps_export_opts export;
    const char *output;
    bool force;
};

static int set_format(void *field, const char *value, struct dps_error *err)
{
    const struct dps_export_format *format = dps_export_find_format(value);
    *(const struct dps_export_format **)field = format;
    return format ? 0 : dps_reject(err, -EINVAL, "'%s' is not " FORMATS, value);
}

static int set_layout(void *field, const char *value, struct dps_error *err)
{
    bool parts = !strcmp(value, "parts");
    if (!parts && strcmp(value, "tables") != 0)
        return dps_reject(err, -EINVAL, "'%s' is not tables or parts", value);
    *(enum dps_export_layout *)field = parts ? DPS_LAYOUT_PARTS : DPS_LAYOUT_TABLES;
    return 0;
}

#define FIELD(name) offsetof(struct export_args, name)

static const struct dps_option options[] = {
    { 0, "format", "FORMAT", set_format, FIELD(export.format), FORMATS },
    { 0, "events", NULL, dps_set_flag, FIELD(export.events), "the events instead of the values" },
    { 'o', "output", "PATH", dps_set_text, FIELD(output),
      "write a file, whose ending may choose the format" },
    { 0, "force", NULL, dps_set_flag, FIELD(force), "even if PATH is a recording or a program" },
    { 0 },
};

static const struct dps_option kernmlops_options[] = {
    { 0, "layout", "LAYOUT", set_layout, FIELD(export.layout),
      "kernmlops: tables (the default) or parts" },
    { 0, "benchmark", "NAME", dps_set_text, FIELD(export.benchmark),
      "kernmlops: by default the recorded command" },
    { 0 },
};

/* Where the tool that the format is from keeps its files; NULL if the format is one file. */
static const char *default_directory(const struct dps_export_format *format)
{
    if (format == &dps_export_abd)
        return "logs";
    return format == &dps_export_kernmlops ? "data/curated" : NULL;
}

static int declare_file(const char *path, struct dps_error *err)
{
    return cli_declare_output(path, "a file of the export", err);
}

static int declare_replaceable_file(const char *path, struct dps_error *err)
{
    return declare_file(path, err) ?: cli_check_replaceable(path, err);
}

static int export(struct export_args *args, struct dps_error *err)
{
    const struct dps_export_format *format = args->export.format;
    if (default_directory(format)) {
        args->export.directory = args->output ?: default_directory(format);
        args->export.check_path = args->force ? declare_file : declare_replaceable_file;
        args->output = NULL;
    }
    args->input.show_progress = args->output || args->export.directory || !isatty(STDOUT_FILENO);

    int rc = cli_declare_output(args->export.directory ?: args->output, "the export", err)
                 ?: cli_input_open(&args->input, err);
    if (rc)
        return rc;
    if (format == &dps_export_abd && args->input.is_abd)
        return dps_reject(err, -EINVAL, "%s is in ABD's format already", args->input.path);
    struct dps_output out;
    rc = cli_open_output(&out, args->output, args->force, err);
    if (!rc && format->binary && isatty(out.fd))
        rc = dps_reject(err, -EINVAL, "%s is not for a terminal (add -o PATH)", format->name);
    if (!rc)
        rc = cli_input_export(&args->input, args->export, &out, err);
    return cli_finish_output(&out, rc, err);
}

/* 'kernmlops_option' names an option for that format that was given, or is NULL. */
static int settle_format(const struct cli_command *command, struct export_args *args,
                         const char *kernmlops_option)
{
    struct dps_export_opts *opts = &args->export;
    if (args->output && dps_path_has_ending(args->output, "gz zst xz bz2 zip"))
        return cli_misuse(command, "%s would not be compressed: leave -o out and use a pipe",
                          args->output);
    if (!opts->format && args->output)
        opts->format = dps_export_format_of_path(args->output);
    if (!opts->format)
        opts->format = &dps_export_jsonl;

    if (opts->events && args->input.metrics.n)
        return cli_misuse(command, "--metric chooses values, so it does not go with --events");
    if (opts->format != &dps_export_kernmlops && kernmlops_option)
        return cli_misuse(command, "--%s is for --format kernmlops", kernmlops_option);
    if (!default_directory(opts->format))
        return CLI_PROCEED;
    if (opts->events || args->input.metrics.n)
        return cli_misuse(command, "%s has %s, so it does not go with %s", opts->format->name,
                          opts->format == &dps_export_abd ? "fixed keys"
                                                          : "the perf counters alone",
                          opts->events ? "--events" : "--metric");
    if (args->output && (!*args->output || !strcmp(args->output, "-")))
        return cli_misuse(command, "%s is several files: give -o a directory", opts->format->name);
    return CLI_PROCEED;
}

static int run(const struct cli_command *command, char **argv)
{
    struct export_args args = { 0 };
    struct cli_group groups[] = { { "Options", options, &args },
                                  { NULL, kernmlops_options, &args },
                                  { "Selection", cli_input_options, &args.input } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups) };
    int status = cli_parse(&parser, argv);
    if (status == CLI_PROCEED)
        status = cli_input_take_operand(&args.input, &parser);
    if (status == CLI_PROCEED)
        status = settle_format(command, &args, groups[1].first_used);

    struct dps_error err;
    if (status == CLI_PROCEED)
        status = cli_outcome(export(&args, &err), &err);
    cli_input_close(&args.input);
    return status;
}

const struct cli_command cli_export = {
    .name = "export",
    .summary = "write a recording as JSON Lines, CSV, Parquet or a trace",
    .usage = "FILE [OPTIONS]",
    .about = "Writes a row for every sample of every series, with counters raw and cumulative;\n"
             "or a Perfetto trace with rates; or a directory of KernMLOps' counter tables or\n"
             "of ABD's monitoring files. FILE may be - for standard input.",
    .example = "dpscope export run.dps --metric 'nic.*_bytes' --from 10s -o nic.parquet",
    .run = run,
};
