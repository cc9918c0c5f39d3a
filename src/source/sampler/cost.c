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
    [DPS_COST_SELF] = { "sampler", "sampler.self", DPS_TABLE_OWN, DPS_METRICS(self_metrics) },
    [DPS_COST_SOURCES] = { "sampler", "sampler.sources", DPS_TABLE_OWN, DPS_LABELS(source_labels),
                           DPS_METRICS(source_metrics), DPS_COLUMNS(source_columns) },
};

int dps_cost_open(struct dps_sampler_cost *cost, struct dps_error *err)
{
    for (size_t i = 0; i < DPS_COST_N_TABLES; i++) {
        cost->blocks[i].table = &dps_cost_tables[i];
        cost->block_list[i] = &cost->blocks[i];
    }
    cost->frame = (struct dps_frame){
        .source = "sampler",
        .blocks = cost->block_list,
        .n_blocks = DPS_COST_N_TABLES,
    };
    return dps_block_add(&cost->blocks[DPS_COST_SELF], NULL) ? 0 : dps_no_memory(err);
}

void dps_cost_close(struct dps_sampler_cost *cost)
{
    for (size_t i = 0; i < DPS_COST_N_TABLES; i++)
        dps_block_free(&cost->blocks[i]);
    for (size_t i = 0; i < cost->sources.n; i++)
        free(cost->sources.at[i]);
    dps_array_free(&cost->sources);
}

struct dps_source_cost *dps_cost_add_source(struct dps_sampler_cost *cost, const char *name)
{
    struct dps_source_cost *source = calloc(1, sizeof *source);
    if (source)
        source->row = dps_block_add(&cost->blocks[DPS_COST_SOURCES], &name);
    if (!source || !source->row || !dps_array_push(&cost->sources, source)) {
        free(source);
        return NULL;
    }
    return source;
}

/* So that totals include the first tick, and what it cost us to start. */
static void mark_birth(struct dps_sampler_cost *cost, int64_t first_tick_ns)
{
    for (size_t i = 0; i < DPS_COST_N_TABLES; i++) {
        for (size_t j = 0; j < cost->blocks[i].rows.n; j++)
            cost->blocks[i].rows.at[j]->born_ns = first_tick_ns;
    }
}

void dps_cost_read(struct dps_sampler_cost *cost)
{
    cost->frame.time_ns = dps_now_ns();
    if (!cost->n_ticks++)
        mark_birth(cost, cost->frame.time_ns);

    struct dps_values *self = dps_block_at(&cost->blocks[DPS_COST_SELF], 0);
    int64_t cpu_ns = cost->own_use ? cost->own_use().cpu_ns - cost->earlier_cpu_ns
                                   : dps_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    dps_values_set(self, CPU, (uint64_t)cpu_ns);
    dps_values_set(self, TICKS, cost->n_ticks);
    dps_values_set(self, MISSED, cost->n_missed);

    for (size_t i = 0; i < cost->sources.n; i++) {
        struct dps_source_cost *source = cost->sources.at[i];
        struct dps_values *values = dps_block_values(&cost->blocks[DPS_COST_SOURCES], source->row);
        dps_values_set(values, READ_NS, atomic_load(&source->read_ns));
        dps_values_set(values, FAILURES, atomic_load(&source->n_failures));
    }
}
