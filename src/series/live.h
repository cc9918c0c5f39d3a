/* The present and the recent past of every series: what `top` shows, live or replayed. */
#pragma once

#include "series/intervals.h"

/* The most samples of history that a series has.  The rows of a very large table have fewer. */
#define DPS_HISTORY 240

/* A metric's latest reading. */
struct dps_last {
    uint64_t raw;
    uint64_t increase; /* Of a counter, since its reading before. */
};

/* The latest readings and the history of one row. */
struct dps_track {
    struct dps_row_state state;
    uint64_t present; /* The metrics that have a reading in the latest frame. */
    uint64_t seen;    /* Those that have ever had one. */
    uint64_t reset;   /* Those that fell, or returned from zero, in the latest frame. */
    uint64_t first_slot : 56;
    uint64_t depth : 8;     /* The slots of its history. */
    struct dps_last last[]; /* For each metric; the history follows. */
};

/* One table.  Each frame fills a slot of history, and each missed tick leaves one blank. */
struct dps_panel {
    struct dps_intervals intervals;
    bool slow;
    int64_t time_ns, period_ns;
    uint64_t n_slots;
    size_t depth;                 /* The slots of history that a new row gets. */
    int64_t slot_ns[DPS_HISTORY]; /* The time that each slot covers. */

    struct dps_note_index notes; /* Empty unless the table annotates another. */
};

/* All zeros is a fresh one. */
struct dps_live {
    DPS_ARRAY(struct dps_panel *) panels; /* In order of appearance. */
    struct dps_span span;
    uint64_t run;
    uint64_t n_ticks;
    int64_t tick_ns;          /* When the latest tick began. */
    bool within_tick;         /* Some of its frames are still to come. */
    struct dps_error warning; /* The latest. */
    int64_t warning_ns;
    bool out_of_memory;
};

/* Whether a column of a row has a value at present, or else why not. */
enum dps_state {
    DPS_KNOWN,
    DPS_WARMING, /* A rate needs a second sample. */
    DPS_ABSENT,
    DPS_RESET,
};

void dps_live_add(struct dps_live *live, const struct dps_frame *frame);
void dps_live_warn(struct dps_live *live, const char *message);
void dps_live_free(struct dps_live *live);

/* Finds the series of a metric that has no labels. */
bool dps_live_find(const struct dps_live *live, const char *name, const struct dps_panel **panelp,
                   size_t *metric);

static inline const struct dps_track *dps_panel_track(const struct dps_panel *panel, size_t index)
{
    return (const struct dps_track *)panel->intervals.states.at[index];
}

/* A column's value 'age' slots ago, from rates per second of counters and levels of gauges; NaN if
 * unknown. */
double dps_panel_value(const struct dps_panel *panel, const struct dps_track *track,
                       const struct dps_column *column, size_t age);

/* What a counter has risen by since its sample before the latest; false if that is unknown. */
bool dps_panel_increase(const struct dps_panel *panel, const struct dps_track *track, size_t metric,
                        uint64_t *increase);

/* Whether the row has bad news at present. */
bool dps_panel_alerts(const struct dps_panel *panel, const struct dps_track *track);

/* Says why the current value is NaN. */
enum dps_state dps_panel_state(const struct dps_panel *panel, const struct dps_track *track,
                               const struct dps_column *column);

/* The sum of the current raw values of a column's metrics, or NaN. */
double dps_panel_total(const struct dps_panel *panel, const struct dps_track *track,
                       const struct dps_column *column);

/* What has scaled a count among the metrics of 'mask', or NULL if none is of that sort. */
const struct dps_scaler *dps_panel_scaler(const struct dps_panel *panel,
                                          const struct dps_track *track, uint64_t mask);

/* Whether the notes in 'panel' are about the rows of 'table'. */
bool dps_panel_annotates(const struct dps_panel *panel, const struct dps_table *table);

/* Finds the notes about 'row', which stand together, and returns how many there are. */
size_t dps_panel_notes(const struct dps_panel *panel, const struct dps_row *row,
                       const struct dps_row *const **notesp);
