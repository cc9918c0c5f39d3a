/* dpscope list */
#include "cli/list_events.h"
#include "cli/same_file.h"
#include "cli/sources.h"
#include "export/prometheus/names.h"
#include "metric/app.h"
#include "metric/select.h"
#include "render/json.h"
#include "render/table_printer.h"
#include "source/instance.h"
#include "source/sampler/cost.h"

enum list_topic {
    SOURCES,
    METRICS,
    EVENTS,
};

struct list_args {
    struct cli_event_args events;
    bool json;
    enum cli_color color;
};

struct listing {
    struct dps_table_printer printer;
    const char *pattern;
    bool any_matches;
};

static const struct dps_option options[] = {
    { 0, "json", NULL, dps_set_flag, offsetof(struct list_args, json), "a JSON array" },
    CLI_COLOR_OPTION(struct list_args),
    { 0 },
};

static const struct dps_option event_options[] = {
    { 'v', "verbose", NULL, dps_set_flag, offsetof(struct cli_event_args, verbose),
      "libpfm4's whole record, and the encoding" },
    { 0, "pmu", "NAME", dps_set_text, offsetof(struct cli_event_args, pmu),
      "those of a CPU model of libpfm4, such as bdw_ep" },
    { 0, "counters", "FILE", dps_add_text, offsetof(struct cli_event_args, counter_files),
      "more counters, as INI stanzas" },
    { 0 },
};

static bool wanted(struct listing *listing, const char *name)
{
    bool matches = !listing->pattern || strcasestr(name, listing->pattern) ||
                   dps_metric_matches(listing->pattern, name);
    listing->any_matches |= matches;
    return matches;
}

static void list_sources(struct listing *listing)
{
    static const struct dps_result_column columns[] = {
        { "name", "", .width = 8, .style = DPS_BOLD },
        { "available", "", .width = 12 },
        { "help", "" },
        { "default", "" },
        { "reason", "", .width = 22, .overflow = DPS_OVERFLOW_OWN_LINE },
    };
    listing->printer.table = (struct dps_result_table){ DPS_RESULT_COLUMNS(columns) };
    for (size_t i = 0; dps_sources[i]; i++) {
        const struct dps_source_class *class = dps_sources[i];
        if (!wanted(listing, class->name))
            continue;
        struct dps_error err;
        bool works = !dps_source_probe(class, &err);
        DPS_PRINT_ROW(
            &listing->printer, { class->name },
            { works ? "available" : "unavailable", .alert = !works,
              .json = works ? "true" : "false" },
            { class->help },
            { class->by_default ? "(default)" : "", .json = class->by_default ? "true" : "false" },
            { works ? NULL : err.text });
    }
}

/* In text each table has a title of its own, while JSON has one array for all.  'is_served' says
 * whether `serve` can have the table. */
static void list_table(struct listing *listing, const struct dps_table *table, bool is_served)
{
    static const struct dps_result_column columns[] = {
        { "name", "", .width = 32 },
        { "source" },
        { "kind", "", .width = 8 },
        { "unit", "", .width = 12 },
        { "labels" },
        { "help", "" },
        { "prometheus" },
    };
    struct dps_table_printer *printer = &listing->printer;
    struct dps_buf title = { 0 }, labels = { 0 }, exposed = { 0 };
    dps_buf_puts(&title, table->source);
    for (size_t i = 0; i < table->n_labels; i++)
        dps_buf_printf(&title, ", %s%s", i ? "" : "by ", table->labels[i]);
    dps_json_strings(&labels, NULL, table->labels, table->n_labels);
    printer->table =
        (struct dps_result_table){ .title = dps_buf_str(&title), DPS_RESULT_COLUMNS(columns) };
    for (size_t i = 0; i < table->n_metrics; i++) {
        const struct dps_metric *metric = &table->metrics[i];
        if (!wanted(listing, metric->name))
            continue;
        if (is_served && dps_prometheus_exposes(table))
            dps_prometheus_put_series_name(&exposed, table, i);
        DPS_PRINT_ROW(printer, { metric->name }, { table->source },
                      { dps_metric_kind_name(metric) }, { metric->unit },
                      { .json = dps_buf_str(&labels) }, { metric->help },
                      { exposed.len ? dps_scratch_take(&exposed) : NULL });
    }
    if (printer->format == DPS_AS_TEXT)
        dps_print_table_end(printer);
    dps_scratch_free(&title, printer->out);
    dps_scratch_free(&labels, printer->out);
    dps_scratch_free(&exposed, printer->out);
}

static void list_metrics(struct listing *listing)
{
    listing->printer.indent = 2;
    for (size_t i = 0; dps_sources[i]; i++) {
        for (const struct dps_source_class *part = dps_sources[i]; part; part = part->companion) {
            for (size_t j = 0; j < part->n_tables; j++)
                list_table(listing, &part->tables[j], true);
        }
    }
    for (size_t i = 0; i < DPS_COST_N_TABLES; i++)
        list_table(listing, &dps_cost_tables[i], true);
    for (size_t i = 0; i < dps_thread_source.n_tables; i++)
        list_table(listing, &dps_thread_source.tables[i], false);
    for (size_t i = 0; i < DPS_COUNT(dps_app_tables); i++)
        list_table(listing, &dps_app_tables[i], false);
}

static int list(struct list_args *args, enum list_topic topic, const char *pattern,
                struct dps_error *err)
{
    struct dps_output out;
    struct listing listing = { .printer = { .out = args->json ? &out.buf : &out.styled,
                                            .format = args->json ? DPS_AS_JSON : DPS_AS_TEXT,
                                            .is_at_top = true },
                               .pattern = pattern };
    int rc = dps_output_open(&out, NULL, err);
    out.color = cli_use_color(args->color, out.fd);
    dps_buf_puts(&out.buf, args->json ? "[" : "");
    if (topic == EVENTS) {
        args->events.pattern = pattern;
        rc = rc ?: cli_declare_inputs(&args->events.counter_files, "a file of counters", err);
        rc = rc ?: cli_list_events(&args->events, args->json, &out, err);
    } else {
        (topic == SOURCES ? list_sources : list_metrics)(&listing);
        if (!listing.any_matches)
            rc = dps_reject(err, -ENOENT, "no %s matches '%s'",
                            topic == SOURCES ? "source" : "metric", pattern);
    }
    dps_buf_puts(&out.buf, args->json ? "\n]\n" : "");
    return cli_finish_output(&out, rc, err);
}

/* The other commands have no room for all source options in their help, and point here. */
static int explain_sources(void)
{
    static const struct cli_command page = {
        .name = "list",
        .usage = "sources [PATTERN] [--json]",
        .about = "Lists the sources, with the cause and the remedy for any that cannot run here.\n"
                 "These options choose the sources of diagnose, top, record, profile and serve:",
        .example = "dpscope record -s +bpf -e cycles -a -d 10s",
    };
    struct cli_group group = { NULL, dps_source_options() };
    return cli_parse(&(struct cli_parser){ &page, &group, 1 },
                     (char *[]){ "list", "--help", NULL });
}

static int list_chosen(struct list_args *args, const struct cli_parser *parser,
                       const char *event_option)
{
    const struct cli_command *command = parser->command;
    const char *what = parser->operands[0];
    if (!what)
        return cli_misuse(command, "list what: sources, metrics or events?");
    int topic = dps_slice_index(dps_slice_of(what), "sources metrics events");
    if (topic < 0)
        return cli_misuse(command, "cannot list '%s': only sources, metrics or events", what);
    if (parser->n_operands > 2)
        return cli_misuse(command, "one pattern at a time: '%s' is a second", parser->operands[2]);
    if (event_option && topic != EVENTS)
        return cli_misuse(command, "--%s is for events", event_option);
    struct dps_error err;
    return cli_outcome(list(args, (enum list_topic)topic, parser->operands[1], &err), &err);
}

static int run(const struct cli_command *command, char **argv)
{
    if (argv[1] && argv[2] && !strcmp(argv[1], "sources") &&
        (!strcmp(argv[2], "--help") || !strcmp(argv[2], "-h")))
        return explain_sources();

    struct list_args args = { 0 };
    struct cli_group groups[] = { { "Options", options, &args },
                                  { "For events", event_options, &args.events } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups) };
    int status = cli_parse(&parser, argv);
    if (status == CLI_PROCEED)
        status = list_chosen(&args, &parser, groups[1].first_used);
    dps_names_free(&args.events.counter_files);
    return status;
}

const struct cli_command cli_list = {
    .name = "list",
    .summary = "list the sources that work here, their metrics, or perf events",
    .usage = "sources|metrics|events [PATTERN] [OPTIONS]",
    .about = "Lists the sources or the perf events, with the cause and the remedy for any that\n"
             "cannot run here, or the metrics. PATTERN is a part of a name, or a shell\n"
             "pattern. 'dpscope list sources --help' gives the source options.",
    .example = "dpscope list events tlb",
    .run = run,
};
