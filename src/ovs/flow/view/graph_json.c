/* The view "graph" as JSON: OpenFlow tables and the jumps between them. */
#include "ovs/flow/analysis/tables.h"
#include "ovs/flow/view/json_totals.h"
#include "ovs/flow/view/view.h"
#include "render/json.h"

static int put_tables(struct dps_output *out, const struct dps_tables *tables,
                      const struct dps_dump *dump, const struct dps_owners *owners,
                      struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < tables->list.n; i++) {
        const struct dps_flow_table *table = &tables->list.at[i];
        rc = dps_json_open_entry(out, dump->label, err);
        dps_json_slice(&out->buf, "name", table->name);
        if (owners)
            dps_json_stages(&out->buf, owners, table->name);
        dps_json_totals(&out->buf, &table->totals);
        dps_json_bool(&out->buf, "missing", table->missing);
        dps_json_open(&out->buf, "drops", '{');
        dps_json_totals(&out->buf, &table->drops);
        dps_buf_puts(&out->buf, "}}");
    }
    return rc;
}

static void put_jumps(struct dps_buf *out, const struct dps_tables *tables, const char *bridge)
{
    DPS_EACH (jump, &tables->jumps) {
        dps_json_next_line(out);
        dps_json_open(out, NULL, '{');
        dps_json_bridge(out, bridge);
        dps_json_slice(out, "from", tables->list.at[jump->from].name);
        dps_json_slice(out, "to", tables->list.at[jump->to].name);
        dps_json_totals(out, &jump->totals);
        dps_json_close(out, '}');
    }
}

int dps_write_flow_graph_json(const struct dps_flow_view *view, struct dps_output *out,
                              struct dps_error *err)
{
    if (view->kind == DPS_DATAPATH)
        return dps_reject(err, -EINVAL, "graph --json takes OpenFlow flows, not a datapath's");
    struct dps_buf jumps = { 0 }; /* They wait here for the tables of all bridges. */
    dps_json_open_view(&out->buf, view);
    dps_json_open(&out->buf, "tables", '[');
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++) {
        const struct dps_dump *dump = &view->dumps[i];
        struct dps_tables tables;
        rc = dps_tables_make(&tables, dump, &view->drops[i], err)
                 ?: put_tables(out, &tables, dump, dps_owners_of(view, dump), err);
        put_jumps(&jumps, &tables, dump->label);
        dps_tables_free(&tables);
    }
    dps_buf_puts(&out->buf, "],\"jumps\":[");
    dps_buf_append(&out->buf, &jumps);
    dps_buf_puts(&out->buf, "]}\n");
    dps_buf_free(&jumps);
    return rc;
}
