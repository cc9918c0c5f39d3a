#include "export/prometheus/cumulative.h"

#define N_METRICS (DPS_FIRST_CUMULATIVE + DPS_N_CUMULATIVE_BOUNDS)

struct dps_cumulative {
    struct dps_histograms histograms;
    struct dps_metric metrics[N_METRICS];
    struct dps_table table;
    struct dps_block block;
};

static struct dps_cumulative *new_cumulative(const struct dps_table *table)
{
    struct dps_cumulative *cumulative = calloc(1, sizeof *cumulative);
    if (!cumulative)
        return NULL;
    dps_histograms_init(&cumulative->histograms, table, 0);
    for (size_t i = 0; i < N_METRICS; i++)
        cumulative->metrics[i] = table->metrics[i == DPS_HISTOGRAM_SUM ? i : DPS_HISTOGRAM_COUNT];
    cumulative->table = *table;
    cumulative->table.n_labels -= DPS_N_BOUND_LABELS;
    cumulative->table.metrics = cumulative->metrics;
    cumulative->table.n_metrics = N_METRICS;
    cumulative->table.n_columns = 0;
    cumulative->block.table = &cumulative->table;
    return cumulative;
}

static void set_values(struct dps_values *values, const struct dps_histogram *histogram)
{
    uint64_t *counts = &values->raw[DPS_FIRST_CUMULATIVE];
    DPS_EACH (bucket, &histogram->buckets) {
        int power = bucket->max > 1 ? 64 - __builtin_clzll(bucket->max - 1) : 0;
        if (power < DPS_N_CUMULATIVE_BOUNDS)
            counts[power] += bucket->count;
    }
    for (size_t i = 1; i < DPS_N_CUMULATIVE_BOUNDS; i++)
        counts[i] += counts[i - 1];
    values->raw[DPS_HISTOGRAM_COUNT] = histogram->count;
    values->raw[DPS_HISTOGRAM_SUM] = histogram->sum;
    values->present = DPS_BIT(N_METRICS) - 1;
}

const struct dps_block *dps_cumulative_add(struct dps_cumulative **cumulativep,
                                           const struct dps_frame *frame,
                                           const struct dps_block *block)
{
    struct dps_cumulative *cumulative = *cumulativep = *cumulativep ?: new_cumulative(block->table);
    if (!cumulative || !dps_intervals_add(&cumulative->histograms.intervals, frame, block))
        return NULL;
    dps_histograms_forget_ended(&cumulative->histograms);
    dps_block_free(&cumulative->block);
    DPS_EACH (histogram, &cumulative->histograms.all) {
        if (!dps_block_append(&cumulative->block, dps_row_ref((*histogram)->row)))
            return NULL;
        set_values(dps_block_values(&cumulative->block, (*histogram)->row), *histogram);
    }
    return &cumulative->block;
}

void dps_cumulative_free(struct dps_cumulative *cumulative)
{
    if (!cumulative)
        return;
    dps_block_free(&cumulative->block);
    dps_histograms_free(&cumulative->histograms);
    free(cumulative);
}
