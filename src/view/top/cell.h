/* The text of a single figure or note, for whichever layout shows it. */
#pragma once

#include "render/text.h"
#include "render/units.h"
#include "series/live.h"

struct dps_cell {
    struct dps_human text;
    enum dps_style style;
};

/* The current value, or a sign of why there is none.  'notation' is as in format.h. */
struct dps_cell dps_cell_value(const struct dps_panel *panel, const struct dps_track *track,
                               const struct dps_column *column, int notation);

/* What a column's counters stand at. */
struct dps_cell dps_cell_total(const struct dps_panel *panel, const struct dps_track *track,
                               const struct dps_column *column);

/* A column that is just one metric. */
struct dps_column dps_metric_column(const struct dps_table *table, size_t metric);

/* Replaces 'text' with the notes in 'notes' about a row of 'table', and returns it. */
const char *dps_cell_notes(const struct dps_panel *notes, const struct dps_table *table,
                           const struct dps_row *row, struct dps_buf *text);

/* The name that a table's notes go by. */
const char *dps_notes_name(const struct dps_panel *notes, const struct dps_table *table);

/* Appends " (3 s old)" for the data of a slow source that is not fresh.  Takes a NULL 'panel'. */
void dps_put_age(struct dps_buf *out, const struct dps_live *live, const struct dps_panel *panel);

/* Appends a name and its text, in their styles, and a gap. */
void dps_put_pair(struct dps_buf *out, const char *name, const char *text);

/* Appends such a pair for each label that the row has. */
void dps_put_labels(struct dps_buf *out, const struct dps_table *table, const struct dps_row *row);
