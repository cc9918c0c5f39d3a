#include "series/stats.h"

#include <math.h>

#include "metric/select.h"
#include "series/rate_window.h"
#include "series/sketch.h"

/* The statistics of one series while they are being gathered. */
struct series_stats {
    uint64_t n_samples, total;
    uint32_t n_resets;
    bool has_total;

    /* For the mean: a gauge's values, or a counter's increases and the time that they cover. */
    double sum;
    int64_t covered_ns;

    DPS_RATE_WINDOW(1) window;
    struct dps_sketch sketch;
};

struct open_stats_row {
    struct dps_row_state state;
    struct series_stats series[]; /* For each chosen metric. */
};

/* This, close_window(), add_count() and add_level() return false if memory ran out. */
static bool add_rate(struct series_stats *series, const struct dps_window *window)
{
    return dps_sketch_add(&series->sketch, window->sums[0] * 1e9 / (double)window->ns);
}

static bool close_window(struct series_stats *series, const struct dps_metric *metric, bool is_last)
{
    struct dps_window done;
    return !dps_rate_window_close(&series->window, metric, is_last && !series->sketch.count,
                                  &done) ||
           add_rate(series, &done);
}

static inline bool add_count(struct series_stats *series, const struct dps_interval *interval,
                             size_t index)
{
    const struct dps_metric *metric = &interval->metrics[index];
    series->has_total = true;
    dps_total_add(&series->total, interval->increase[index]);
    if (interval->unplaced & DPS_BIT(index))
        return true;

    struct dps_window done, more = dps_interval_window(interval, index);
    series->sum += more.sums[0];
    series->covered_ns = DPS_MIN(series->covered_ns + more.ns, DPS_TIME_MAX);
    return !dps_rate_window_add(&series->window, &more,
                                dps_rate_window_ns(metric, interval->period_ns), &done) ||
           add_rate(series, &done);
}

static bool add_level(struct series_stats *series, double level)
{
    series->sum += level;
    return dps_sketch_add(&series->sketch, level);
}

/* No rate reaches across a reset, or from one run of the recorder into the next. */
static void interrupt(struct dps_intervals *intervals, struct series_stats *series,
                      const struct dps_interval *interval)
{
    DPS_EACH_BIT (i, intervals->metrics) {
        bool is_reset = interval->reset & DPS_BIT(i);
        series->n_resets += is_reset;
        if (is_reset || interval->is_first)
            intervals->failed |= !close_window(series, &interval->metrics[i], false);
        if (interval->n_zero_readings && interval->counters & DPS_BIT(i)) {
            series->covered_ns = interval->zero_to_ns - interval->zero_from_ns;
            series->sketch = (struct dps_sketch){ .count = interval->n_zero_readings - 1 };
        }
        series++;
    }
}

static void take_interval(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_intervals *intervals = owner;
    struct series_stats *series = ((struct open_stats_row *)state)->series;
    if (interval->reset || interval->is_first)
        interrupt(intervals, series, interval);
    uint64_t present = interval->present, known = interval->known;
    for (uint64_t rest = intervals->metrics; rest & (present | known); rest &= rest - 1, series++) {
        size_t i = (size_t)__builtin_ctzll(rest);
        series->n_samples += present >> i & 1;
        if (known & DPS_BIT(i) &&
            !(interval->counters & DPS_BIT(i) ? add_count(series, interval, i)
                                              : add_level(series, dps_interval_value(interval, i))))
            intervals->failed = true;
    }
}

/* Frees the series' memory.  'scaler' is NULL unless the series is a scaled count. */
static struct dps_summary summarize(struct series_stats *series, const struct dps_metric *metric,
                                    const struct dps_scaler *scaler)
{
    struct dps_summary summary = {
        .n_samples = series->n_samples,
        .n_resets = series->n_resets,
        .total = series->total,
        .exact = series->sketch.merged_bits == 0,
        .is_scaled = scaler,
        .is_estimate = scaler && dps_scaler_total_is_estimate(scaler),
        .never_ran = scaler && dps_scaler_never_ran(scaler),
    };
    summary.mean = summary.min = summary.p50 = summary.p95 = summary.p99 = summary.peak = NAN;

    /* The zeros of a task that slept say nothing of the time in which it did not. */
    summary.has_total = series->has_total && !summary.never_ran;
    if (!series->sketch.count || summary.never_ran) {
        dps_sketch_free(&series->sketch);
        return summary;
    }
    static const double shares[] = { 0.50, 0.95, 0.99 };
    double quantiles[DPS_COUNT(shares)];
    dps_sketch_finish(&series->sketch, shares, quantiles, DPS_COUNT(shares));
    summary.mean = metric->kind == DPS_COUNTER ? series->sum * 1e9 / (double)series->covered_ns
                                               : series->sum / (double)series->sketch.count;
    summary.min = series->sketch.min;
    summary.p50 = quantiles[0];
    summary.p95 = quantiles[1];
    summary.p99 = quantiles[2];
    summary.peak = series->sketch.max;
    return summary;
}

static void row_left(void *owner, void *state)
{
    struct dps_stats_table *table = owner;
    struct open_stats_row *open = state;
    size_t n_chosen = (size_t)__builtin_popcountll(table->chosen), n = 0;
    struct dps_stats_row *row = malloc(sizeof *row + n_chosen * sizeof *row->summaries);
    DPS_EACH_BIT (i, table->chosen) {
        const struct dps_metric *metric = &table->intervals.table->metrics[i];
        table->intervals.failed |= !close_window(&open->series[n], metric, true);
        struct dps_summary summary = summarize(
            &open->series[n], metric,
            i == DPS_SCALED_COUNT ? dps_intervals_scaler(&table->intervals, state) : NULL);
        if (row)
            row->summaries[n] = summary;
        n++;
    }
    if (row && dps_array_push(&table->rows, row)) {
        row->row = dps_row_ref(open->state.row);
    } else {
        free(row);
        table->intervals.failed = true;
    }
}

static struct dps_stats_table new_table(const struct dps_stats *stats,
                                        const struct dps_table *table)
{
    static const struct dps_interval_consumer consumer = { .take = take_interval,
                                                           .left = row_left };
    uint64_t chosen = dps_table_select(table, stats->metrics);
    return (struct dps_stats_table){
        .intervals = { .table = table,
                       .consumer = &consumer,
                       .metrics = chosen,
                       .state_size =
                           sizeof(struct open_stats_row) +
                           (size_t)__builtin_popcountll(chosen) * sizeof(struct series_stats),
                       .start_ns = stats->start_ns,
                       .spans_runs = true },
        .chosen = chosen,
    };
}

void dps_stats_add(struct dps_stats *stats, const struct dps_frame *frame)
{
    if (!stats->start_ns)
        stats->start_ns = frame->time_ns;
    for (size_t i = 0; i < frame->n_blocks && !stats->out_of_memory; i++) {
        const struct dps_block *block = frame->blocks[i];
        struct dps_stats_table *table =
            dps_map_add(&stats->tables, dps_table_key(block), new_table(stats, block->table));
        if (!table || (table->chosen && !dps_intervals_add(&table->intervals, frame, block)))
            stats->out_of_memory = true;
    }
}

static int compare_rows(const void *a, const void *b)
{
    const struct dps_row *left = (*(struct dps_stats_row *const *)a)->row;
    const struct dps_row *right = (*(struct dps_stats_row *const *)b)->row;
    return dps_row_compare_totals(left, right) ?: dps_row_compare(left, right);
}

int dps_stats_finish(struct dps_stats *stats, struct dps_error *err)
{
    DPS_EACH (table, &stats->tables) {
        stats->out_of_memory |= !dps_intervals_finish(&table->intervals);
        dps_array_sort(&table->rows, compare_rows);
    }
    return stats->out_of_memory ? dps_no_memory(err) : 0;
}

void dps_stats_free(struct dps_stats *stats)
{
    DPS_EACH (table, &stats->tables) {
        dps_intervals_finish(&table->intervals); /* This frees the sketches. */
        DPS_EACH (row, &table->rows) {
            dps_row_unref((*row)->row);
            free(*row);
        }
        dps_array_free(&table->rows);
    }
    dps_map_free(&stats->tables);
}
