#include "source/sampler/cost.h"

enum {
    CPU,
    TICKS,
    MISSED
};
enum {
    READ_NS,
    FAILURES
};

static const struct dps_metric self_metrics[] = {
    [CPU] = { DPS_METRIC_OWN_CPU, DPS_COUNTER, "ns", "CPU time of dpscope itself" },
    [TICKS] = { "sampler.ticks", DPS_COUNTER, "ticks", "Samples taken" },
    [MISSED] = { DPS_METRIC_MISSED, DPS_COUNTER, "ticks",
                 "Samples not taken, because the next one was already due" },
};

static const struct dps_metric source_metrics[] = {
    [READ_NS] = { "sampler.read_ns", DPS_COUNTER, "ns", "Elapsed time spent reading the source" },
    [FAILURES] = { "sampler.read_failures", DPS_COUNTER, "reads",
                   "Reads that failed in whole or in part" },
};

static const struct dps_column source_columns[] = {
    { "READING", DPS_BIT(READ_NS) },
    { "FAILURES", DPS_BIT(FAILURES), .flags = DPS_COLUMN_ALERT },
};

static const char *const source_labels[] = { "source" };

const struct dps_table dps_cost_tables[] = {
    { "sampler", "sampler.self", DPS_TABLE_OWN, DPS_METRICS(self_metrics) },
    { "sampler", "sampler.sources", DPS_TABLE_OWN, DPS_LABELS(source_labels),
      DPS_METRICS(source_metrics), DPS_COLUMNS(source_columns) },
};

/* Rows are born with the first tick, so that totals include what it cost us to start. */
static struct dps_values *values_at(struct dps_block *block, size_t index, const char *label,
                                    int64_t time_ns)
{
    if (index == block->rows.n) {
        if (!dps_block_add(block, &label))
            return NULL;
        block->rows.at[index]->born_ns = time_ns;
    }
    return dps_block_at(block, index);
}

static int cost_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct dps_sampler_cost *cost = state;
    struct dps_values *values = values_at(&sample->blocks[0], 0, NULL, sample->time_ns);
    if (!values)
        return dps_no_memory(err);
    int64_t cpu_ns = cost->own_use ? cost->own_use().cpu_ns - cost->earlier_cpu_ns
                                   : dps_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    dps_values_set(values, CPU, (uint64_t)cpu_ns);
    dps_values_set(values, TICKS, ++cost->n_ticks);
    dps_values_set(values, MISSED, cost->n_missed);

    for (size_t i = 0, n_rows = 0; i < cost->sources.n; i++) {
        const struct dps_source *source = cost->sources.at[i];
        if (!i || source->class != cost->sources.at[i - 1]->class->companion)
            values = values_at(&sample->blocks[1], n_rows++, source->class->name, sample->time_ns);
        if (!values)
            return dps_no_memory(err);
        dps_values_add(values, READ_NS, source->read_ns);
        dps_values_add(values, FAILURES, source->n_failures);
    }
    return 0;
}

static void cost_close(void *state)
{
    dps_array_free(&((struct dps_sampler_cost *)state)->sources);
}

const struct dps_source_class dps_cost_source = {
    .name = "sampler",
    DPS_TABLES(dps_cost_tables),
    .state_size = sizeof(struct dps_sampler_cost),
    .read = cost_read,
    .close = cost_close,
};
