#include "analysis/compare/rows.h"

#include <fnmatch.h>
#include <math.h>

#include "series/scaler.h"
#include "series/watch.h"

/* Labels that another run of the same thing would not share. */
#define SERIAL_LABELS "pid tid started ifindex id cookie ofport pipe_id"

#define BACKGROUND                                                                            \
    "cpu.idle_ns cpu.iowait_ns cpu.steal_ns cpu.running_tasks cpu.blocked_tasks cpu.load1 "   \
    "cpu.load5 cpu.load15 memory.free_bytes memory.available_bytes memory.buffers_bytes "     \
    "memory.cached_bytes memory.dirty_bytes memory.slab_reclaimable_bytes process.vms_bytes " \
    "perf.enabled_ns perf.running_ns"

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
    uint32_t subject;
    enum dps_topic topic;
    uint64_t sum, per;
    bool is_level;
};

struct dps_compare_table {
    struct dps_compare_rows *rows;
    struct dps_row_map row_map;
    DPS_ARRAY(struct measure) measures;
};

/* There is one for each measure.  The first ones are those of the table's metrics. */
struct compared_reading {
    struct dps_counter counter;
    int64_t last_ns; /* 0 until there is one. */
    uint32_t series;
};

struct row {
    struct dps_row_state member;
    struct dps_scaler *scaler; /* Lies after the readings. */
    struct compared_reading readings[];
};

static bool is_listed(const char *word, const char *list)
{
    return list && dps_slice_index(dps_slice_of(word), list) >= 0;
}

static uint64_t counters_named(const struct dps_table *table, const char *names)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < table->n_metrics; i++) {
        if (table->metrics[i].kind == DPS_COUNTER && is_listed(table->metrics[i].name, names))
            mask |= DPS_BIT(i);
    }
    return mask;
}

static enum dps_topic topic_of(const struct dps_table *table, size_t metric)
{
    if (!strcmp(table->source, "sampler") || is_listed(table->metrics[metric].name, BACKGROUND))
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
    struct dps_compared_metric subject = { *metric };
    if (metric->kind == DPS_COUNTER)
        subject.step = DPS_MAX((double)metric->window_ns / 100, 1);
    subject.starts_at_first = state->row_map.table->flags & DPS_TABLE_SPARSE;
    subject.is_host_wide = dps_table_is_host_wide(state->row_map.table);
    subject.is_level = measure.is_level;
    measure.subject = dps_pairing_subject(state->rows->pairing, &subject);
    return measure.subject != DPS_NO_ID && dps_array_push(&state->measures, measure);
}

static bool list_measures(struct dps_compare_table *state)
{
    const struct dps_table *table = state->row_map.table;
    bool ok = true;
    for (size_t i = 0; i < table->n_metrics && ok; i++)
        ok = add_measure(state, &table->metrics[i],
                         (struct measure){ .topic = topic_of(table, i),
                                           .sum = DPS_BIT(i),
                                           .is_level = table->metrics[i].kind != DPS_COUNTER });
    for (size_t i = 0; i < DPS_COUNT(derived) && ok; i++) {
        struct measure measure = { .topic = DPS_TOPIC_MAIN,
                                   .sum = counters_named(table, derived[i].sum),
                                   .per = counters_named(table, derived[i].per) };
        if (measure.sum && !measure.per == !derived[i].per)
            ok = add_measure(state, &derived[i].metric, measure);
    }
    return ok;
}

static bool is_name(const struct dps_table *table, const struct dps_row *row, const char *label)
{
    /* A shared counter's number is the program's choice, and an entry's is ours. */
    if (!strcmp(label, "entry"))
        return !strcmp(dps_label_of(table, row, "kind"), "shared");
    if (!strcmp(label, "cpu"))
        return !dps_table_is_scaled(table);
    return !is_listed(label, SERIAL_LABELS);
}

static uint32_t name_row(struct dps_compare_rows *rows, const struct dps_table *table,
                         const struct dps_row *row)
{
    dps_buf_clear(&rows->labels);
    for (size_t i = 0; i < table->n_labels; i++) {
        const char *label = table->labels[i], *value = dps_row_label(row, i);
        if (!*value || !is_name(table, row, label))
            continue;
        if (!strcmp(label, "netns") && !fnmatch("/proc/[0-9]*/ns/net", value, 0))
            value = "/proc/PID/ns/net";
        dps_buf_add(&rows->labels, label, strlen(label) + 1);
        dps_buf_add(&rows->labels, value, strlen(value) + 1);
    }
    rows->pairing->failed |= rows->labels.failed;
    return rows->labels.failed ? DPS_NO_ID
                               : dps_pairing_labels(rows->pairing, dps_buf_slice(&rows->labels));
}

static void row_joined(void *context, struct dps_row_state *member)
{
    const struct dps_compare_table *state = context;
    const struct dps_table *table = state->row_map.table;
    struct dps_pairing *pairing = state->rows->pairing;
    struct row *row = (struct row *)member;
    bool is_scaled = dps_table_is_scaled(table);
    if (is_scaled)
        row->scaler = (struct dps_scaler *)&row->readings[state->measures.n];

    /* The CPUs of an event are added up here, each with its own scale. */
    bool is_spare = is_scaled && member->row->flags & DPS_ROW_TOTAL;
    bool is_core = !is_scaled && dps_is_digit(*dps_label_of(table, member->row, "cpu"));
    bool is_born = dps_row_born_since(member->row, state->rows->start_ns);
    uint32_t labels = name_row(state->rows, table, member->row);
    for (size_t i = 0; i < state->measures.n; i++) {
        const struct measure *measure = &state->measures.at[i];
        enum dps_topic topic = is_core                              ? DPS_TOPIC_CORE
                               : member->row->flags & DPS_ROW_ALERT ? DPS_TOPIC_LOSS
                                                                    : measure->topic;
        struct compared_reading *reading = &row->readings[i];
        reading->last_ns = is_born ? member->row->born_ns : 0;
        reading->series =
            is_spare ? DPS_NO_ID : dps_pairing_series(pairing, measure->subject, labels, topic);
        if (reading->series != DPS_NO_ID)
            dps_series_start(pairing, &pairing->series.at[reading->series], state->rows->side);
    }
}

/* What a row's metrics did since their readings before. */
struct moves {
    uint64_t known;
    uint64_t returned;          /* The counters that have come back from reading zero. */
    double by[DPS_MAX_METRICS]; /* A counter's increase, or a gauge's level. */
    int64_t from_ns[DPS_MAX_METRICS];
};

static void find_moves(const struct dps_table *table, struct row *row,
                       const struct dps_values *values, int64_t time_ns, struct moves *moves)
{
    moves->known = moves->returned = 0;
    DPS_EACH_BIT (i, values->present) {
        struct compared_reading *reading = &row->readings[i];
        if (table->metrics[i].kind != DPS_COUNTER) {
            moves->by[i] = dps_metric_number(&table->metrics[i], values->raw[i]);
            moves->known |= isfinite(moves->by[i]) ? DPS_BIT(i) : 0;
        } else {
            uint64_t increase;
            enum dps_step how = dps_counter_step(&reading->counter, values->raw[i], &increase);
            moves->by[i] = (double)increase;
            moves->known |= how != DPS_FELL && reading->last_ns ? DPS_BIT(i) : 0;
            moves->returned |= how == DPS_RETURNED ? DPS_BIT(i) : 0;
        }
        moves->from_ns[i] = reading->last_ns;
        reading->last_ns = time_ns;
    }
}

static double sum_moves(const struct moves *moves, uint64_t mask)
{
    double sum = 0;
    DPS_EACH_BIT (i, mask)
        sum += moves->by[i];
    return sum;
}

/* Rows that share a name add up, so a time or an instant counts only for the first of them. */
static double weight_of(const struct measure *measure, const struct moves *moves,
                        const struct dps_batches *batches, int64_t time_ns)
{
    if (measure->per)
        return sum_moves(moves, measure->per);
    if (measure->is_level)
        return !batches->n_samples || batches->last < time_ns;
    int64_t from_ns = moves->from_ns[__builtin_ctzll(measure->sum)];
    if (batches->n_samples)
        from_ns = DPS_MAX(from_ns, batches->last);
    return (double)DPS_MAX(time_ns - from_ns, 0) / 1e9;
}

static void add_row(const struct dps_compare_table *state, struct row *row,
                    const struct dps_values *values, int64_t time_ns)
{
    const struct dps_compare_rows *rows = state->rows;
    dps_values_room room;
    if (row->scaler)
        values = dps_scaler_step(row->scaler, state->row_map.table, values, room);
    struct moves moves;
    find_moves(state->row_map.table, row, values, time_ns, &moves);
    for (size_t i = 0; i < state->measures.n; i++) {
        const struct measure *measure = &state->measures.at[i];
        uint32_t series = row->readings[i].series;
        if ((measure->sum | measure->per) & ~moves.known || series == DPS_NO_ID)
            continue;
        struct dps_batches *batches = &rows->pairing->series.at[series].sides[rows->side];
        double sum = sum_moves(&moves, measure->sum);
        double weight = weight_of(measure, &moves, batches, time_ns);
        rows->pairing->failed |= measure->sum & moves.returned
                                     ? !dps_batches_add_unplaced(batches, time_ns, sum, weight)
                                     : !dps_batches_add(batches, time_ns, sum, weight);
    }
}

static struct dps_compare_table *find_table(struct dps_compare_rows *rows,
                                            const struct dps_table *table)
{
    DPS_EACH (known, &rows->tables) {
        if ((*known)->row_map.table == table)
            return *known;
    }
    struct dps_compare_table *state = calloc(1, sizeof *state);
    if (!state || !dps_array_push(&rows->tables, state)) {
        free(state);
        return NULL;
    }
    *state = (struct dps_compare_table){ rows, { table } };
    return list_measures(state) ? state : NULL;
}

static bool add_block(struct dps_compare_rows *rows, const struct dps_block *block, int64_t time_ns)
{
    struct dps_compare_table *state = find_table(rows, block->table);
    if (!state)
        return false;
    size_t size = sizeof(struct row) + state->measures.n * sizeof(struct compared_reading) +
                  (dps_table_is_scaled(block->table) ? sizeof(struct dps_scaler) : 0);
    if (!dps_row_map_follow(&state->row_map, block,
                            &(struct dps_row_map_hooks){ size, row_joined, NULL, state }))
        return false;
    for (size_t i = 0; i < block->rows.n; i++)
        add_row(state, (struct row *)state->row_map.members.at[i], dps_block_at(block, i), time_ns);
    DPS_EACH (measure, &state->measures) {
        struct dps_compared_metric *subject = &rows->pairing->subjects.at[measure->subject];
        struct dps_batches *zeros = &subject->zeros[rows->side];
        if (subject->starts_at_first)
            dps_batches_add(zeros, time_ns, 0,
                            zeros->n_samples ? (double)(time_ns - zeros->last) / 1e9 : 0);
    }
    return true;
}

void dps_compare_rows_add(struct dps_compare_rows *rows, const struct dps_frame *frame)
{
    rows->start_ns = rows->start_ns ?: frame->time_ns;
    for (size_t i = 0; i < frame->n_blocks && !rows->pairing->failed; i++) {
        if (!frame->blocks[i]->table->annotates &&
            !add_block(rows, frame->blocks[i], frame->time_ns))
            rows->pairing->failed = true;
    }
}

void dps_compare_rows_free(struct dps_compare_rows *rows)
{
    DPS_EACH (state, &rows->tables) {
        dps_row_map_free(&(*state)->row_map);
        dps_array_free(&(*state)->measures);
        free(*state);
    }
    dps_array_free(&rows->tables);
    dps_buf_free(&rows->labels);
}
