/* dpscope report */
#include "cli/input.h"
#include "cli/report_files.h"
#include "view/report/pipeline.h"

struct report_args {
    struct cli_input input; /* The selection, which holds for every run. */
    struct cli_report_files files;
    dps_names interfaces;
};

/* A run while it is read.  Its reader stays open, because the report borrows the tables. */
struct report_input {
    struct cli_input input;
    struct dps_report report;
    struct dps_chart_set chart_set;
};

static int add_json(void *formats, const char *value, struct dps_error *err)
{
    return cli_add_report_formats(formats, "json", err);
}

#define FIELD(name) offsetof(struct report_args, name)

static const struct dps_option options[] = {
    { 'o', "output", "DIR", dps_set_text, FIELD(files.directory),
      "write files there: by default, all formats but text" },
    { 0, "format", "LIST", cli_add_report_formats, FIELD(files.formats),
      "text (the default), json, md, html, png, pdf, svg" },
    { 0, "json", NULL, add_json, FIELD(files.formats), "short for --format json" },
    { 0, "packets-of", "GLOB", dps_add_list, FIELD(interfaces),
      "whose packets a cost per packet is for: eth0, 'p*:rx'" },
    { 0, "all", NULL, dps_set_flag, FIELD(files.all),
      "also list what did not move, and every row" },
    { 0, "color", "WHEN", cli_set_color, FIELD(files.color), "auto, always or never", "always" },
    { 0 },
};

static int next_frame(void *input, const struct dps_frame **framep, struct dps_error *err)
{
    return cli_input_next(input, framep, err);
}

static int gather(struct report_input *reading, bool with_charts, struct dps_error *err)
{
    struct cli_input *input = &reading->input;
    struct dps_report *report = &reading->report;
    report->path = input->run->path;
    report->stats.metrics = reading->chart_set.metrics = &input->metrics;

    int rc = cli_input_open(input, err)
                 ?: dps_report_read(report, with_charts ? &reading->chart_set : NULL, next_frame,
                                    input, err);
    if (rc)
        return rc;
    if (input->n_frames && !input->n_chosen)
        return dps_reject(err, -ENODATA, "%s has no samples to report on", input->path);

    struct dps_reader_health health = dps_reader_health(input->reader);
    report->origin = dps_reader_origin(input->reader);
    report->finished = health.finished || input->stopped_early;
    report->n_damaged = health.n_damaged;
    report->cost.skipped_ns = report->cost.span.start_ns - input->span.start_ns;
    return dps_report_finish(report, err) ?: dps_chart_set_finish(&reading->chart_set, err);
}

static int read_and_write(const struct report_args *args, const dps_input_runs *inputs,
                          const char *interface, struct dps_error *err)
{
    struct report_input *readings = calloc(inputs->n, sizeof *readings);
    struct dps_run *runs = calloc(inputs->n, sizeof *runs);
    int rc = readings && runs ? 0 : dps_no_memory(err);
    for (size_t i = 0; i < inputs->n && !rc; i++) {
        readings[i].input = args->input;
        readings[i].input.run = &inputs->at[i];
        readings[i].report.cost.interface = interface;
        runs[i] = (struct dps_run){ &readings[i].report, &readings[i].chart_set };
        rc = gather(&readings[i], cli_report_files_have_charts(&args->files), err);
    }
    if (!rc) {
        dps_runs_arrange(runs, inputs->n);
        rc = cli_report_files_write(&args->files, runs, inputs->n, err);
    }
    for (size_t i = 0; readings && i < inputs->n; i++) {
        dps_chart_set_free(&readings[i].chart_set);
        dps_report_free(&readings[i].report);
        cli_input_reset(&readings[i].input);
    }
    free(runs);
    free(readings);
    return rc;
}

static int report_on(const struct report_args *args, const struct cli_parser *parser,
                     struct dps_error *err)
{
    struct dps_buf interfaces = { 0 };
    DPS_EACH (pattern, &args->interfaces)
        dps_buf_printf(&interfaces, "%s%s", interfaces.len ? "," : "", *pattern);
    dps_input_runs inputs = { 0 };
    int rc = interfaces.failed ? dps_no_memory(err) : cli_report_files_probe(&args->files, err);
    rc = rc ?: cli_runs_group(&inputs, parser->operands, parser->n_operands, err);
    if (!rc)
        rc = read_and_write(args, &inputs, interfaces.len ? dps_buf_str(&interfaces) : NULL, err);
    dps_input_runs_free(&inputs);
    dps_buf_free(&interfaces);
    return rc;
}

static int check_operands(struct cli_input *input, const struct cli_parser *parser)
{
    int status = CLI_PROCEED;
    size_t n_pipes = 0;
    for (size_t i = 0; i < DPS_MAX(parser->n_operands, 1) && status == CLI_PROCEED; i++) {
        struct cli_parser one = { parser->command, .operands = parser->operands + i };
        status = cli_input_take_operand(input, &one);
        if (status == CLI_PROCEED && !strcmp(input->path, "-") && n_pipes++)
            status = cli_misuse(parser->command, "standard input can be read only once");
    }
    return status;
}

static int run(const struct cli_command *command, char **argv)
{
    struct report_args args = { .input.show_progress = true };
    struct cli_group groups[] = { { "Options", options, &args },
                                  { "Selection", cli_input_options, &args.input } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups) };
    int status = cli_parse(&parser, argv);
    if (status == CLI_PROCEED)
        status = check_operands(&args.input, &parser);
    if (status == CLI_PROCEED)
        status = cli_report_files_check(&args.files, command);

    struct dps_error err;
    if (status == CLI_PROCEED)
        status = cli_outcome(report_on(&args, &parser, &err), &err);
    dps_names_free(&args.interfaces);
    cli_input_close(&args.input);
    return status;
}

const struct cli_command cli_report = {
    .name = "report",
    .summary = "explain recordings: findings, statistics, a page and plots",
    .usage = "FILE... [-o DIR] [OPTIONS]",
    .about = "Says what limited a run and what a packet cost, then gives each series'\n"
             "total, mean, p50, p95, p99 and peak.  With -o: also a page and plots.",
    .example = "dpscope report run.dps -o report",
    .run = run,
};
