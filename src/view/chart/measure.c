#include "view/chart/measure.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "metric/format.h"
#include "series/details.h"
#include "series/scaler.h"

/* A page shows this many of a table's columns unfolded, besides those that alert.  A table without
 * labels shows only its first, since its other columns share one chart. */
#define N_MAJOR 4

const char *dps_table_title(const struct dps_table *table)
{
    return table->title ?: table->name;
}

struct dps_human dps_scale_format(enum dps_scale scale, double value)
{
    static struct dps_human (*const formats[])(double) = {
        [DPS_SCALE_COUNT] = dps_human_count, [DPS_SCALE_BYTES] = dps_human_bytes,
        [DPS_SCALE_BITS] = dps_human_bits,   [DPS_SCALE_NS] = dps_human_ns,
        [DPS_SCALE_SHARE] = dps_human_share,
    };
    return formats[scale](value);
}

/* Links are sold by the bit, disks by the byte. */
static bool carries_packets(const struct dps_table *table)
{
    for (size_t i = 0; i < table->n_metrics; i++) {
        if (!strcmp(table->metrics[i].unit, "packets"))
            return true;
    }
    return false;
}

static void choose_unit(const struct dps_table *table, struct dps_measure *measure)
{
    const char *unit = measure->metric->unit;
    const char *per = measure->per ? dps_table_first(table, measure->per)->unit : NULL;
    bool is_time = !strcmp(unit, "ns");
    bool per_second = dps_measure_is_per_second(measure);
    measure->factor = 1;
    measure->scale = is_time                                ? DPS_SCALE_NS
                     : dps_metric_is_bytes(measure->metric) ? DPS_SCALE_BYTES
                                                            : DPS_SCALE_COUNT;
    if (per && !strcmp(per, unit)) {
        measure->scale = DPS_SCALE_SHARE;
        snprintf(measure->unit, sizeof measure->unit, is_time ? "%% of the time" : "%%");
    } else if (per) {
        size_t len = strlen(per);
        snprintf(measure->unit, sizeof measure->unit, "%s per %.*s", is_time ? "time" : unit,
                 (int)(len - (len > 2 && per[len - 1] == 's')), per);
    } else if (measure->shape == DPS_SHAPE_LEVEL && !strcmp(unit, "%")) {
        measure->scale = DPS_SCALE_SHARE;
        measure->factor = 0.01;
        snprintf(measure->unit, sizeof measure->unit, "%%");
    } else if (per_second && is_time) {
        measure->scale = DPS_SCALE_SHARE;
        measure->factor = 1e-9;
        snprintf(measure->unit, sizeof measure->unit, "%% of one core");
    } else if (per_second && measure->scale == DPS_SCALE_BYTES && carries_packets(table)) {
        measure->scale = DPS_SCALE_BITS;
        measure->factor = 8;
        snprintf(measure->unit, sizeof measure->unit, "bits/s");
    } else {
        snprintf(measure->unit, sizeof measure->unit, "%s%s", is_time ? "time" : unit,
                 per_second ? "/s" : "");
    }
}

static struct dps_measure make(const struct dps_table *table, uint64_t sum, uint64_t per,
                               bool is_total, const char *name)
{
    struct dps_measure measure = { sum, per, .metric = dps_table_first(table, sum) };
    measure.shape = measure.metric->kind != DPS_COUNTER ? DPS_SHAPE_LEVEL
                    : is_total                          ? DPS_SHAPE_TOTAL
                                                        : DPS_SHAPE_RATE;
    snprintf(measure.name, sizeof measure.name, "%s", name);
    choose_unit(table, &measure);
    return measure;
}

static bool add_column(const struct dps_table *table, const struct dps_column *column,
                       bool is_minor, dps_measures *measures)
{
    struct dps_measure measure =
        make(table, column->sum, column->per, column->flags & DPS_COLUMN_CUMULATIVE,
             column->title ?: column->heading);
    for (char *at = measure.name; !column->title && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    measure.is_minor = is_minor;
    measure.is_routine = !(column->flags & DPS_COLUMN_ALERT);
    measure.is_trend = column->flags & DPS_COLUMN_TREND;
    return dps_array_push(measures, measure);
}

static bool add_columns(const struct dps_table *table, uint64_t chosen, dps_measures *measures)
{
    bool ok = true;
    for (size_t i = 0; i < table->n_columns && ok; i++) {
        const struct dps_column *column = &table->columns[i];
        bool is_minor =
            measures->n >= (table->n_labels ? N_MAJOR : 1) && !(column->flags & DPS_COLUMN_ALERT);
        if (!(column->flags & DPS_COLUMN_RANK_ONLY) && !(column->sum & ~chosen))
            ok = add_column(table, column, is_minor, measures);
    }
    for (size_t i = 0; i < table->n_charts && ok; i++) {
        if (!(table->charts[i].sum & ~chosen))
            ok = add_column(table, &table->charts[i], true, measures);
    }
    return ok;
}

bool dps_measures_of(const struct dps_table *table, const dps_names *patterns,
                     dps_measures *measures)
{
    uint64_t chosen = dps_table_select_shown(table, patterns);
    if (dps_table_is_notes(table) || (!patterns->n && table->flags & DPS_TABLE_OWN))
        return true;
    if (dps_table_is_scaled(table)) {
        uint64_t count = DPS_BIT(DPS_SCALED_COUNT);
        return !(chosen & count) ||
               (dps_array_push(measures, make(table, count, 0, false, "rate")) &&
                dps_array_push(measures, make(table, count, 0, true, "cumulative")));
    }
    if (!add_columns(table, chosen, measures))
        return false;

    DPS_EACH (measure, measures)
        measure->is_routine &= !patterns->n;

    /* Whoever names metrics gets each of them, and so does a table that says nothing of itself. */
    if (!patterns->n && measures->n)
        return true;
    DPS_EACH (measure, measures) {
        if (__builtin_popcountll(measure->sum) == 1)
            chosen &= ~measure->sum;
    }
    DPS_EACH_BIT (index, chosen) {
        struct dps_measure measure =
            make(table, DPS_BIT(index), 0, false, table->metrics[index].name);
        measure.is_minor = measures->n >= N_MAJOR;
        measure.is_routine = !patterns->n;
        if (!dps_array_push(measures, measure))
            return false;
    }
    return true;
}
