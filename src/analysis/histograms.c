/* The table of the quantiles of each histogram. */
#include "analysis/histograms.h"

#include "analysis/analysis.h"
#include "metric/follow.h"

struct histogram_tables {
    struct dps_analyzer *analyzer;
    dps_histogram_sets all;
};

bool dps_histogram_sets_add(dps_histogram_sets *sets, const struct dps_frame *frame,
                            const struct dps_block *block, int64_t start_ns)
{
    struct dps_histograms fresh;
    dps_histograms_init(&fresh, block->table, start_ns);
    uintptr_t address = (uintptr_t)block->table;
    struct dps_histograms *known = dps_map_add(sets, DPS_BYTES_OF(address), fresh);
    return known && dps_intervals_add(&known->intervals, frame, block);
}

void dps_histogram_sets_free(dps_histogram_sets *sets)
{
    DPS_EACH (histograms, sets)
        dps_histograms_free(histograms);
    dps_map_free(sets);
}

static void add(void *state, const struct dps_frame *frame)
{
    struct histogram_tables *tables = state;
    struct dps_watcher *watcher = &tables->analyzer->watcher;
    for (size_t i = 0; i < frame->n_blocks && !tables->analyzer->is_live; i++) {
        const struct dps_table *table = frame->blocks[i]->table;
        /* The follow analysis shows those of each path beside its hops. */
        if (!dps_table_is_histogram(table) ||
            !strcmp(table->name, dps_follow_tables[DPS_FOLLOW_PATH_LATENCY].name))
            continue;
        watcher->failed |=
            !dps_histogram_sets_add(&tables->all, frame, frame->blocks[i], watcher->start_ns);
    }
}

static void put_histogram(struct dps_result_tables *results, struct dps_table table,
                          const struct dps_histogram *histogram)
{
    static const double shares[] = { 0.5, 0.95, 0.99, 0.999 };
    double figures[1 + DPS_COUNT(shares)] = { (double)histogram->sum / (double)histogram->count };
    results->failed |= !dps_histogram_quantiles(histogram, shares, DPS_COUNT(shares), figures + 1);

    const struct dps_metric *metric = &table.metrics[DPS_HISTOGRAM_SUM];
    struct dps_buf labels = { 0 };
    table.n_labels -= DPS_N_BOUND_LABELS;
    dps_result_text(results, metric->name);
    dps_result_text(results, dps_format_row(&table, histogram->row, &labels));
    dps_result_number(results, (double)histogram->count);
    for (size_t i = 0; i < DPS_COUNT(figures); i++) {
        struct dps_human text = dps_format_amount(metric, figures[i]);
        dps_result_cell(results, (struct dps_result_cell){ text.text, figures[i] });
    }
    results->failed |= labels.failed;
    dps_buf_free(&labels);
}

static void describe(const struct dps_analyzer *analyzer, void *state,
                     struct dps_result_tables *results)
{
    static const struct dps_result_column columns[] = {
        { "metric", "metric" },
        { "labels", "of" },
        { "count", "count", dps_human_total },
        { "mean", "mean", dps_human_count },
        { "p50", "p50", dps_human_count },
        { "p95", "p95", dps_human_count },
        { "p99", "p99", dps_human_count },
        { "p999", "p99.9", dps_human_count },
    };
    struct histogram_tables *tables = state;
    dps_result_begin(results, "histograms", "Histograms", columns, DPS_COUNT(columns));
    DPS_EACH (histograms, &tables->all) {
        dps_intervals_finish(&histograms->intervals);
        DPS_EACH (histogram, &histograms->all) {
            if ((*histogram)->count)
                put_histogram(results, *histograms->intervals.table, *histogram);
        }
    }
    dps_result_end(results, false, "A percentile is as exact as its bucket is narrow.");
}

static void free_state(void *state)
{
    dps_histogram_sets_free(&((struct histogram_tables *)state)->all);
}

const struct dps_analysis_class dps_histograms_analysis = {
    .state_size = sizeof(struct histogram_tables),
    .add = add,
    .describe = describe,
    .free = free_state,
};
