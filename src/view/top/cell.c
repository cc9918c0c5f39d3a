#include "view/top/cell.h"

#include <math.h>
#include <stdio.h>

#include "metric/format.h"
#include "view/chart/measure.h"

static enum dps_style style_of(const struct dps_track *track, const struct dps_column *column,
                               double value)
{
    if (value == 0)
        return DPS_DIM;
    return dps_column_alerts(column, track->state.row) ? DPS_ALERT : DPS_PLAIN;
}

static void put_cell(struct dps_buf *out, const char *text, bool is_estimate, enum dps_style style,
                     int width)
{
    struct dps_human marked;
    snprintf(marked.text, sizeof marked.text, "%s%.38s", is_estimate ? "~" : "", text);
    dps_text_style(out, style);
    dps_text_fit(out, marked.text, width, DPS_RIGHT);
}

double dps_cell_value(const struct dps_panel *panel, const struct dps_track *track,
                      const struct dps_column *column)
{
    double value = dps_panel_value(panel, track, column, 0);
    if (!panel->slow || track->present)
        return value;
    int64_t age_ns = 0;
    for (size_t age = 1; isnan(value) && age < DPS_MIN(panel->n_slots, DPS_HISTORY); age++) {
        age_ns += panel->slot_ns[(panel->n_slots - age) % DPS_HISTORY];
        if (age_ns > DPS_SLOW_TURN_NS)
            break;
        value = dps_panel_value(panel, track, column, age);
    }
    return value;
}

void dps_put_value(struct dps_buf *out, const struct dps_panel *panel,
                   const struct dps_track *track, const struct dps_column *column, int notation,
                   int width)
{
    static const char *const signs[] = {
        [DPS_KNOWN] = "-", [DPS_WARMING] = "...", [DPS_ABSENT] = "-", [DPS_RESET] = "reset"
    };
    double value = dps_cell_value(panel, track, column);
    if (isnan(value)) {
        enum dps_state state = dps_panel_state(panel, track, column);
        put_cell(out, signs[state], false, state == DPS_RESET ? DPS_ALERT : DPS_DIM, width);
        return;
    }
    const struct dps_scaler *scaler = dps_panel_scaler(panel, track, column->sum);
    put_cell(out, dps_format_column(panel->intervals.table, column, value, notation).text,
             scaler && scaler->is_estimate, style_of(track, column, value), width);
}

void dps_put_total(struct dps_buf *out, const struct dps_panel *panel,
                   const struct dps_track *track, const struct dps_column *column, int width)
{
    double total = dps_panel_total(panel, track, column);
    const struct dps_scaler *scaler = dps_panel_scaler(panel, track, column->sum);
    bool is_estimate =
        scaler && scaler->base[DPS_SCALED_RUNNING] < scaler->base[DPS_SCALED_ENABLED];
    const struct dps_metric *metric = dps_table_first(panel->intervals.table, column->sum);
    if (isnan(total) || (is_estimate && !scaler->base[DPS_SCALED_RUNNING]))
        put_cell(out, "-", false, DPS_DIM, width);
    else
        put_cell(out, dps_format_amount(metric, total).text, is_estimate,
                 style_of(track, column, total), width);
}

struct dps_column dps_metric_column(const struct dps_table *table, size_t metric)
{
    struct dps_column column = { table->metrics[metric].name, DPS_BIT(metric) };
    for (size_t i = 0; i < table->n_columns; i++) {
        if (table->columns[i].sum & column.sum)
            column.flags |= table->columns[i].flags & DPS_COLUMN_ALERT;
    }
    return column;
}

const char *dps_cell_notes(const struct dps_panel *notes, const struct dps_table *table,
                           const struct dps_row *row, struct dps_buf *text)
{
    dps_buf_clear(text);
    const struct dps_row *const *rows;
    size_t n = dps_panel_notes(notes, row, &rows);
    for (size_t i = 0; i < n; i++) {
        dps_buf_printf(text, "%s%s", i ? "; " : "", dps_row_label(rows[i], table->n_labels));
        for (size_t label = table->n_labels + 1; label < notes->intervals.table->n_labels;
             label++) {
            if (*dps_row_label(rows[i], label))
                dps_buf_printf(text, "(%s)", dps_row_label(rows[i], label));
        }
    }
    return dps_buf_str(text);
}

const char *dps_notes_name(const struct dps_panel *notes, const struct dps_table *table)
{
    return notes->intervals.table->labels[table->n_labels];
}

void dps_put_age(struct dps_buf *out, const struct dps_live *live, const struct dps_panel *panel)
{
    int64_t age_s = panel && panel->slow ? (live->span.end_ns - panel->time_ns) / DPS_SECOND : 0;
    if (age_s >= 2)
        dps_buf_printf(out, " (%lld s old)", (long long)age_s);
}

void dps_put_pair(struct dps_buf *out, const char *name, const char *text)
{
    dps_text_put_styled(out, DPS_DIM, name);
    dps_buf_putc(out, ' ');
    dps_text_put_styled(out, DPS_ACCENT, text);
    dps_buf_puts(out, "  ");
}

void dps_put_labels(struct dps_buf *out, const struct dps_table *table, const struct dps_row *row,
                    int width)
{
    int used = 0;
    for (size_t i = 0; i < table->n_labels; i++) {
        const char *text = dps_row_label(row, i);
        if (!*text)
            continue;
        int own = dps_text_width(table->labels[i]) + 1 + dps_text_width(text);
        if (used && used + own > width) {
            dps_text_end_line(out);
            used = 0;
        }
        dps_put_pair(out, table->labels[i], text);
        used += own + 2;
    }
}
