/* A column's history as bars, newest at the right.  A gap stays blank; zero is a dim floor.
 * Rates are drawn from zero, and levels from their lowest, or every level would be a wall. */
#pragma once

#include "series/live.h"

struct dps_trend {
    double values[DPS_HISTORY]; /* Newest first; NaN where unknown. */
    int n;
    double peak;        /* NaN if all are unknown. */
    double bottom, top; /* What the lowest and the highest bar stand for. */
};

void dps_trend_read(struct dps_trend *trend, const struct dps_panel *panel,
                    const struct dps_track *track, const struct dps_column *column, int n);

/* Appends line 'level', counted from the bottom, of a graph that is 'height' lines high. */
void dps_trend_draw(struct dps_buf *out, const struct dps_trend *trend, int level, int height);
