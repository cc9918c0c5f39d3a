#include "analysis/compare/series.h"

#include <math.h>

#include "metric/select.h"

/* Between equal runs, resident memory differs by where the program was loaded: the kernel maps the
 * pages around each fault.  That is up to about 200 KiB, which is a seventh of a small program, and
 * may be half of a tiny one. */
#define MOST_OFFSET_RATIO 1.25
#define MOST_OFFSET_PAGES 128
#define PAGE_BYTES 4096

uint32_t dps_pairing_metric(struct dps_pairing *pairing, const struct dps_compared_metric *metric)
{
    struct dps_slice name = { metric->metric.name, strlen(metric->metric.name) + 1 };
    struct dps_compared_metric *known = dps_map_add(&pairing->metrics, name, *metric);
    pairing->failed |= !known;
    if (!known)
        return DPS_NO_ID;
    uint32_t id = (uint32_t)(known - pairing->metrics.at);
    known->metric.name = pairing->metrics.keys.keys.at[id].at;
    return id;
}

uint32_t dps_pairing_series(struct dps_pairing *pairing, uint32_t metric, uint32_t labels,
                            enum dps_topic topic)
{
    uint32_t pair[] = { metric, labels };
    const struct dps_series *series = NULL;
    if (metric != DPS_NO_ID && labels != DPS_NO_ID)
        series = dps_map_add(&pairing->series, DPS_BYTES_OF(pair),
                             (struct dps_series){ metric, labels, topic });
    pairing->failed |= !series;
    return series ? (uint32_t)(series - pairing->series.at) : DPS_NO_ID;
}

void dps_pairing_add(struct dps_pairing *pairing, uint32_t series, enum dps_side side,
                     int64_t position, double sum, double weight)
{
    if (series != DPS_NO_ID &&
        !dps_batches_add(&pairing->series.at[series].sides[side], position, sum, weight))
        pairing->failed = true;
}

void dps_pairing_free(struct dps_pairing *pairing)
{
    DPS_EACH (series, &pairing->series) {
        dps_batches_free(&series->sides[DPS_BEFORE]);
        dps_batches_free(&series->sides[DPS_AFTER]);
    }
    DPS_EACH (values, &pairing->values) {
        dps_array_free(&values->sides[DPS_BEFORE].buckets);
        dps_array_free(&values->sides[DPS_AFTER].buckets);
    }
    dps_map_free(&pairing->values);
    dps_map_free(&pairing->series);
    dps_map_free(&pairing->metrics);
    dps_intern_free(&pairing->labels);
}

bool dps_pairing_has_metric(const struct dps_pairing *pairing, struct dps_guess *guess)
{
    bool matches = false;
    DPS_EACH (known, &pairing->metrics) {
        matches |= dps_metric_matches(guess->typed, known->metric.name);
        dps_guess_offer(guess, known->metric.name);
    }
    return matches;
}

bool dps_labels_next(struct dps_slice *labels, const char **name, const char **value)
{
    if (!labels->len)
        return false;
    *name = dps_slice_cut(labels, '\0').at;
    *value = dps_slice_cut(labels, '\0').at;
    return true;
}

const char *dps_labels_find(struct dps_slice labels, const char *wanted)
{
    for (const char *name, *value; dps_labels_next(&labels, &name, &value);) {
        if (!strcmp(name, wanted))
            return value;
    }
    return NULL;
}

double dps_series_margin(const struct dps_pairing *pairing, const struct dps_series *series,
                         struct dps_student *student)
{
    const struct dps_compared_values *values = dps_series_values(pairing, series);
    if (values) {
        struct dps_quantile_error error =
            dps_quantile_margins(&values->sides[DPS_BEFORE], &values->sides[DPS_AFTER],
                                 pairing->metrics.at[series->metric].share, student->risk);
        return dps_series_difference(series) >= 0 ? error.below : error.above;
    }
    const struct dps_batches *before = &series->sides[DPS_BEFORE];
    const struct dps_batches *after = &series->sides[DPS_AFTER];
    double step = pairing->metrics.at[series->metric].step;
    return dps_batches_margin(before, after, student) +
           step / DPS_MIN(before->weight, after->weight);
}

bool dps_series_may_be_offset(const struct dps_pairing *pairing, const struct dps_series *series)
{
    double smaller = DPS_MIN(fabs(series->means[DPS_BEFORE]), fabs(series->means[DPS_AFTER]));
    double most = (MOST_OFFSET_RATIO - 1) * smaller;
    if (dps_slice_ends(dps_slice_of(dps_series_metric(pairing, series)->name), ".rss_bytes"))
        most = DPS_MAX(most, DPS_MIN(floor(smaller / PAGE_BYTES), MOST_OFFSET_PAGES) * PAGE_BYTES);
    return series->holds_still && fabs(dps_series_difference(series)) < most;
}
