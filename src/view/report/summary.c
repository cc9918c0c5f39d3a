#include "view/report/summary.h"

#include "series/details.h"

#include <ctype.h>
#include <math.h>

#include "metric/format.h"
#include "render/table_printer.h"

#define SOURCE_WIDTH 7
#define MAX_SOURCE_WIDTH 12

/* A name widens the other tables, or the other rows of its own, only up to these widths.
 * Beside a single figure there is room for more. */
#define MAX_COMMON_WIDTH 18
#define MAX_SHARED_WIDTH 36
#define MAX_NAME_WIDTH 56

static void put_command(struct dps_buf *out, const struct dps_command_end *command)
{
    dps_text_style(out, command->status ? DPS_ALERT : DPS_PLAIN);
    if (command->signal)
        dps_buf_printf(out, "COMMAND died of signal %lld", (long long)command->signal);
    else
        dps_buf_printf(out, "COMMAND exited with %lld", (long long)command->status);
    dps_text_style(out, DPS_PLAIN);
    dps_buf_printf(out, "; in all, user %s, system %s, max rss %s\n",
                   dps_human_ns((double)command->user_ns).text,
                   dps_human_ns((double)command->system_ns).text,
                   dps_human_bytes((double)command->max_rss_bytes).text);
}

void dps_summary_put_extent(struct dps_buf *out, const struct dps_run_summary *run)
{
    double duration_ns = (double)(run->span.end_ns - run->span.start_ns);
    dps_buf_printf(out, "%s over %s", dps_human_counted(run->n_ticks, "sample").text,
                   dps_human_ns(duration_ns).text);
    if (run->n_missed_ticks) {
        dps_buf_puts(out, "; ");
        dps_text_style(out, DPS_ALERT);
        dps_buf_printf(out, "%s missed", dps_human_counted(run->n_missed_ticks, "tick").text);
        dps_text_style(out, DPS_PLAIN);
    } else if (dps_summary_knows_misses(run)) {
        dps_buf_puts(out, "; no tick missed");
    }
    double running_ns = duration_ns - (double)run->paused_ns;
    if (run->own_cpu_ns && running_ns > 0)
        dps_buf_printf(out, "; dpscope used %s of a core",
                       dps_human_share((double)run->own_cpu_ns / running_ns).text);
    dps_text_end_line(out);
    if (run->command.seen)
        put_command(out, &run->command);
}

static void put_lower(struct dps_buf *out, const char *heading)
{
    size_t start = out->len;
    dps_text_put(out, heading);
    for (size_t i = start; i < out->len; i++)
        out->data[i] = (char)tolower((unsigned char)out->data[i]);
}

/* Leaves out what is zero, and all levels but the first, of which a peak says little. */
static void put_figures(struct dps_buf *out, const struct dps_table *table,
                        const struct dps_run_summary_row *row)
{
    const char *separator = "";
    bool had_level = false;
    for (size_t i = 0; i < table->n_columns; i++) {
        const struct dps_column *column = &table->columns[i];
        const struct dps_metric *metric = dps_table_first(table, column->sum);
        bool level = metric->kind != DPS_COUNTER;
        double value = dps_run_summary_value(table, row, column);
        if (column->flags & DPS_COLUMN_RANK_ONLY || isnan(value) || value == 0 ||
            (level && had_level))
            continue;
        had_level |= level;
        struct dps_human figure =
            dps_column_counts(table, column)
                ? dps_format_total(metric, dps_run_summary_total(table, row, column))
                : dps_format_column(table, column, value, 0);

        dps_buf_puts(out, separator);
        dps_text_style(out, dps_column_alerts(column, row->state.row) ? DPS_ALERT : DPS_PLAIN);
        dps_buf_puts(out, level ? "peak " : "");
        put_lower(out, column->heading);
        dps_buf_printf(out, " %s", figure.text);
        dps_text_style(out, DPS_PLAIN);
        separator = ", ";
    }
}

/* A line of the summary has the source, the name of a row, and its figures as styled text. */
enum {
    SOURCE,
    NAME,
    FIGURES,
    N_COLUMNS
};

struct summary_lines {
    const struct dps_run_summary *run;
    struct dps_table_printer printer;
    struct dps_result_column columns[N_COLUMNS];
    struct dps_buf name, figures;
};

/* Takes the text in 'figures'.  Without a 'name', that text is a remark in the name's place. */
static void put_line(struct summary_lines *lines, const char *source, const char *name)
{
    struct dps_result_cell figures = { dps_scratch_take(&lines->figures), .is_escaped = true };
    lines->printer.table.n_fields = name ? N_COLUMNS : FIGURES;
    DPS_PRINT_ROW(&lines->printer, { source }, name ? (struct dps_result_cell){ name } : figures,
                  figures);
}

static void put_sum_figure(struct dps_buf *out, const struct dps_sum *sum)
{
    if (!sum->n_known) {
        dps_text_style(out, DPS_ALERT);
        dps_buf_puts(out, sum->n_starved ? "unknown: it never ran" : "unknown");
        return;
    }
    bool is_estimate = sum->running_ns < sum->enabled_ns;
    dps_buf_printf(out, "%s%s", is_estimate ? "~" : "", dps_human_exact(sum->total).text);
    dps_text_style(out, DPS_ALERT);
    if (is_estimate)
        dps_buf_printf(out, "  estimated from %s of the time",
                       dps_human_share(sum->running_ns / sum->enabled_ns).text);
    if (sum->n_starved)
        dps_buf_printf(out, ", without %zu of %zu rows that never ran", sum->n_starved,
                       sum->n_starved + sum->n_known);
}

/* Whether a sum counts on whole CPUs.  Beside a COMMAND, it would pass for that command's own. */
static bool is_of_cpus(const struct dps_run_summary_table *state, const struct dps_sum *sum)
{
    const struct dps_table *table = state->intervals.table;
    const struct dps_table *own = sum->row == sum->note ? state->notes : table;
    return own->n_labels > 1 && !strcmp(own->labels[1], "cpu") && *dps_row_label(sum->row, 1);
}

static void put_sums(struct summary_lines *lines, const struct dps_run_summary_table *state)
{
    const struct dps_table *table = state->intervals.table;
    struct dps_buf *figures = &lines->figures;
    int width = 0;
    DPS_EACH (sum, &state->sums)
        width = DPS_CLAMP(dps_text_width(dps_row_label(sum->row, 0)), width, MAX_NAME_WIDTH);
    lines->columns[NAME].width = width;
    DPS_EACH (sum, &state->sums) {
        const char *name = dps_row_label(sum->row, 0);
        put_sum_figure(figures, sum);
        dps_text_style(figures, DPS_DIM);
        if (lines->run->command.seen && is_of_cpus(state, sum))
            dps_buf_puts(figures, "  on all CPUs, not only in COMMAND");
        for (size_t i = table->n_labels; sum->note && i < state->notes->n_labels; i++) {
            const char *text = dps_row_label(sum->note, i);
            if (*text && strcmp(text, name) != 0)
                dps_text_printf(figures, "  %s", text);
        }
        put_line(lines, sum == state->sums.at ? table->source : "", name);
    }
}

/* Whether the table's source has another main table, so that the source's name is ambiguous. */
static bool has_sibling(const struct dps_run_summary *run, const struct dps_table *table)
{
    DPS_EACH (state, &run->tables) {
        const struct dps_table *other = state->intervals.table;
        if (other != table && other->flags & DPS_TABLE_MAIN &&
            !strcmp(other->source, table->source))
            return true;
    }
    return false;
}

/* What there is to say of a table in which no row stands out. */
static void put_absence(struct dps_buf *out, const struct dps_run_summary_table *state)
{
    uint64_t n_zero = state->n_rows - state->n_unmeasured;
    if (n_zero && state->n_unmeasured)
        dps_buf_printf(out, "measured zero in %s; not measured in %s", dps_human_exact(n_zero).text,
                       dps_human_exact(state->n_unmeasured).text);
    else if (n_zero)
        dps_buf_printf(out, "measured zero (%s watched)", dps_human_exact(n_zero).text);
    else if (state->n_rows)
        dps_buf_printf(out, "not measured: %s (%s watched)",
                       state->n_readings < 2 ? "one sample only" : "too few values",
                       dps_human_exact(state->n_rows).text);
    else if (!(state->intervals.table->flags & DPS_TABLE_SPARSE))
        dps_buf_puts(out, "none watched");
    else if (state->has_warned)
        dps_buf_puts(out, "not measured: see the warning");
    else
        dps_buf_puts(out,
                     state->n_readings < 2 ? "not measured: one sample only" : "measured zero");
}

static const char *name_of(const struct dps_table *table, const struct dps_run_summary_row *row,
                           struct dps_buf *name)
{
    const char *text = dps_format_row(table, row->state.row, name);
    return !*text && table->n_labels && !strcmp(table->labels[0], "netns") ? "host" : text;
}

/* The widest of 'width' and of those names that are within 'limit'. */
static int widest_name(const struct dps_run_summary_table *state, int width, int limit,
                       struct dps_buf *name)
{
    for (size_t i = 0; i < state->n_best; i++) {
        int own = dps_text_width(name_of(state->intervals.table, state->best[i], name));
        width = own <= limit ? DPS_MAX(width, own) : width;
    }
    return width;
}

/* Whether a table that is not the main one of the source has something to show. */
static bool has_busy_sibling(const struct dps_run_summary *run, const struct dps_table *table)
{
    DPS_EACH (state, &run->tables) {
        const struct dps_table *other = state->intervals.table;
        if (state->n_best && !(other->flags & DPS_TABLE_MAIN) &&
            !strcmp(other->source, table->source))
            return true;
    }
    return false;
}

static void put_table(struct summary_lines *lines, const struct dps_run_summary_table *state,
                      int name_width)
{
    const struct dps_table *table = state->intervals.table;
    struct dps_buf *figures = &lines->figures;
    if (!state->n_rows &&
        (table->flags & DPS_TABLE_IMPLICIT ||
         (!(table->flags & DPS_TABLE_SPARSE) && has_busy_sibling(lines->run, table))))
        return;
    if (dps_table_is_follow(table, DPS_FOLLOW_PATHS) && state->n_best) {
        /* The label of a path is a hash, which tells people nothing. */
        dps_buf_puts(figures, dps_human_counted(state->n_active, "path").text);
        put_line(lines, table->source, NULL);
        return;
    }
    if (state->sums.n) {
        put_sums(lines, state);
        return;
    }
    int limit = table->n_columns > 1 ? MAX_SHARED_WIDTH : MAX_NAME_WIDTH;
    int width = widest_name(state, name_width, limit, &lines->name);
    for (size_t i = 0; i < state->n_best; i++) {
        const char *name = name_of(table, state->best[i], &lines->name);
        lines->columns[NAME].width = DPS_CLAMP(dps_text_width(name), width, MAX_NAME_WIDTH);
        put_figures(figures, table, state->best[i]);
        put_line(lines, i ? "" : table->source, name);
    }
    if (state->n_active == state->n_best && (state->n_best || !(table->flags & DPS_TABLE_MAIN)))
        return;

    dps_text_style(figures, DPS_DIM);
    if (!state->n_best && has_sibling(lines->run, table)) {
        const char *dot = strchr(table->name, '.');
        dps_text_printf(figures, "%s: ", dot ? dot + 1 : table->name);
    } else if (!state->n_best && table->title && has_busy_sibling(lines->run, table)) {
        dps_text_printf(figures, "%s: ", table->title);
    }
    if (state->n_best)
        dps_buf_puts(figures, dps_human_more(state->n_active - state->n_best).text);
    else
        put_absence(figures, state);
    put_line(lines, state->n_best ? "" : table->source, NULL);
}

/* The rows of main tables line up, but for those with long names, which would push all aside. */
void dps_summary_put_rows(struct dps_buf *out, const struct dps_run_summary *run)
{
    struct summary_lines lines = {
        .run = run,
        .printer = { .out = out, .is_at_top = true, .is_roomy = true, .table.columns = lines.columns },
        .columns = {
            [SOURCE] = { NULL, "", .width = SOURCE_WIDTH, .style = DPS_BOLD },
            [NAME] = { NULL, "", .overflow = DPS_OVERFLOW_CUT },
            [FIGURES] = { NULL, "" },
        },
    };
    int width = 0;
    DPS_EACH (state, &run->tables) {
        const struct dps_table *table = state->intervals.table;
        if (!(table->flags & DPS_TABLE_MAIN))
            continue;
        width = widest_name(state, width, MAX_COMMON_WIDTH, &lines.name);
        lines.columns[SOURCE].width =
            DPS_CLAMP(dps_text_width(table->source), lines.columns[SOURCE].width, MAX_SOURCE_WIDTH);
    }
    DPS_EACH (state, &run->tables)
        put_table(&lines, state, width);
    dps_scratch_free(&lines.name, out);
    dps_scratch_free(&lines.figures, out);
}
