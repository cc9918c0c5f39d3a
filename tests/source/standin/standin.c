/* A stand-in for a new source, to show that one is a directory and a row of the registry.  Its
 * numbers are made up: at each sample a gate passes 1,000 packets and loses 100. */
#include "source/options.h"

enum {
    PASSED,
    LOST
};

static const struct dps_metric metrics[] = {
    [PASSED] = { "standin.passed", DPS_COUNTER, "packets", "Made up by a stand-in" },
    [LOST] = { "standin.lost", DPS_COUNTER, "packets", "Made up too", DPS_LOSS("closed_gate") },
};
static const struct dps_column columns[] = {
    { "PASS", DPS_BIT(PASSED), .title = "packets let through" },
    { "LOST", DPS_BIT(LOST), .flags = DPS_COLUMN_ALERT },
};
static const struct dps_column charts[] = {
    { .sum = DPS_BIT(LOST), .flags = DPS_COLUMN_CUMULATIVE, .title = "lost so far" },
};
static const char *const labels[] = { "gate" };
static const struct dps_table tables[] = {
    { "standin", "standin.gates", DPS_TABLE_MAIN, DPS_LABELS(labels), DPS_METRICS(metrics),
      DPS_COLUMNS(columns), DPS_CHARTS(charts), .title = "Made-up gates" },
};

struct standin_opts {
    dps_names gates;
};

static const struct dps_option options[] = {
    { 0, "gate", "NAME", dps_add_list, offsetof(struct standin_opts, gates),
      "make up packets at these gates", .is_list = true },
};

static bool standin_wanted(const struct dps_source_opts *opts)
{
    const struct standin_opts *own = dps_source_own_opts(opts, "standin");
    return own->gates.n > 0;
}

static int standin_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                        struct dps_error *err)
{
    const struct standin_opts *own = dps_source_own_opts(opts, "standin");
    DPS_EACH (gate, &own->gates) {
        if (!dps_block_add(sample->blocks, (const char *[]){ *gate }))
            return dps_no_memory(err);
    }
    return 0;
}

static int standin_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    uint64_t *n_reads = state;
    for (size_t i = 0; i < sample->blocks->rows.n; i++) {
        dps_values_set(dps_block_at(sample->blocks, i), PASSED, 1000 * *n_reads);
        dps_values_set(dps_block_at(sample->blocks, i), LOST, 100 * *n_reads);
    }
    ++*n_reads;
    return 0;
}

const struct dps_source_class dps_standin_source = {
    .name = "standin",
    .help = "made-up packets, for tests",
    DPS_TABLES(tables),
    DPS_OPTIONS(options, struct standin_opts),
    .wanted = standin_wanted,
    .state_size = sizeof(uint64_t),
    .open = standin_open,
    .read = standin_read,
};
