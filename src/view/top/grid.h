/* A panel as a grid with a line for each row: which fields fit the width, and how they look. */
#pragma once

#include "view/top/rows.h"

/* In the order in which they stand. */
enum dps_field_role {
    DPS_ROLE_LABEL,
    DPS_ROLE_VALUE,
    DPS_ROLE_TOTAL,
    DPS_ROLE_NOTES,
    DPS_ROLE_TREND,
};

struct dps_grid_field {
    enum dps_field_role role;
    size_t index; /* Of the label, the column, or the notes' panel. */
    char heading[48];
    int width;
    int ideal_width;
    int priority; /* Fields get room in this order. */
};

/* Its maker sets all but the fields. */
struct dps_grid {
    const struct dps_live *live;
    const struct dps_panel *panel;
    int notation;
    dps_ranking rows;
    DPS_ARRAY(struct dps_grid_field) fields;
};

typedef DPS_ARRAY(struct dps_grid) dps_grids;

struct dps_grid_opts {
    int width;
    bool interactive; /* With trends, and a mark on the sort key. */
    int name_width;   /* The least room for the labels, to line several grids up. */
};

/* Chooses the fields, to suit the rows that the grid has.  False if memory ran out. */
bool dps_grid_fit(struct dps_grid *grid, const struct dps_view *view,
                  const struct dps_grid_opts *opts);

void dps_grid_free(struct dps_grid *grid);

const char *dps_grid_label(const struct dps_grid *grid, const struct dps_track *track,
                           size_t index);

/* The room that the labels take. */
int dps_grid_name_width(const struct dps_grid *grid);

/* These append a line, without its end. */
void dps_grid_put_heading(const struct dps_grid *grid, struct dps_buf *out);
void dps_grid_put_row(const struct dps_grid *grid, const struct dps_track *track,
                      struct dps_buf *out);
