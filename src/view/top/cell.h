/* The text of a single figure or note, for whichever layout shows it. */
#pragma once

#include "render/text.h"
#include "render/units.h"
#include "series/live.h"

/* Appends the current value, or a sign of why there is none, in its style and at the right of
 * 'width' columns.  'notation' is as in format.h. */
void dps_put_value(struct dps_buf *out, const struct dps_panel *panel,
                   const struct dps_track *track, const struct dps_column *column, int notation,
                   int width);

/* Like dps_put_value(), for what a column's counters stand at. */
void dps_put_total(struct dps_buf *out, const struct dps_panel *panel,
                   const struct dps_track *track, const struct dps_column *column, int width);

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

/* Appends such a pair for each label that the row has.  One that would end beyond 'width' starts a
 * new line. */
void dps_put_labels(struct dps_buf *out, const struct dps_table *table, const struct dps_row *row,
                    int width);

/* The value that a column shows, or NaN.  A row that a slow source has passed over keeps its last
 * one for DPS_SLOW_TURN_NS. */
double dps_cell_value(const struct dps_panel *panel, const struct dps_track *track,
                      const struct dps_column *column);
