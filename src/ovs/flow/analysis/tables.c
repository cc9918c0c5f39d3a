#include "ovs/flow/analysis/tables.h"

#include "ovs/flow/analysis/drops.h"
#include "ovs/flow/analysis/jumps.h"

struct table_graph_job {
    struct dps_tables *tables;
    const struct dps_dump *dump;
    const struct dps_flow *flow; /* The flow whose jumps are being added. */
    uint32_t from;
    bool failed;
};

/* DPS_NO_ID if memory ran out. */
static uint32_t add_table(struct table_graph_job *job, struct dps_slice name)
{
    struct dps_tables *tables = job->tables;
    const struct dps_flow_table *table =
        dps_map_add(&tables->list, name,
                    (struct dps_flow_table){ .name = dps_newest_key(&tables->list.keys),
                                             .missing = true,
                                             .id = (uint32_t)tables->list.keys.keys.n - 1 });
    job->failed |= !table;
    return table ? table->id : DPS_NO_ID;
}

static uint32_t add_own_table(struct table_graph_job *job, uint32_t table)
{
    struct dps_table_digits digits;
    return add_table(job, dps_dump_table_name(job->dump, table, &digits));
}

static uint32_t add_target(struct table_graph_job *job, struct dps_table_ref target)
{
    uint32_t table = dps_dump_resolve_table(job->dump, target, job->flow->table);
    return table == DPS_NO_ID ? add_table(job, dps_unquote(target.text))
                              : add_own_table(job, table);
}

/* Finds or adds a jump.  NULL if memory ran out. */
static struct dps_table_jump *find_jump(struct dps_tables *tables, uint32_t from, uint32_t to)
{
    const uint32_t pair[] = { from, to };
    return dps_map_add(&tables->jumps, DPS_BYTES_OF(pair), (struct dps_table_jump){ from, to });
}

static void add_jump(void *arg, const struct dps_action *action, struct dps_table_ref target)
{
    struct table_graph_job *job = arg;
    uint32_t to = add_target(job, target);
    if (job->failed)
        return;
    struct dps_table_jump *jump = find_jump(job->tables, job->from, to);
    if (!jump) {
        job->failed = true;
        return;
    }
    if (jump->last != job->flow)
        dps_flow_totals_add(&jump->totals, job->flow);
    jump->last = job->flow;
}

/* A table whose flows the filter has left out is not missing. */
static void mark_present(struct dps_tables *tables, const struct dps_dump *dump)
{
    DPS_EACH (flow, &dump->flows) {
        struct dps_table_digits digits;
        struct dps_flow_table *table =
            dps_map_find(&tables->list, dps_dump_table_name(dump, flow->table, &digits));
        if (table)
            table->missing = false;
    }
}

int dps_tables_make(struct dps_tables *tables, const struct dps_dump *dump,
                    const struct dps_drop_list *drops, struct dps_error *err)
{
    *tables = (struct dps_tables){ 0 };
    struct table_graph_job job = { tables, dump };
    struct dps_jump_finder finder = { dump };
    DPS_EACH (flow, &dump->selected) {
        uint32_t id = add_own_table(&job, (*flow)->table);
        if (id != DPS_NO_ID)
            dps_flow_totals_add(&tables->list.at[id].totals, *flow);
    }
    DPS_EACH (flow, &dump->selected) {
        job.from = add_own_table(&job, (*flow)->table);
        job.flow = *flow;
        dps_each_jump(&finder, *flow, add_jump, &job);
    }
    DPS_EACH (drop, &drops->all) {
        bool counts = drop->fate == DPS_LOST && drop->table != DPS_NO_ID &&
                      dps_dump_selects(dump, drop->flow);
        uint32_t id = counts ? add_own_table(&job, drop->table) : DPS_NO_ID;
        if (id != DPS_NO_ID)
            dps_flow_totals_add_drop(&tables->list.at[id].drops, drop);
    }
    mark_present(tables, dump);
    bool failed = job.failed || finder.decoder.failed;
    dps_jump_finder_free(&finder);
    return failed ? dps_no_memory(err) : 0;
}

static int compare_tables(const void *left, const void *right)
{
    const struct dps_flow_table *a = left, *b = right;
    return DPS_COMPARE(b->drops.packets, a->drops.packets)
               ?: DPS_COMPARE(b->totals.packets, a->totals.packets) ?: DPS_COMPARE(a->id, b->id);
}

/* Merges the tables from the rank 'last' on into one.  False if memory ran out. */
static bool merge_tables(struct dps_tables *tables, uint32_t last)
{
    uint32_t *new_index = calloc(tables->list.n, sizeof *new_index); /* By a table's id. */
    if (!new_index)
        return false;
    dps_array_sort(&tables->list, compare_tables);
    struct dps_flow_table rest = { .n_merged = tables->list.n - last };
    for (uint32_t i = 0; i < tables->list.n; i++) {
        const struct dps_flow_table *table = &tables->list.at[i];
        new_index[table->id] = DPS_MIN(i, last);
        if (i >= last) {
            dps_flow_totals_merge(&rest.totals, &table->totals);
            dps_flow_totals_merge(&rest.drops, &table->drops);
        }
    }
    tables->list.at[last] = rest;
    tables->list.n = last + 1;

    __typeof__(tables->jumps) old = tables->jumps;
    tables->jumps = (__typeof__(old)){ 0 };
    bool ok = true;
    DPS_EACH (jump, &old) {
        struct dps_table_jump *sum = find_jump(tables, new_index[jump->from], new_index[jump->to]);
        ok &= sum != NULL;
        if (sum)
            dps_flow_totals_merge(&sum->totals, &jump->totals);
    }
    dps_map_free(&old);
    free(new_index);
    return ok;
}

static int compare_jumps(const void *left, const void *right)
{
    const struct dps_table_jump *a = left, *b = right;
    return DPS_COMPARE(b->totals.packets, a->totals.packets)
               ?: DPS_COMPARE(a->from, b->from) ?: DPS_COMPARE(a->to, b->to);
}

bool dps_tables_condense(struct dps_tables *tables, size_t most_tables, size_t most_jumps)
{
    if (tables->list.n > most_tables && !merge_tables(tables, (uint32_t)most_tables - 1))
        return false;
    if (tables->jumps.n > most_jumps) {
        dps_array_sort(&tables->jumps, compare_jumps);
        tables->n_more_jumps = tables->jumps.n - most_jumps;
        while (tables->jumps.n > most_jumps)
            dps_flow_totals_merge(&tables->more_jumps, &tables->jumps.at[--tables->jumps.n].totals);
    }
    return true;
}

void dps_tables_free(struct dps_tables *tables)
{
    dps_map_free(&tables->list);
    dps_map_free(&tables->jumps);
}
