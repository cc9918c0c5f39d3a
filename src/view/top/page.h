/* A tab, the overview or one row's detail as a list of lines, of which only those that are shown
 * get drawn.  It borrows the model, which must not change meanwhile. */
#pragma once

#include "view/top/grid.h"

enum dps_line_kind {
    DPS_LINE_BLANK,
    DPS_LINE_EMPTY, /* Says that a grid has no rows. */
    DPS_LINE_TITLE,
    DPS_LINE_LEFT_OUT,
    DPS_LINE_GRID_HEADING,
    DPS_LINE_ROW,
    DPS_LINE_LABELS,
    DPS_LINE_NOTES,
    DPS_LINE_LIST_HEADING,
    DPS_LINE_METRIC,
};

struct dps_top_line {
    enum dps_line_kind kind;
    unsigned index; /* Of the row in its grid, the metric or the notes' panel; or in 'labels'. */
    const struct dps_grid *grid;
    const struct dps_track *track;
};

struct dps_page {
    const struct dps_live *live;
    const struct dps_view *view;
    struct dps_grid_opts opts;
    int height; /* What the overview has to fit into. */

    dps_grids grids;
    DPS_ARRAY(struct dps_top_line) lines;
    struct dps_buf labels;   /* Of the row whose detail is shown, in lines. */
    struct dps_buf left_out; /* A string that names the tables for which there is no room. */
    bool out_of_memory;
};

/* The first four members must be set.  Returns false if memory ran out; call dps_page_free() in any
 * case. */
bool dps_page_build(struct dps_page *page);
void dps_page_free(struct dps_page *page);

/* Appends a line, without its end. */
void dps_page_put_line(const struct dps_page *page, const struct dps_top_line *line,
                       struct dps_buf *out);

/* Whether the cursor can rest on it. */
static inline bool dps_line_selectable(const struct dps_top_line *line)
{
    return line->kind == DPS_LINE_ROW || line->kind == DPS_LINE_METRIC;
}

/* The line under the view's cursor, or NULL if that is not selectable. */
const struct dps_top_line *dps_page_selection(const struct dps_page *page);

/* The column whose history a selectable line shows.  False if it has none. */
bool dps_line_column(const struct dps_page *page, const struct dps_top_line *line,
                     struct dps_column *column);
