/* The view "graph" as JSON: OpenFlow tables and the jumps between them. */
#include "ovs/flow/analysis/tables.h"
#include "ovs/flow/view/json_totals.h"
#include "ovs/flow/view/view.h"
#include "render/json.h"

static void put_table(struct dps_buf *out, const struct dps_flow_table *table,
                      const struct dps_flow_view *view, const struct dps_dump *dump)
{
    const struct dps_owners *owners = dps_owners_of(view, dump);
    dps_json_next_line(out);
    dps_json_open(out, NULL, '{');
    dps_json_bridge(out, dump);
    dps_json_slice(out, "name", table->name);
    if (owners)
        dps_json_stages(out, owners, table->name);
    dps_json_totals(out, &table->totals);
    dps_json_bool(out, "missing", table->missing);
    dps_json_open(out, "drops", '{');
    dps_json_totals(out, &table->drops);
    dps_buf_puts(out, "}}");
}

static void put_jump(struct dps_buf *out, const struct dps_tables *tables,
                     const struct dps_table_jump *jump, const struct dps_dump *dump)
{
    dps_json_next_line(out);
    dps_json_open(out, NULL, '{');
    dps_json_bridge(out, dump);
    dps_json_slice(out, "from", tables->list.at[jump->from].name);
    dps_json_slice(out, "to", tables->list.at[jump->to].name);
    dps_json_totals(out, &jump->totals);
    dps_json_close(out, '}');
}

/* 'tables' has an element for each dump. */
static void put_graph(struct dps_buf *out, const struct dps_tables *tables,
                      const struct dps_flow_view *view)
{
    dps_json_open(out, "tables", '[');
    for (size_t i = 0; i < view->n_dumps; i++) {
        DPS_EACH (table, &tables[i].list)
            put_table(out, table, view, &view->dumps[i]);
    }
    dps_json_close(out, ']');
    dps_json_open(out, "jumps", '[');
    for (size_t i = 0; i < view->n_dumps; i++) {
        DPS_EACH (jump, &tables[i].jumps)
            put_jump(out, &tables[i], jump, &view->dumps[i]);
    }
    dps_buf_puts(out, "]}\n");
}

int dps_write_flow_graph_json(const struct dps_flow_view *view, struct dps_output *out,
                              struct dps_error *err)
{
    if (view->kind == DPS_DATAPATH)
        return dps_reject(err, -EINVAL, "graph --json takes OpenFlow flows, not a datapath's");
    struct dps_tables *tables = calloc(view->n_dumps, sizeof *tables);
    if (!tables)
        return dps_no_memory(err);
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++)
        rc = dps_tables_make(&tables[i], &view->dumps[i], &view->drops[i], err);
    if (!rc) {
        dps_json_open_view(&out->buf, view);
        put_graph(&out->buf, tables, view);
    }
    for (size_t i = 0; i < view->n_dumps; i++)
        dps_tables_free(&tables[i]);
    free(tables);
    return rc;
}
