#include "view/report/summary.h"

#include <ctype.h>
#include <math.h>

#include "metric/format.h"
#include "render/text.h"

#define SOURCE_WIDTH 9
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

void dps_summary_put_extent(struct dps_buf *out, const struct dps_run_summary *digest)
{
    double duration_ns = (double)(digest->span.end_ns - digest->span.start_ns);
    dps_buf_printf(out, "%s sample%s over %s", dps_human_exact(digest->n_ticks).text,
                   dps_plural(digest->n_ticks), dps_human_ns(duration_ns).text);
    if (digest->n_missed_ticks) {
        dps_buf_puts(out, "; ");
        dps_text_style(out, DPS_ALERT);
        dps_buf_printf(out, "%s tick%s missed", dps_human_exact(digest->n_missed_ticks).text,
                       dps_plural(digest->n_missed_ticks));
        dps_text_style(out, DPS_PLAIN);
    } else if (dps_summary_knows_misses(digest)) {
        dps_buf_puts(out, "; no tick missed");
    }
    if (digest->own_cpu_ns && duration_ns > 0)
        dps_buf_printf(out, "; dpscope used %s of a core",
                       dps_human_share((double)digest->own_cpu_ns / duration_ns).text);
    dps_text_end_line(out);
    if (digest->command.seen)
        put_command(out, &digest->command);
}

static struct dps_human format_figure(const struct dps_table *table,
                                      const struct dps_run_summary_row *row,
                                      const struct dps_column *column)
{
    const struct dps_metric *metric = dps_table_first(table, column->sum);
    double value = dps_run_summary_value(table, row, column);
    if (!dps_column_counts(table, column))
        return dps_format_column(table, column, value, 0);
    return dps_format_total(metric, dps_run_summary_total(table, row, column));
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
        bool level = dps_table_first(table, column->sum)->kind != DPS_COUNTER;
        double value = dps_run_summary_value(table, row, column);
        if (column->flags & DPS_COLUMN_RANK_ONLY || isnan(value) || value == 0 ||
            (level && had_level))
            continue;
        had_level |= level;

        dps_buf_puts(out, separator);
        dps_text_style(out, dps_column_alerts(column, row->member.row) ? DPS_ALERT : DPS_PLAIN);
        dps_buf_puts(out, level ? "peak " : "");
        put_lower(out, column->heading);
        dps_buf_printf(out, " %s", format_figure(table, row, column).text);
        dps_text_style(out, DPS_PLAIN);
        separator = ", ";
    }
}

static void put_source(struct dps_buf *out, const char *source)
{
    dps_text_style(out, DPS_BOLD);
    dps_text_fit(out, source, SOURCE_WIDTH, DPS_LEFT);
    dps_text_style(out, DPS_PLAIN);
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

/* Beside a COMMAND, such a sum would pass for that one's own. */
static bool is_of_cpus(const struct dps_run_summary_table *state, const struct dps_sum *sum)
{
    const struct dps_table *table = state->row_map.table;
    const struct dps_table *own = sum->row == sum->note ? state->notes : table;
    return own->n_labels > 1 && !strcmp(own->labels[1], "cpu") && *dps_row_label(sum->row, 1);
}

static void put_sums(struct dps_buf *out, const struct dps_run_summary *digest,
                     const struct dps_run_summary_table *state)
{
    const struct dps_table *table = state->row_map.table;
    int width = 0;
    DPS_EACH (sum, &state->sums.all) {
        int own = dps_text_width(dps_row_label(sum->row, 0));
        width = DPS_CLAMP(own, width, MAX_NAME_WIDTH);
    }
    DPS_EACH (sum, &state->sums.all) {
        const char *name = dps_row_label(sum->row, 0);
        put_source(out, sum == state->sums.all.at ? table->source : "");
        dps_text_fit(out, name, width, DPS_LEFT);
        dps_buf_puts(out, "  ");
        put_sum_figure(out, sum);
        dps_text_style(out, DPS_DIM);
        if (digest->command.seen && is_of_cpus(state, sum))
            dps_buf_puts(out, "  on all CPUs, not only in COMMAND");
        for (size_t i = table->n_labels; sum->note && i < state->notes->n_labels; i++) {
            const char *text = dps_row_label(sum->note, i);
            if (*text && strcmp(text, name) != 0) {
                dps_buf_puts(out, "  ");
                dps_text_put(out, text);
            }
        }
        dps_text_end_line(out);
    }
}

/* Whether its source has another main table, so that the source's name does not tell which. */
static bool has_sibling(const struct dps_run_summary *digest, const struct dps_table *table)
{
    DPS_EACH (state, &digest->tables) {
        const struct dps_table *other = state->row_map.table;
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
    else if (!(state->row_map.table->flags & DPS_TABLE_SPARSE))
        dps_buf_puts(out, "none watched");
    else if (state->has_warned)
        dps_buf_puts(out, "not measured: see the warning");
    else
        dps_buf_puts(out,
                     state->n_readings < 2 ? "not measured: one sample only" : "measured zero");
}

static void put_table(struct dps_buf *out, const struct dps_run_summary *digest,
                      const struct dps_run_summary_table *state, int name_width,
                      struct dps_buf *name)
{
    const struct dps_table *table = state->row_map.table;
    /* Nobody asks for this source: the library always adds it. */
    if (!state->n_rows && !strcmp(table->source, "app"))
        return;
    if (state->sums.all.n) {
        put_sums(out, digest, state);
        return;
    }
    for (size_t i = 0; i < state->n_best; i++) {
        put_source(out, i ? "" : table->source);
        dps_text_fit(out, dps_format_row(table, state->best[i]->member.row, name), name_width,
                     DPS_LEFT);
        dps_buf_puts(out, "  ");
        put_figures(out, table, state->best[i]);
        dps_text_end_line(out);
    }
    if (state->n_active == state->n_best && (state->n_best || !(table->flags & DPS_TABLE_MAIN)))
        return;

    put_source(out, state->n_best ? "" : table->source);
    dps_text_style(out, DPS_DIM);
    if (!state->n_best && has_sibling(digest, table)) {
        const char *dot = strchr(table->name, '.');
        dps_text_put(out, dot ? dot + 1 : table->name);
        dps_buf_puts(out, ": ");
    }
    if (state->n_best)
        dps_buf_printf(out, "and %s more", dps_human_exact(state->n_active - state->n_best).text);
    else
        put_absence(out, state);
    dps_text_end_line(out);
}

static int widest_name(const struct dps_run_summary_table *state, int width, struct dps_buf *name)
{
    for (size_t i = 0; i < state->n_best; i++) {
        int own =
            dps_text_width(dps_format_row(state->row_map.table, state->best[i]->member.row, name));
        width = DPS_CLAMP(own, width, MAX_NAME_WIDTH);
    }
    return width;
}

/* The rows of main tables line up.  Another's long names would push them all aside. */
void dps_summary_put_rows(struct dps_buf *out, const struct dps_run_summary *digest)
{
    struct dps_buf name = { 0 };
    int width = 0;
    for (size_t i = 0; i < digest->tables.n; i++) {
        if (digest->tables.at[i].row_map.table->flags & DPS_TABLE_MAIN)
            width = widest_name(&digest->tables.at[i], width, &name);
    }
    for (size_t i = 0; i < digest->tables.n; i++)
        put_table(out, digest, &digest->tables.at[i],
                  widest_name(&digest->tables.at[i], width, &name), &name);
    dps_buf_free(&name);
}
