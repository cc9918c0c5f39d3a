/* dpscope export */
#include "export/export.h"

#include <unistd.h>

#include "cli/input.h"

struct args {
    struct cli_input input;
    struct dps_export_opts export;
    const char *output;
    bool force;
};

static int set_format(void *field, const char *value, struct dps_error *err)
{
    const struct dps_export_format *format = dps_export_find_format(value);
    *(const struct dps_export_format **)field = format;
    return format ? 0 : dps_reject(err, -EINVAL, "'%s' is not jsonl or csv", value);
}

#define FIELD(name) offsetof(struct args, name)

static const struct cli_option options[] = {
    { 0, "format", "FORMAT", set_format, FIELD(export.format),
      "jsonl or csv; by default as PATH ends, or jsonl" },
    { 0, "events", NULL, cli_set_flag, FIELD(export.events), "the events instead of the values" },
    { 'o', "output", "PATH", cli_set_text, FIELD(output),
      "write a file instead of standard output" },
    { 0, "force", NULL, cli_set_flag, FIELD(force), "even if PATH is a recording" },
    { 0 },
};

static int copy_frames(struct args *args, struct dps_output *out, struct dps_error *err)
{
    struct dps_exporter *exporter = dps_exporter_new(&args->export, out);
    int rc = exporter ? 0 : dps_no_memory(err);
    const struct dps_frame *frame;
    while (!rc && (rc = cli_input_next(&args->input, &frame, err)) > 0) {
        rc = dps_exporter_add(exporter, dps_reader_origin(args->input.reader)->host, frame, err);
        /* A pipe may be a recorder at work, and someone may be waiting for its rows. */
        if (!rc && frame->flags & DPS_FRAME_ENDS_TICK && !dps_reader_seekable(args->input.reader))
            rc = dps_output_flush(out, err);
    }
    dps_exporter_free(exporter);

    /* What came before a failure is good, and on a stream some of it has gone out already. */
    if (rc && !out->target && args->input.n_chosen && rc != -ENOENT)
        dps_output_flush(out, &(struct dps_error){ 0 });
    return rc;
}

static int export(struct args *args, struct dps_error *err)
{
    const char *extension = args->output ? strrchr(args->output, '.') : NULL;
    if (!args->export.format && extension)
        args->export.format = dps_export_find_format(extension + 1);
    if (!args->export.format)
        args->export.format = dps_export_find_format("jsonl");
    args->export.metrics = &args->input.metrics;
    args->input.show_progress = args->output || !isatty(STDOUT_FILENO);

    int rc = cli_input_open(&args->input, err);
    if (rc)
        return rc;
    struct dps_output out;
    rc = cli_open_output(&out, args->output, args->force, err) ?: copy_frames(args, &out, err);
    return cli_finish_output(&out, rc, err);
}

static int run(const struct cli_command *command, char **argv)
{
    struct args args = { 0 };
    struct cli_group groups[] = { { "Options", options, &args },
                                  { "Selection", cli_input_options, &args.input } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups) };
    int status = cli_parse(&parser, argv);
    if (status == CLI_PROCEED)
        status = cli_input_take_operand(&args.input, &parser);
    if (status == CLI_PROCEED && args.export.events && args.input.metrics.n)
        status = cli_misuse(command, "--metric chooses values, so it does not go with --events");

    struct dps_error err;
    if (status == CLI_PROCEED)
        status = cli_outcome(export(&args, &err), &err);
    cli_input_close(&args.input);
    return status;
}

const struct cli_command cli_export = {
    .name = "export",
    .summary = "write a recording's raw values as JSON Lines or CSV",
    .usage = "FILE [OPTIONS]",
    .about = "Writes a row for every sample of every series: time_ns, host, metric, labels\n"
             "and value. Counters are raw and cumulative. FILE may be - for standard input.",
    .example = "dpscope export run.dps --metric 'nic.*_bytes' --from 10s -o nic.csv",
    .run = run,
};
