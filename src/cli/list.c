/* dpscope list */
#include "cli/list_events.h"
#include "cli/profile/job.h"
#include "cli/same_file.h"
#include "cli/sources.h"
#include "export/prometheus/names.h"
#include "metric/app.h"
#include "metric/select.h"
#include "render/json.h"
#include "render/text.h"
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
    struct dps_output out;
    bool json;
    const char *pattern;
    size_t n_listed;
    bool is_served; /* Whether `serve` can have the tables that are being listed. */
};

static const struct cli_option options[] = {
    { 0, "json", NULL, cli_set_flag, offsetof(struct list_args, json), "a JSON array" },
    CLI_COLOR_OPTION(struct list_args),
    { 0 },
};

static const struct cli_option event_options[] = {
    { 'v', "verbose", NULL, cli_set_flag, offsetof(struct cli_event_args, verbose),
      "libpfm4's whole record, and the encoding" },
    { 0, "pmu", "NAME", cli_set_text, offsetof(struct cli_event_args, pmu),
      "those of a CPU model of libpfm4, such as bdw_ep" },
    { 0, "counters", "FILE", cli_add_text, offsetof(struct cli_event_args, counter_files),
      "more counters, as INI stanzas" },
    { 0 },
};

static bool wanted(const struct listing *listing, const char *name)
{
    return !listing->pattern || strcasestr(name, listing->pattern) ||
           dps_metric_matches(listing->pattern, name);
}

static void put_source_json(struct dps_buf *out, const struct dps_source_class *class,
                            const char *obstacle)
{
    dps_json_next_line(out);
    dps_json_open(out, NULL, '{');
    dps_json_string(out, "name", class->name);
    dps_json_bool(out, "available", !obstacle);
    dps_json_bool(out, "default", class->by_default);
    dps_json_string(out, "help", class->help);
    dps_json_string(out, "reason", obstacle);
    dps_json_close(out, '}');
}

static void put_source_text(struct dps_buf *out, const struct dps_source_class *class,
                            const char *obstacle)
{
    dps_text_style(out, DPS_BOLD);
    dps_buf_printf(out, "%-9s", class->name);
    dps_text_style(out, obstacle ? DPS_ALERT : DPS_PLAIN);
    dps_buf_printf(out, "%-13s", obstacle ? "unavailable" : "available");
    dps_text_style(out, DPS_PLAIN);
    dps_buf_printf(out, "%s%s\n", class->help, class->by_default ? " (default)" : "");
    if (obstacle) {
        dps_buf_repeat(out, " ", 22);
        dps_text_put(out, obstacle);
        dps_text_end_line(out);
    }
}

static void list_sources(struct listing *listing)
{
    for (size_t i = 0; dps_sources[i]; i++) {
        if (!wanted(listing, dps_sources[i]->name))
            continue;
        struct dps_error err;
        const char *obstacle = dps_source_probe(dps_sources[i], &err) ? err.text : NULL;
        if (listing->json)
            put_source_json(&listing->out.buf, dps_sources[i], obstacle);
        else
            put_source_text(&listing->out.styled, dps_sources[i], obstacle);
        listing->n_listed++;
    }
}

static void put_prometheus_name(struct listing *listing, const struct dps_table *table,
                                size_t metric)
{
    struct dps_buf *out = &listing->out.buf;
    struct dps_buf name = { 0 };
    dps_prometheus_put_name(&name, DPS_PROMETHEUS_PREFIX, table, metric);
    bool is_exposed = listing->is_served && dps_prometheus_exposes(table);
    dps_json_string(out, "prometheus", is_exposed ? dps_buf_str(&name) : NULL);
    out->failed |= name.failed;
    dps_buf_free(&name);
}

static void put_metric_json(struct listing *listing, const struct dps_table *table,
                            const struct dps_metric *metric)
{
    struct dps_buf *out = &listing->out.buf;
    dps_json_next_line(out);
    dps_json_open(out, NULL, '{');
    dps_json_string(out, "name", metric->name);
    dps_json_string(out, "source", table->source);
    dps_json_string(out, "kind", dps_metric_kind_name(metric));
    dps_json_string(out, "unit", metric->unit);
    dps_json_open(out, "labels", '[');
    for (size_t i = 0; i < table->n_labels; i++)
        dps_json_string(out, NULL, table->labels[i]);
    dps_json_close(out, ']');
    dps_json_string(out, "help", metric->help);
    put_prometheus_name(listing, table, (size_t)(metric - table->metrics));
    dps_json_close(out, '}');
}

static void put_table_heading(struct dps_buf *out, const struct dps_table *table, bool first)
{
    dps_buf_puts(out, first ? "" : "\n");
    dps_text_style(out, DPS_HEADING);
    dps_buf_puts(out, table->source);
    for (size_t i = 0; i < table->n_labels; i++)
        dps_buf_printf(out, ", %s%s", i ? "" : "by ", table->labels[i]);
    dps_text_end_line(out);
}

static void list_tables(struct listing *listing, const struct dps_table *tables, size_t n_tables)
{
    for (const struct dps_table *table = tables; table < tables + n_tables; table++) {
        size_t n_before = listing->n_listed;
        for (size_t i = 0; i < table->n_metrics; i++) {
            const struct dps_metric *metric = &table->metrics[i];
            if (!wanted(listing, metric->name))
                continue;
            if (listing->json) {
                put_metric_json(listing, table, metric);
            } else {
                if (listing->n_listed == n_before)
                    put_table_heading(&listing->out.styled, table, !n_before);
                dps_buf_printf(&listing->out.styled, "  %-30s %-8s %-12s %s\n", metric->name,
                               dps_metric_kind_name(metric), metric->unit, metric->help);
            }
            listing->n_listed++;
        }
    }
}

static void list_metrics(struct listing *listing)
{
    listing->is_served = true;
    for (size_t i = 0; dps_sources[i]; i++) {
        for (const struct dps_source_class *part = dps_sources[i]; part; part = part->companion)
            list_tables(listing, part->tables, part->n_tables);
    }
    list_tables(listing, dps_cost_tables, DPS_COST_N_TABLES);

    listing->is_served = false;
    list_tables(listing, dps_thread_source.tables, dps_thread_source.n_tables);
    list_tables(listing, dps_app_tables, DPS_COUNT(dps_app_tables));
}

static int list(struct list_args *args, enum list_topic subject, const char *pattern,
                struct dps_error *err)
{
    struct listing listing = { .json = args->json, .pattern = pattern };
    int rc = dps_output_open(&listing.out, NULL, err);
    listing.out.color = cli_use_color(args->color, listing.out.fd);
    dps_buf_puts(&listing.out.buf, args->json ? "[" : "");
    if (subject == EVENTS) {
        args->events.pattern = pattern;
        rc = rc ?: cli_declare_inputs(&args->events.counter_files, "a file of counters", err);
        rc = rc ?: cli_list_events(&args->events, args->json, &listing.out, err);
    } else {
        (subject == SOURCES ? list_sources : list_metrics)(&listing);
        if (!listing.n_listed)
            rc = dps_reject(err, -ENOENT, "no %s matches '%s'",
                            subject == SOURCES ? "source" : "metric", pattern);
    }
    dps_buf_puts(&listing.out.buf, args->json ? "\n]\n" : "");
    return cli_finish_output(&listing.out, rc, err);
}

/* The other commands have no room for all source options in their help, and point here. */
static int explain_sources(void)
{
    static const struct cli_command page = {
        .name = "list",
        .usage = "sources [PATTERN] [--json]",
        .about = "Lists the sources, with the cause and the remedy for any that cannot run here.",
        .example = "dpscope record -s +bpf -e cycles -a -d 10s",
    };
    struct cli_group group = { "Source options of top, record, profile and serve",
                               cli_source_options };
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
    int subject = dps_slice_index(dps_slice_of(what), "sources metrics events");
    if (subject < 0)
        return cli_misuse(command, "cannot list '%s': only sources, metrics or events", what);
    if (parser->n_operands > 2)
        return cli_misuse(command, "one pattern at a time: '%s' is a second", parser->operands[2]);
    if (event_option && subject != EVENTS)
        return cli_misuse(command, "--%s is for events", event_option);
    struct dps_error err;
    return cli_outcome(list(args, (enum list_topic)subject, parser->operands[1], &err), &err);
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
