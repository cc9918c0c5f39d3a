/* dpscope list */
#include "base/json.h"
#include "base/text.h"
#include "cli/options.h"
#include "metric/select.h"
#include "sampler/cost.h"
#include "source/instance.h"
#include "source/registry.h"

struct args {
    bool json;
    enum cli_color color;
};

struct listing {
    struct dps_output out;
    bool json;
    const char *pattern;
    size_t n_listed;
};

static const struct cli_option options[] = {
    { 0, "json", NULL, cli_set_flag, offsetof(struct args, json), "a JSON array" },
    CLI_COLOR_OPTION(struct args),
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

static void put_metric_json(struct dps_buf *out, const struct dps_table *table,
                            const struct dps_metric *metric)
{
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
                put_metric_json(&listing->out.buf, table, metric);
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
    for (size_t i = 0; dps_sources[i]; i++) {
        for (const struct dps_source_class *part = dps_sources[i]; part; part = part->companion)
            list_tables(listing, part->tables, part->n_tables);
    }
    list_tables(listing, dps_cost_tables, DPS_COST_N_TABLES);
}

static int list(const struct args *args, bool sources, const char *pattern, struct dps_error *err)
{
    struct listing listing = { .json = args->json, .pattern = pattern };
    int rc = dps_output_open(&listing.out, NULL, err);
    listing.out.color = cli_use_color(args->color, listing.out.fd);
    dps_buf_puts(&listing.out.buf, args->json ? "[" : "");
    (sources ? list_sources : list_metrics)(&listing);
    dps_buf_puts(&listing.out.buf, args->json ? "\n]\n" : "");
    if (!listing.n_listed)
        rc = dps_reject(err, -ENOENT, "no %s matches '%s'", sources ? "source" : "metric", pattern);
    return cli_finish_output(&listing.out, rc, err);
}

static int run(const struct cli_command *command, char **argv)
{
    struct args args = { 0 };
    struct cli_group group = { "Options", options, &args };
    struct cli_parser parser = { command, &group, 1 };
    int status = cli_parse(&parser, argv);
    if (status != CLI_PROCEED)
        return status;

    const char *what = parser.operands[0];
    if (!what)
        return cli_misuse(command, "list what: sources or metrics?");
    if (strcmp(what, "sources") != 0 && strcmp(what, "metrics") != 0)
        return cli_misuse(command, "cannot list '%s': only sources or metrics", what);
    if (parser.n_operands > 2)
        return cli_misuse(command, "one pattern at a time: '%s' is a second", parser.operands[2]);
    struct dps_error err;
    return cli_outcome(list(&args, !strcmp(what, "sources"), parser.operands[1], &err), &err);
}

const struct cli_command cli_list = {
    .name = "list",
    .summary = "list the sources that work here, or their metrics",
    .usage = "sources|metrics [PATTERN] [OPTIONS]",
    .about = "Lists the sources, with the cause and the remedy for any that cannot run here,\n"
             "or the metrics. PATTERN is a part of a name, or a shell pattern.",
    .example = "dpscope list metrics drop",
    .run = run,
};
