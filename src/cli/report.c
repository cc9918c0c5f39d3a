/* dpscope report */
#include "report/report.h"

#include <strings.h>

#include "cli/input.h"

struct args {
    struct cli_input input;
    bool json;
    bool all;
    enum cli_color color;
};

static int set_format(void *json, const char *value, struct dps_error *err)
{
    *(bool *)json = !strcasecmp(value, "json");
    if (!*(bool *)json && strcasecmp(value, "text") != 0)
        return dps_reject(err, -EINVAL, "'%s' is not text or json", value);
    return 0;
}

#define FIELD(name) offsetof(struct args, name)

static const struct cli_option options[] = {
    { 0, "format", "FORMAT", set_format, FIELD(json), "text (the default) or json" },
    { 0, "json", NULL, cli_set_flag, FIELD(json), "short for --format json" },
    { 0, "all", NULL, cli_set_flag, FIELD(all), "in text too, the series that stayed at zero" },
    CLI_COLOR_OPTION(struct args),
    { 0 },
};

static int gather(struct cli_input *input, struct dps_report *report, struct dps_error *err)
{
    int rc = cli_input_open(input, err);
    const struct dps_frame *frame;
    while (rc >= 0 && (rc = cli_input_next(input, &frame, err)) > 0)
        dps_report_add(report, frame);
    if (rc)
        return rc;

    struct dps_reader_health health = dps_reader_health(input->reader);
    report->origin = dps_reader_origin(input->reader);
    report->finished = health.finished || input->stopped_early;
    report->n_damaged = health.n_damaged;
    return dps_report_finish(report, err);
}

static int print(const struct args *args, const struct dps_report *report, struct dps_error *err)
{
    struct dps_output out;
    int rc = dps_output_open(&out, NULL, err);
    out.color = cli_use_color(args->color, out.fd);

    if (!rc)
        rc = args->json ? dps_report_write_json(report, &out, err)
                        : dps_report_write_text(report, args->all, &out, err);
    return cli_finish_output(&out, rc, err);
}

static int run(const struct cli_command *command, char **argv)
{
    struct args args = { .input.show_progress = true };
    struct cli_group groups[] = { { "Options", options, &args },
                                  { "Selection", cli_input_options, &args.input } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups) };
    int status = cli_parse(&parser, argv);
    if (status == CLI_PROCEED)
        status = cli_input_take_operand(&args.input, &parser);

    struct dps_report report = { .path = args.input.path, .stats.metrics = &args.input.metrics };
    struct dps_error err;
    if (status == CLI_PROCEED)
        status =
            cli_outcome(gather(&args.input, &report, &err) ?: print(&args, &report, &err), &err);
    dps_report_free(&report);
    cli_input_close(&args.input);
    return status;
}

const struct cli_command cli_report = {
    .name = "report",
    .summary = "sum a recording up, with statistics for every series",
    .usage = "FILE [OPTIONS]",
    .about = "Says what stands out in a recording, then gives each series' total, mean,\n"
             "p50, p95, p99 and peak: of its rate for a counter, of its level for a gauge.",
    .example = "dpscope report run.dps --metric nic --from -5m",
    .run = run,
};
