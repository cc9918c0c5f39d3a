/* The lines of a grid whose fields have been chosen. */
#include "view/top/cell.h"
#include "view/top/graph.h"
#include "view/top/grid.h"

static enum dps_align align_of(const struct dps_grid_field *field)
{
    return field->role == DPS_ROLE_LABEL || field->role == DPS_ROLE_NOTES ? DPS_LEFT : DPS_RIGHT;
}

void dps_grid_put_heading(const struct dps_grid *grid, struct dps_buf *out)
{
    dps_text_style(out, DPS_HEADING);
    for (size_t i = 0; i < grid->fields.n; i++) {
        const struct dps_grid_field *field = &grid->fields.at[i];
        dps_buf_puts(out, i ? " " : "");
        dps_text_fit(out, field->heading, field->width, align_of(field));
    }
}

/* The name shows an alert, since the column that has it may not have fitted. */
static enum dps_style label_style(const struct dps_panel *panel, const struct dps_track *track)
{
    if (dps_panel_alerts(panel, track))
        return DPS_ALERT;
    return track->member.row->flags & DPS_ROW_TOTAL ? DPS_BOLD : DPS_PLAIN;
}

static void put_trend(const struct dps_grid *grid, const struct dps_grid_field *field,
                      const struct dps_track *track, struct dps_buf *out)
{
    struct dps_trend trend;
    dps_trend_read(&trend, grid->panel, track, &grid->panel->row_map.table->columns[field->index],
                   field->width);
    dps_trend_draw(out, &trend, 0, 1);
}

static void put_notes(const struct dps_grid *grid, const struct dps_grid_field *field,
                      const struct dps_track *track, struct dps_buf *out)
{
    struct dps_buf text = { 0 };
    dps_cell_notes(grid->live->panels.at[field->index], grid->panel->row_map.table,
                   track->member.row, &text);
    dps_text_style(out, DPS_ACCENT);
    dps_text_fit(out, dps_buf_str(&text), field->width, DPS_LEFT);
    dps_buf_free(&text);
}

static void put_figure(const struct dps_grid *grid, const struct dps_grid_field *field,
                       const struct dps_track *track, struct dps_buf *out)
{
    const struct dps_column *column = &grid->panel->row_map.table->columns[field->index];
    struct dps_cell cell = field->role == DPS_ROLE_TOTAL
                               ? dps_cell_total(grid->panel, track, column)
                               : dps_cell_value(grid->panel, track, column, grid->notation);
    dps_text_style(out, cell.style);
    dps_text_fit(out, cell.text.text, field->width, DPS_RIGHT);
}

void dps_grid_put_row(const struct dps_grid *grid, const struct dps_track *track,
                      struct dps_buf *out)
{
    for (size_t i = 0; i < grid->fields.n; i++) {
        const struct dps_grid_field *field = &grid->fields.at[i];
        dps_buf_puts(out, i ? " " : "");
        if (field->role == DPS_ROLE_LABEL) {
            dps_text_style(out, label_style(grid->panel, track));
            dps_text_fit(out, dps_grid_label(grid, track, field->index), field->width, DPS_LEFT);
        } else if (field->role == DPS_ROLE_TREND) {
            put_trend(grid, field, track, out);
        } else if (field->role == DPS_ROLE_NOTES) {
            put_notes(grid, field, track, out);
        } else {
            put_figure(grid, field, track, out);
        }
    }
}
