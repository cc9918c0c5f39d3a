/* prometheus-page TEXT: prints the page of a STAND-IN for a host on which every table of every
 * source has two rows with all of their values, and room for one.  TEXT is each label of that one.
 */
#include <stdio.h>

#include "export/prometheus/prometheus.h"
#include "source/registry.h"
#include "source/sampler/cost.h"

static void add_row(struct dps_block *block, const char *text)
{
    const char *labels[DPS_MAX_LABELS];
    for (size_t i = 0; i < DPS_MAX_LABELS; i++)
        labels[i] = text;
    if (block->table->flags & DPS_TABLE_HISTOGRAM)
        labels[block->table->n_labels - 2] = labels[block->table->n_labels - 1] = "1";
    struct dps_values *values = dps_block_values(block, dps_block_add(block, labels));
    DPS_EACH_BIT (i, dps_table_all(block->table))
        dps_values_set(values, i, 1);
}

static void add_tables(struct dps_prometheus *prometheus, const struct dps_table *tables,
                       size_t n_tables, const char *text)
{
    for (size_t i = 0; i < n_tables; i++) {
        struct dps_block block = { &tables[i] };
        add_row(&block, text);
        add_row(&block, text);
        struct dps_block *blocks[] = { &block };
        dps_prometheus_add(prometheus, &(struct dps_frame){ .blocks = blocks, .n_blocks = 1 });
        dps_block_free(&block);
    }
}

int main(int argc, char **argv)
{
    struct dps_prometheus *prometheus;
    struct dps_error err;
    if (argc != 2 || dps_prometheus_new(1, &prometheus, &err))
        return 2;
    dps_prometheus_show_addresses(prometheus);
    for (size_t i = 0; dps_sources[i]; i++) {
        for (const struct dps_source_class *part = dps_sources[i]; part; part = part->companion)
            add_tables(prometheus, part->tables, part->n_tables, argv[1]);
    }
    add_tables(prometheus, dps_cost_tables, DPS_COST_N_TABLES, argv[1]);

    struct dps_buf page = { 0 };
    int rc = dps_prometheus_render(prometheus, DPS_FULL_AUDIENCE, 0, &page, &err);
    fputs(dps_buf_str(&page), stdout);
    dps_buf_free(&page);
    dps_prometheus_free(prometheus);
    return rc ? 1 : 0;
}
