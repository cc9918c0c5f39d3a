/* The series of two runs, lined up by metric and by the labels that are names. */
#pragma once

#include "analysis/compare/batches.h"
#include "analysis/compare/distribution.h"
#include "base/map.h"
#include "base/names.h"
#include "metric/table.h"

enum dps_side {
    DPS_BEFORE,
    DPS_AFTER,
    DPS_N_SIDES,
};

/* What a series is about, from the most important to the least. */
enum dps_topic {
    DPS_TOPIC_COST,
    DPS_TOPIC_REGION,
    DPS_TOPIC_HOP, /* A quantile of the latency of a hop. */
    DPS_TOPIC_LOSS,
    DPS_TOPIC_MAIN,
    DPS_TOPIC_OTHER,

    /* These differ between any two runs, and are shown only to whoever asks. */
    DPS_TOPIC_BACKGROUND,
    DPS_TOPIC_CORE,
};

enum dps_change_verdict {
    DPS_IDLE, /* Zero throughout, in both. */
    DPS_SAME,
    DPS_CHANGED,
    DPS_UNDECIDED,
    DPS_ONLY_BEFORE,
    DPS_ONLY_AFTER,
    DPS_UNMEASURED,
    DPS_N_VERDICTS,
};

/* What is compared.  For a counter that is its rate, and otherwise its mean. */
struct dps_compared_metric {
    struct dps_metric metric;
    double step;       /* The least by which its sum can be off. */
    bool is_sparse;    /* A row appears with its first count, and without one it is zero. */
    bool is_host_wide; /* Its table has DPS_TABLE_HOST_WIDE. */
    bool is_level;     /* A gauge of a source, as opposed to a figure that we work out. */
    double share;      /* For a quantile of a histogram, from 0 to 1; else 0. */
    struct dps_batches zeros[DPS_N_SIDES]; /* Of a row that has not had its first count. */
};

struct dps_series {
    uint32_t metric, labels;
    enum dps_topic topic;
    struct dps_batches sides[DPS_N_SIDES]; /* For a quantile, each has it as its one sample. */
    uint32_t values; /* For a quantile, one more than its index in the pairing's 'values'. */

    /* Once both runs are in. */
    enum dps_change_verdict verdict;
    double means[DPS_N_SIDES]; /* NaN if not measured. */
    double margin;             /* Of their difference, by the variation within the runs; or NaN. */

    /* It is a level that holds still within a run, as resident memory does.  Another run of the
     * same program holds still somewhere else, and 'margin' says nothing of how far away. */
    bool holds_still;
};

/* The quantiles of each histogram that are compared, as the metrics "NAME.p50" and so on. */
enum dps_quantile {
    DPS_P50,
    DPS_P90,
    DPS_P99,
    DPS_N_QUANTILES,
};

/* One histogram in both runs. */
struct dps_compared_values {
    struct dps_distribution sides[DPS_N_SIDES];
    const char *counted; /* What each value is of, such as "packets".  Borrowed. */
    uint32_t series[DPS_N_QUANTILES];
};

/* All zeros is empty. */
struct dps_pairing {
    DPS_MAP(struct dps_compared_metric) metrics; /* By name. */
    DPS_MAP(struct dps_series) series;           /* By the indices of a metric and of labels. */
    DPS_MAP(struct dps_compared_values) values;  /* By the index of its first series. */
    struct dps_intern labels;
    const char *own_netns; /* What a hop without the label "netns" is said to be in.  Borrowed. */
    bool both_have_paths;  /* Each run has followed packets, and has listed all their paths. */
    bool failed;           /* Memory ran out. */
};

/* These find or add a metric and a series, and return its index.  That is DPS_NO_ID if memory ran
 * out, or if an argument is DPS_NO_ID.  The metric's name is copied, and its unit borrowed.
 * 'labels' is from the pairing's table of them: names and values in turn, each with its NUL. */
uint32_t dps_pairing_metric(struct dps_pairing *pairing, const struct dps_compared_metric *metric);
uint32_t dps_pairing_series(struct dps_pairing *pairing, uint32_t metric, uint32_t labels,
                            enum dps_topic topic);

/* Adds a sample to one side of a series.  Does nothing if 'series' is DPS_NO_ID. */
void dps_pairing_add(struct dps_pairing *pairing, uint32_t series, enum dps_side side,
                     int64_t position, double sum, double weight);

/* Whether a metric matches the pattern 'guess->typed'.  Offers 'guess' the name of each. */
bool dps_pairing_has_metric(const struct dps_pairing *pairing, struct dps_guess *guess);

void dps_pairing_free(struct dps_pairing *pairing);

static inline const struct dps_metric *dps_series_metric(const struct dps_pairing *pairing,
                                                         const struct dps_series *series)
{
    return &pairing->metrics.at[series->metric].metric;
}

static inline struct dps_slice dps_series_labels(const struct dps_pairing *pairing,
                                                 const struct dps_series *series)
{
    return pairing->labels.keys.at[series->labels];
}

/* Gives a side that has no samples the zeros of a sparse table's missing row, if any. */
static inline void dps_series_start(const struct dps_pairing *pairing, struct dps_series *series,
                                    enum dps_side side)
{
    if (!series->sides[side].n_samples)
        series->sides[side] = pairing->metrics.at[series->metric].zeros[side];
}

/* Takes the next label off packed ones.  False at the end. */
bool dps_labels_next(struct dps_slice *labels, const char **name, const char **value);

/* The value of one of the packed labels, or NULL. */
const char *dps_labels_find(struct dps_slice labels, const char *wanted);

/* NULL unless the series is a quantile. */
static inline const struct dps_compared_values *dps_series_values(const struct dps_pairing *pairing,
                                                                  const struct dps_series *series)
{
    return series->values ? &pairing->values.at[series->values - 1] : NULL;
}

/* How far the difference of the means may be from the truth, by the runs' own variation.  That of
 * two quantiles is not as far in both directions, and this is the margin towards no change. */
double dps_series_margin(const struct dps_pairing *pairing, const struct dps_series *series,
                         struct dps_student *student);

static inline double dps_series_difference(const struct dps_series *series)
{
    return series->means[DPS_AFTER] - series->means[DPS_BEFORE];
}

/* An amount in percent of the mean before, which is infinite if that is 0. */
static inline double dps_series_percent(const struct dps_series *series, double amount)
{
    return amount == 0 ? 0 : 100 * amount / __builtin_fabs(series->means[DPS_BEFORE]);
}

/* The margin to show for one that was worked out: NaN if it leaves the main variation out. */
static inline double dps_series_known_margin(const struct dps_series *series, double margin)
{
    return series->holds_still ? __builtin_nan("") : margin;
}

/* Whether it is a level that holds still, and differs no more than it may between equal runs. */
bool dps_series_may_be_offset(const struct dps_pairing *pairing, const struct dps_series *series);
