#include "metric/doca.h"

static const char *const counter_labels[] = { "pid", "port", "pipe", "pipe_id", "kind", "entry" };
static const char *const pipe_labels[] = { "pid", "port", "pipe", "pipe_id", "type", "root" };
static const char *const port_labels[] = { "pid", "port" };

static const char *const kinds[] = { "miss", "shared", "entry" };
static const char *const types[] = {
    "basic", "control", "lpm", "ct", "acl", "ordered_list", "hash"
};

static const struct dps_metric counter_metrics[] = {
    { "doca.packets", DPS_COUNTER, "packets", "packets of an entry, a shared counter or a miss" },
    { "doca.bytes", DPS_COUNTER, "bytes", "their bytes" },
};
static const struct dps_metric pipe_metrics[] = {
    { "doca.pipe_entries", DPS_GAUGE, "entries", "a pipe's entries whose counters have been read" },
};
static const struct dps_metric port_metrics[] = {
    { "doca.port_pipes", DPS_GAUGE, "pipes", "the pipes of a port" },
};

static const struct dps_column columns[] = {
    { "PKTS", DPS_BIT(DPS_DOCA_PACKETS), .title = "packets" },
    { "BYTES", DPS_BIT(DPS_DOCA_BYTES), .title = "traffic" },
};

const struct dps_table dps_doca_tables[] = {
    { "doca", "doca.counters", DPS_TABLE_MAIN, DPS_LABELS(counter_labels),
      DPS_BIT(DPS_DOCA_PID) | DPS_BIT(DPS_DOCA_PIPE_ID), DPS_METRICS(counter_metrics),
      DPS_COLUMNS(columns), .title = "DOCA entries" },
    { "doca", "doca.pipes", 0, DPS_LABELS(pipe_labels), DPS_METRICS(pipe_metrics),
      .title = "DOCA pipes" },
    { "doca", "doca.ports", 0, DPS_LABELS(port_labels), DPS_METRICS(port_metrics) },
};

static void put_number(struct dps_buf *labels, bool applies, uint64_t number)
{
    if (applies)
        dps_buf_put_u64(labels, number);
    dps_buf_putc(labels, '\0');
}

static void put_labels(struct dps_buf *labels, enum dps_doca_table table,
                       const struct dps_doca_name *name)
{
    put_number(labels, name->pid >= 0, (uint64_t)name->pid);
    put_number(labels, name->port >= 0, (uint64_t)name->port);
    if (table == DPS_DOCA_PORTS)
        return;
    dps_put_string(labels, name->pipe);
    put_number(labels, name->pipe_id >= 0, (uint64_t)name->pipe_id);
    if (table == DPS_DOCA_COUNTERS) {
        dps_put_string(labels, kinds[name->kind]);
        put_number(labels, name->kind != DPS_DOCA_MISS, name->entry);
        return;
    }
    if (name->type < DPS_COUNT(types))
        dps_put_string(labels, types[name->type]);
    else
        put_number(labels, true, name->type);
    dps_put_string(labels, name->is_root ? "true" : "false");
}

struct dps_row *dps_doca_add(struct dps_block *blocks, enum dps_doca_table table,
                             const struct dps_doca_name *name)
{
    struct dps_buf labels = { 0 };
    put_labels(&labels, table, name);
    struct dps_block *block = &blocks[table];
    struct dps_row *row =
        labels.failed ? NULL : dps_row_new(++block->last_id, labels.data, labels.len);
    dps_buf_free(&labels);
    return row && dps_block_append(block, row) ? row : NULL;
}

enum dps_doca_table dps_doca_identify(const struct dps_table *table)
{
    enum dps_doca_table i = 0;
    while (i < DPS_N_DOCA_TABLES && (strcmp(table->name, dps_doca_tables[i].name) != 0 ||
                                     table->n_labels < dps_doca_tables[i].n_labels ||
                                     table->n_metrics < dps_doca_tables[i].n_metrics))
        i++;
    return i;
}

enum dps_doca_kind dps_doca_kind_of(const struct dps_row *counter)
{
    char letter = *dps_row_label(counter, DPS_DOCA_KIND);
    return letter == *kinds[DPS_DOCA_MISS]     ? DPS_DOCA_MISS
           : letter == *kinds[DPS_DOCA_SHARED] ? DPS_DOCA_SHARED
                                               : DPS_DOCA_OF_ENTRY;
}

uint32_t dps_doca_type_of(const struct dps_row *pipe)
{
    const char *label = dps_row_label(pipe, DPS_DOCA_TYPE);
    for (uint32_t i = 0; i < DPS_COUNT(types); i++) {
        if (!strcmp(label, types[i]))
            return i;
    }
    return (uint32_t)strtoul(label, NULL, 10);
}
