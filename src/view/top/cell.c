#include "view/top/cell.h"

#include <math.h>
#include <stdio.h>

#include "metric/format.h"

static const struct dps_cell absent = { { "-" }, DPS_DIM };

static enum dps_style style_of(const struct dps_track *track, const struct dps_column *column,
                               double value)
{
    if (value == 0)
        return DPS_DIM;
    return dps_column_alerts(column, track->member.row) ? DPS_ALERT : DPS_PLAIN;
}

static struct dps_human mark_estimate(struct dps_human figure, bool is_estimate)
{
    if (!is_estimate)
        return figure;
    struct dps_human marked;
    snprintf(marked.text, sizeof marked.text, "~%.38s", figure.text);
    return marked;
}

struct dps_cell dps_cell_value(const struct dps_panel *panel, const struct dps_track *track,
                               const struct dps_column *column, int notation)
{
    double value = dps_panel_value(panel, track, column, 0);
    if (!isnan(value)) {
        const struct dps_scaler *scaler = dps_panel_scaler(panel, track, column->sum);
        struct dps_human figure = dps_format_column(panel->row_map.table, column, value, notation);
        return (struct dps_cell){ mark_estimate(figure, scaler && scaler->is_estimate),
                                  style_of(track, column, value) };
    }
    switch (dps_panel_state(panel, track, column)) {
    case DPS_WARMING:
        return (struct dps_cell){ { "..." }, DPS_DIM };
    case DPS_RESET:
        return (struct dps_cell){ { "reset" }, DPS_ALERT };
    default:
        return absent;
    }
}

struct dps_cell dps_cell_total(const struct dps_panel *panel, const struct dps_track *track,
                               const struct dps_column *column)
{
    double total = dps_panel_total(panel, track, column);
    const struct dps_scaler *scaler = dps_panel_scaler(panel, track, column->sum);
    bool is_estimate =
        scaler && scaler->base[DPS_SCALED_RUNNING] < scaler->base[DPS_SCALED_ENABLED];
    if (isnan(total) || (is_estimate && !scaler->base[DPS_SCALED_RUNNING]))
        return absent;
    const struct dps_metric *metric = dps_table_first(panel->row_map.table, column->sum);
    return (struct dps_cell){ mark_estimate(dps_format_amount(metric, total), is_estimate),
                              style_of(track, column, total) };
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
        for (size_t label = table->n_labels + 1; label < notes->row_map.table->n_labels; label++) {
            if (*dps_row_label(rows[i], label))
                dps_buf_printf(text, "(%s)", dps_row_label(rows[i], label));
        }
    }
    return dps_buf_str(text);
}

const char *dps_notes_name(const struct dps_panel *notes, const struct dps_table *table)
{
    return notes->row_map.table->labels[table->n_labels];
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

void dps_put_labels(struct dps_buf *out, const struct dps_table *table, const struct dps_row *row)
{
    for (size_t i = 0; i < table->n_labels; i++) {
        if (*dps_row_label(row, i))
            dps_put_pair(out, table->labels[i], dps_row_label(row, i));
    }
}
