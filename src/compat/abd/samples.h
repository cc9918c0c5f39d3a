/* What one or more of ABD's files hold, as the values of tables. */
#pragma once

#include "base/map.h"
#include "compat/abd/tables.h"
#include "metric/frame.h"

/* ABD splits a run by file, so that the host's CPU and its cores, which share a table, are apart.
 * The other streams have the numbers of their tables. */
#define DPS_ABD_HOST DPS_ABD_N_TABLES
#define DPS_ABD_N_STREAMS (DPS_ABD_N_TABLES + 1)

struct dps_abd_entry {
    int64_t unix_ns;
    uint64_t row;      /* DPS_NO_ID for a sample without rows. */
    uint64_t values[]; /* A struct dps_values. */
};

struct dps_abd_object {
    int64_t last_ns;
    bool counts_from_zero; /* ABD had no baseline for it. */
};

struct dps_abd_stream {
    DPS_MAP(struct dps_abd_object) objects; /* By the packed labels of their rows. */
    DPS_ARRAY(uint64_t) words;              /* Entries, in order of time once they are sorted. */
    bool is_unsorted;
    int64_t start_ns, interval_ns; /* From the metadata; 0 if it does not say. */
};

/* All zeros is empty. */
struct dps_abd_samples {
    struct dps_abd_stream streams[DPS_ABD_N_STREAMS];
    int64_t first_ns, last_ns; /* Unix times; 'last_ns' is 0 if there is no sample. */
};

static inline const struct dps_table *dps_abd_stream_table(size_t stream)
{
    return &dps_abd_tables[stream == DPS_ABD_HOST ? DPS_ABD_CORES : stream];
}

static inline size_t dps_abd_entry_words(size_t stream)
{
    return 2 + dps_table_stride(dps_abd_stream_table(stream));
}

/* Adds an entry without values to a stream.  'labels' is NULL for one without a row.  Returns NULL
 * if memory ran out; otherwise the entry is valid until the next call. */
struct dps_abd_entry *dps_abd_samples_add(struct dps_abd_samples *samples, size_t index,
                                          int64_t unix_ns, const struct dps_slice *labels);

/* ABD's times are of the wall clock, which may have been set back. */
void dps_abd_samples_sort(struct dps_abd_samples *samples);

/* Whether both are of one run: they overlap in time, and what both have is the same. */
bool dps_abd_samples_belong(const struct dps_abd_samples *run, const struct dps_abd_samples *more);

/* Moves to 'run' the streams that it lacks. */
void dps_abd_samples_merge(struct dps_abd_samples *run, struct dps_abd_samples *more);

void dps_abd_samples_free(struct dps_abd_samples *samples);
