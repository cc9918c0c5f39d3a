/* What is charted of a table, worked out from its descriptor: as a rule, each of its columns. */
#pragma once

#include "base/clock.h"
#include "base/names.h"
#include "metric/table.h"
#include "render/units.h"

/* A slow source may read its rows in turn, so that each is absent from some of its frames.  An
 * absence up to this long is no gap in what it knows. */
#define DPS_SLOW_TURN_NS (1500 * DPS_MS)

enum dps_scale {
    DPS_SCALE_COUNT,
    DPS_SCALE_BYTES,
    DPS_SCALE_BITS,
    DPS_SCALE_NS,
    DPS_SCALE_SHARE, /* 1 is 100%. */
};

enum dps_shape {
    DPS_SHAPE_RATE,  /* Of counters, over an interval: for each second, or for each of another. */
    DPS_SHAPE_LEVEL, /* Of gauges, at an instant. */
    DPS_SHAPE_TOTAL, /* Of counters, since the start. */
};

struct dps_measure {
    uint64_t sum, per; /* As in a column. */
    enum dps_shape shape;
    double factor;                   /* From the metrics' units to that of the scale. */
    const struct dps_metric *metric; /* The first of 'sum'. */

    enum dps_scale scale;
    bool is_minor;   /* A page folds it away. */
    bool is_routine; /* It was not asked for and is no alert, so it is minor if it tells nothing. */
    bool is_trend;   /* See DPS_COLUMN_TREND. */
    char name[64];   /* "packets received" */
    char unit[64];   /* "packets/s" */
};

typedef DPS_ARRAY(struct dps_measure) dps_measures;

/* Lists the measures of the metrics that match 'patterns'.  False if memory ran out. */
bool dps_measures_of(const struct dps_table *table, const dps_names *patterns,
                     dps_measures *measures);

/* What people call a table's rows: "Interfaces". */
const char *dps_table_title(const struct dps_table *table);

struct dps_human dps_scale_format(enum dps_scale scale, double value);

static inline bool dps_measure_is_per_second(const struct dps_measure *measure)
{
    return measure->shape == DPS_SHAPE_RATE && !measure->per;
}
