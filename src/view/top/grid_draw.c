/* The lines of a grid whose fields have been chosen. */
#include "view/top/cell.h"
#include "view/top/graph.h"
#include "view/top/grid.h"

void dps_grid_put_heading(const struct dps_grid *grid, struct dps_buf *out)
{
    dps_text_style(out, DPS_HEADING);
    DPS_EACH (field, &grid->fields) {
        bool is_text = field->role == DPS_ROLE_LABEL || field->role == DPS_ROLE_NOTES;
        dps_buf_puts(out, field == grid->fields.at ? "" : " ");
        dps_text_fit(out, field->heading, field->width, is_text ? DPS_LEFT : DPS_RIGHT);
    }
}

/* The name shows an alert, since the column that has it may not have fitted. */
static enum dps_style label_style(const struct dps_panel *panel, const struct dps_track *track)
{
    if (dps_panel_alerts(panel, track))
        return DPS_ALERT;
    return track->state.row->flags & DPS_ROW_TOTAL ? DPS_BOLD : DPS_PLAIN;
}

static void put_field(const struct dps_grid *grid, const struct dps_grid_field *field,
                      const struct dps_track *track, struct dps_buf *out)
{
    const struct dps_panel *panel = grid->panel;
    const struct dps_table *table = panel->intervals.table;
    if (field->role == DPS_ROLE_LABEL) {
        dps_text_style(out, label_style(panel, track));
        dps_text_fit(out, dps_grid_label(grid, track, field->index), field->width, DPS_LEFT);
    } else if (field->role == DPS_ROLE_VALUE) {
        dps_put_value(out, panel, track, &table->columns[field->index], grid->notation,
                      field->width);
    } else if (field->role == DPS_ROLE_TOTAL) {
        dps_put_total(out, panel, track, &table->columns[field->index], field->width);
    } else if (field->role == DPS_ROLE_NOTES) {
        struct dps_buf text = { 0 };
        dps_cell_notes(grid->live->panels.at[field->index], table, track->state.row, &text);
        dps_text_style(out, DPS_ACCENT);
        dps_text_fit(out, dps_buf_str(&text), field->width, DPS_LEFT);
        dps_scratch_free(&text, out);
    } else {
        struct dps_trend trend;
        dps_trend_read(&trend, panel, track, &table->columns[field->index], field->width);
        dps_trend_draw(out, &trend, 0, 1);
    }
}

void dps_grid_put_row(const struct dps_grid *grid, const struct dps_track *track,
                      struct dps_buf *out)
{
    DPS_EACH (field, &grid->fields) {
        dps_buf_puts(out, field == grid->fields.at ? "" : " ");
        put_field(grid, field, track, out);
    }
}
