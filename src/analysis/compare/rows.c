#include "analysis/compare/rows.h"

#include <fnmatch.h>

#include "series/details.h"

/* Labels that another run of the same thing would not share. */
#define SERIAL_LABELS "pid tid started ifindex id cookie ofport pipe_id"

/* Figures that people gate on, but that no source has as one metric. */
static const struct derived {
    struct dps_metric metric;
    const char *sum, *per;
} derived[] = {
    { { "cpu.busy_ns", DPS_COUNTER, "ns", .window_ns = DPS_SECOND },
      "cpu.user_ns cpu.nice_ns cpu.system_ns cpu.irq_ns cpu.softirq_ns" },
    { { "bpf.ns_per_run", DPS_FLOAT_GAUGE, "ns" }, "bpf.run_ns", "bpf.runs" },
};

/* What makes a series of each row: one metric, or a sum of counters by time or by another. */
struct measure {
    uint32_t metric; /* Its index in the pairing. */
    enum dps_topic topic;
    uint64_t sum, per;
    bool is_level;
};

struct dps_compare_table {
    struct dps_intervals intervals;
    struct dps_compare_rows *rows;
    DPS_ARRAY(struct measure) measures;
};

struct compared_row {
    struct dps_row_state state;
    uint32_t series[]; /* For each measure. */
};

/* The series of a path go by its hash, so routes.h compares paths for people. */
static enum dps_topic topic_of(const struct dps_table *table, size_t metric)
{
    if (table->flags & DPS_TABLE_OWN || table->metrics[metric].role == DPS_METRIC_BACKGROUND ||
        dps_table_is_detail(table) || dps_table_is_follow(table, DPS_FOLLOW_PATHS))
        return DPS_TOPIC_BACKGROUND;
    enum dps_topic topic = DPS_TOPIC_OTHER;
    for (size_t i = 0; i < table->n_columns; i++) {
        const struct dps_column *column = &table->columns[i];
        if (column->sum & DPS_BIT(metric) && column->flags & DPS_COLUMN_ALERT)
            return DPS_TOPIC_LOSS;
        if (column->sum == DPS_BIT(metric) && table->flags & DPS_TABLE_MAIN && i < 4)
            topic = DPS_TOPIC_MAIN;
    }
    return topic;
}

static bool add_measure(struct dps_compare_table *state, const struct dps_metric *metric,
                        struct measure measure)
{
    /* A window is a hundred of the steps in which its counter moves. */
    struct dps_compared_metric compared = { *metric };
    if (metric->kind == DPS_COUNTER)
        compared.step = DPS_MAX((double)metric->window_ns / 100, 1);
    compared.is_sparse = state->intervals.table->flags & DPS_TABLE_SPARSE;
    compared.is_host_wide = dps_table_is_host_wide(state->intervals.table);
    compared.is_level = measure.is_level;
    measure.metric = dps_pairing_metric(state->rows->pairing, &compared);
    return measure.metric != DPS_NO_ID && dps_array_push(&state->measures, measure);
}

static bool list_measures(struct dps_compare_table *state)
{
    const struct dps_table *table = state->intervals.table;
    bool ok = true;

    /* The buckets of a histogram add up to its count, and its values compare as quantiles. */
    size_t n_metrics = dps_table_is_histogram(table) ? DPS_HISTOGRAM_COUNT + 1 : table->n_metrics;
    for (size_t i = 0; i < n_metrics && ok; i++)
        ok = add_measure(state, &table->metrics[i],
                         (struct measure){ .topic = topic_of(table, i),
                                           .sum = DPS_BIT(i),
                                           .is_level = table->metrics[i].kind != DPS_COUNTER });
    uint64_t counters = dps_table_counters(table);
    for (size_t i = 0; i < DPS_COUNT(derived) && ok; i++) {
        struct measure measure = { .topic = DPS_TOPIC_MAIN,
                                   .sum = counters & dps_metrics_named(table, derived[i].sum),
                                   .per =
                                       counters & dps_metrics_named(table, derived[i].per ?: "") };
        if (measure.sum && !measure.per == !derived[i].per)
            ok = add_measure(state, &derived[i].metric, measure);
    }
    return ok;
}

/* Whether a label tells which row of the other run this one is to be compared with. */
static bool is_name(const struct dps_table *table, const struct dps_row *row, const char *label)
{
    /* The program chooses the number of a DOCA shared counter, so that is the same in each run.
     * Other entries are numbered by dpscope. */
    if (!strcmp(label, "entry"))
        return !strcmp(dps_label_of(table, row, "kind"), "shared");
    if (!strcmp(label, "cpu"))
        return !dps_table_is_scaled(table);
    return dps_slice_index(dps_slice_of(label), SERIAL_LABELS) < 0;
}

const char *dps_compare_netns(const char *label)
{
    return fnmatch("/proc/[0-9]*/ns/net", label, 0) ? label : "/proc/PID/ns/net";
}

static uint32_t name_row(struct dps_compare_rows *rows, const struct dps_table *table,
                         const struct dps_row *row)
{
    dps_buf_clear(&rows->labels);
    size_t n_labels = table->n_labels - (dps_table_is_histogram(table) ? DPS_N_BOUND_LABELS : 0);
    for (size_t i = 0; i < n_labels; i++) {
        const char *label = table->labels[i], *value = dps_row_label(row, i);
        if (!*value || !is_name(table, row, label))
            continue;
        if (!strcmp(label, "netns"))
            value = dps_compare_netns(value);
        dps_buf_add(&rows->labels, label, strlen(label) + 1);
        dps_buf_add(&rows->labels, value, strlen(value) + 1);
    }
    return rows->labels.failed ? DPS_NO_ID
                               : dps_intern(&rows->pairing->labels, dps_buf_slice(&rows->labels));
}

static bool row_joined(void *owner, void *row_state)
{
    const struct dps_compare_table *state = owner;
    const struct dps_table *table = state->intervals.table;
    struct dps_pairing *pairing = state->rows->pairing;
    struct compared_row *compared = row_state;
    const struct dps_row *row = compared->state.row;

    /* The CPUs of an event are added up here, each with its own scale. */
    bool is_scaled = dps_table_is_scaled(table);
    if (is_scaled && row->flags & DPS_ROW_TOTAL)
        return false;
    bool is_core = !is_scaled && dps_is_digit(*dps_label_of(table, row, "cpu"));
    uint32_t labels = name_row(state->rows, table, row);
    for (size_t i = 0; i < state->measures.n; i++) {
        const struct measure *measure = &state->measures.at[i];
        enum dps_topic topic = is_core                      ? DPS_TOPIC_CORE
                               : row->flags & DPS_ROW_ALERT ? DPS_TOPIC_LOSS
                                                            : measure->topic;
        compared->series[i] = dps_pairing_series(pairing, measure->metric, labels, topic);
        if (compared->series[i] == DPS_NO_ID)
            return false;
        dps_series_start(pairing, &pairing->series.at[compared->series[i]], state->rows->side);
    }
    return true;
}

/* Rows that share a name add up, so a time or an instant counts only for the first of them. */
static double weight_of(const struct measure *measure, const struct dps_interval *interval,
                        const struct dps_batches *batches)
{
    if (measure->per)
        return dps_interval_sum(interval, measure->per);
    if (measure->is_level)
        return !batches->n_samples || batches->last < interval->to_ns;
    int64_t from_ns = dps_interval_start(interval, (size_t)__builtin_ctzll(measure->sum));
    if (batches->n_samples)
        from_ns = DPS_MAX(from_ns, batches->last);
    return (double)DPS_MAX(interval->to_ns - from_ns, 0) / 1e9;
}

static void take_interval(void *owner, void *row_state, const struct dps_interval *interval)
{
    const struct dps_compare_table *state = owner;
    const struct compared_row *row = row_state;
    struct dps_pairing *pairing = state->rows->pairing;
    for (size_t i = 0; i < state->measures.n; i++) {
        const struct measure *measure = &state->measures.at[i];
        if ((measure->sum | measure->per) & ~interval->known)
            continue;
        /* What a row had counted by the instant of its birth is in no rate. */
        if (interval->is_first && interval->from_ns == interval->to_ns && !measure->is_level)
            continue;
        struct dps_batches *batches = &pairing->series.at[row->series[i]].sides[state->rows->side];
        double sum = dps_interval_sum(interval, measure->sum);
        double weight = weight_of(measure, interval, batches);
        pairing->failed |= measure->sum & interval->unplaced
                               ? !dps_batches_add_unplaced(batches, interval->to_ns, sum, weight)
                               : !dps_batches_add(batches, interval->to_ns, sum, weight);
    }
}

static bool start_table(struct dps_compare_table *state, const struct dps_table *table)
{
    static const struct dps_interval_consumer consumer = { .joined = row_joined,
                                                           .take = take_interval };
    state->intervals = (struct dps_intervals){ .table = table,
                                               .consumer = &consumer,
                                               .metrics = dps_table_all(table),
                                               .start_ns = state->rows->start_ns };
    bool ok = list_measures(state);
    state->intervals.state_size =
        sizeof(struct compared_row) + state->measures.n * sizeof(uint32_t);
    return ok;
}

static bool add_block(struct dps_compare_rows *rows, const struct dps_frame *frame,
                      const struct dps_block *block)
{
    struct dps_compare_table *state = dps_map_add(&rows->tables, dps_table_key(block),
                                                  (struct dps_compare_table){ .rows = rows });
    if (!state || (!state->intervals.table && !start_table(state, block->table)) ||
        !dps_intervals_add(&state->intervals, frame, block))
        return false;

    /* The other run may have a row of a sparse table that this one never gets. */
    DPS_EACH (measure, &state->measures) {
        struct dps_compared_metric *compared = &rows->pairing->metrics.at[measure->metric];
        struct dps_batches *zeros = &compared->zeros[rows->side];
        int64_t watched_ns = state->intervals.n_blocks > 1 ? frame->time_ns - zeros->last : 0;
        if (compared->is_sparse)
            dps_batches_add(zeros, frame->time_ns, 0, (double)watched_ns / 1e9);
    }
    return true;
}

static bool add_buckets(struct dps_compare_rows *rows, const struct dps_frame *frame,
                        const struct dps_block *block)
{
    struct dps_parted_histograms fresh = { 0 };
    dps_histograms_init(&fresh.histograms, block->table, rows->start_ns);
    struct dps_parted_histograms *known =
        dps_map_add(&rows->histograms, dps_table_key(block), fresh);
    return known && dps_parted_histograms_add(known, frame, block);
}

void dps_compare_rows_add(struct dps_compare_rows *rows, const struct dps_frame *frame)
{
    rows->start_ns = rows->start_ns ?: frame->time_ns;
    for (size_t i = 0; i < frame->n_blocks && !rows->pairing->failed; i++) {
        const struct dps_block *block = frame->blocks[i];
        if ((!block->table->annotates && !add_block(rows, frame, block)) ||
            (dps_table_is_histogram(block->table) && !add_buckets(rows, frame, block)))
            rows->pairing->failed = true;
    }
}

static uint32_t quantile_series(struct dps_pairing *pairing, const struct dps_table *table,
                                uint32_t labels, enum dps_quantile quantile)
{
    static const int percents[] = { [DPS_P50] = 50, [DPS_P90] = 90, [DPS_P99] = 99 };
    const struct dps_metric *sum = &table->metrics[DPS_HISTOGRAM_SUM];
    struct dps_buf name = { 0 };
    dps_buf_printf(&name, "%s.p%d", sum->name, percents[quantile]);
    const struct dps_compared_metric metric = {
        { dps_buf_str(&name), DPS_FLOAT_GAUGE, sum->unit },
        .is_host_wide = dps_table_is_host_wide(table),
        .share = percents[quantile] / 100.0,
    };
    uint32_t id = name.failed ? DPS_NO_ID : dps_pairing_metric(pairing, &metric);
    dps_buf_free(&name);

    /* The latencies of paths are those of the hops once more. */
    enum dps_topic topic = dps_table_is_follow(table, DPS_FOLLOW_HOP_LATENCY) ? DPS_TOPIC_HOP
                           : dps_table_is_follow(table, DPS_FOLLOW_PATH_LATENCY)
                               ? DPS_TOPIC_BACKGROUND
                               : DPS_TOPIC_MAIN;
    return dps_pairing_series(pairing, id, labels, topic);
}

/* Adds a histogram to the values that have its name, and makes their series. */
static bool add_histogram(struct dps_compare_rows *rows, const struct dps_parted_histograms *parted,
                          size_t index)
{
    struct dps_pairing *pairing = rows->pairing;
    const struct dps_table *table = parted->histograms.intervals.table;
    uint32_t labels = name_row(rows, table, parted->histograms.all.at[index]->row);
    struct dps_compared_values fresh = { .counted = table->metrics[DPS_HISTOGRAM_COUNT].unit };
    for (int i = 0; i < DPS_N_QUANTILES; i++)
        fresh.series[i] = quantile_series(pairing, table, labels, i);
    if (pairing->failed)
        return false;
    struct dps_compared_values *values =
        dps_map_add(&pairing->values, DPS_BYTES_OF(fresh.series[0]), fresh);
    if (!values)
        return false;
    for (int i = 0; i < DPS_N_QUANTILES; i++)
        pairing->series.at[values->series[i]].values = (uint32_t)(values - pairing->values.at) + 1;
    return dps_distribution_merge(&values->sides[rows->side], parted, index);
}

static void add_quantiles(struct dps_compare_rows *rows)
{
    struct dps_pairing *pairing = rows->pairing;
    DPS_EACH (parted, &rows->histograms) {
        for (size_t i = 0; i < parted->histograms.all.n && !pairing->failed; i++) {
            if (parted->histograms.all.at[i]->count && !add_histogram(rows, parted, i))
                pairing->failed = true;
        }
    }
    DPS_EACH (values, &pairing->values) {
        struct dps_distribution *distribution = &values->sides[rows->side];
        dps_distribution_finish(distribution);
        for (int i = 0; i < DPS_N_QUANTILES && distribution->count; i++) {
            double share = pairing->metrics.at[pairing->series.at[values->series[i]].metric].share;
            dps_pairing_add(pairing, values->series[i], rows->side, 0,
                            dps_distribution_quantile(distribution, share), 1);
        }
    }
}

void dps_compare_rows_finish(struct dps_compare_rows *rows)
{
    DPS_EACH (state, &rows->tables)
        dps_intervals_finish(&state->intervals);
    add_quantiles(rows);
}

void dps_compare_rows_free(struct dps_compare_rows *rows)
{
    DPS_EACH (state, &rows->tables) {
        dps_intervals_free(&state->intervals);
        dps_array_free(&state->measures);
    }
    DPS_EACH (parted, &rows->histograms)
        dps_parted_histograms_free(parted);
    dps_map_free(&rows->histograms);
    dps_map_free(&rows->tables);
    dps_buf_free(&rows->labels);
}
