/* The jumps between OpenFlow tables, for Graphviz. */
#include "base/units.h"
#include "flow/analysis/tables.h"
#include "flow/view/graph.h"
#include "flow/view/graphviz.h"
#include "flow/view/page.h"

#define WIDEST_PEN 5

static const char *style_of(const struct dps_table *table)
{
    if (table->drops.packets)
        return "fillcolor=\"#ffd2cc\"";
    if (!table->totals.n_flows)
        return "style=\"rounded,dotted\"";
    return table->totals.packets ? "fillcolor=\"#cfe3ff\"" : "fillcolor=white";
}

static void put_table(struct dps_buf *out, const struct dps_table *table, struct dps_stages stages)
{
    const struct dps_totals *totals = &table->totals;
    dps_buf_printf(out, "%s label=\"table ", style_of(table));
    dps_dot_put(out, table->name);
    for (size_t i = 0; i < stages.n; i++) {
        dps_buf_puts(out, i ? ", " : "\\n");
        dps_dot_put(out, dps_slice_of(stages.names[i]));
    }
    if (table->missing)
        dps_buf_puts(out, "\\nnot in the dump");
    if (totals->n_flows)
        dps_buf_printf(out, "\\n%s flow%s", dps_human_exact(totals->n_flows).text,
                       dps_plural(totals->n_flows));
    if (totals->n_counted)
        dps_buf_printf(out, ", %s packet%s", dps_human_count((double)totals->packets).text,
                       totals->packets == 1 ? "" : "s");
    if (table->drops.packets)
        dps_buf_printf(out, "\\n%s dropped", dps_human_count((double)table->drops.packets).text);
    dps_buf_putc(out, '"');
}

static void put_link(struct dps_buf *out, const struct dps_dump *dump,
                     const struct dps_table *table)
{
    dps_buf_puts(out, " href=\"#table_");
    dps_page_put_id_part(out, dps_slice_of(dump->name));
    dps_buf_putc(out, '_');
    dps_page_put_id_part(out, table->name);
    dps_buf_putc(out, '"');
}

/* Graphviz keeps heavy edges short and straight, so the busy path reads from top to bottom. */
static void put_jump(struct dps_buf *out, const struct dps_table_jump *jump, size_t first_node,
                     unsigned __int128 most)
{
    const struct dps_totals *totals = &jump->totals;
    dps_buf_printf(out, "n%zu -> n%zu", first_node + jump->from, first_node + jump->to);
    if (totals->packets) {
        int heat = dps_page_heat(totals->packets, most);
        dps_buf_printf(out, " [label=\" %s\" penwidth=%d weight=%d]",
                       dps_human_count((double)totals->packets).text,
                       1 + heat * (WIDEST_PEN - 1) / 100, 2 + heat);
    } else if (totals->n_counted) {
        dps_buf_puts(out, " [style=dashed color=gray70]");
    }
    dps_buf_putc(out, '\n');
}

/* The nodes of all bridges are numbered in one series. */
static void put_bridge(struct dps_buf *out, const struct dps_tables *tables, size_t first_node,
                       const struct dps_flow_view *view, const struct dps_dump *dump, bool linked)
{
    if (dump->label) {
        dps_buf_printf(out,
                       "subgraph cluster_%zu {\ngraph [fontname=Helvetica color=gray70 label=\"",
                       (size_t)(dump - view->dumps));
        dps_dot_put(out, dps_slice_of(dump->label));
        dps_buf_puts(out, "\"]\n");
    }
    for (size_t i = 0; i < tables->list.n; i++) {
        dps_buf_printf(out, "n%zu [", first_node + i);
        const struct dps_table *table = &tables->list.at[i];
        put_table(out, table, dps_owners_stages(dps_owners_of(view, dump), table->name));
        if (linked && table->totals.n_flows)
            put_link(out, dump, table);
        dps_buf_puts(out, "]\n");
    }
    unsigned __int128 most = 0;
    DPS_EACH (jump, &tables->jumps)
        most = DPS_MAX(most, jump->totals.packets);
    DPS_EACH (jump, &tables->jumps)
        put_jump(out, jump, first_node, most);
    dps_buf_puts(out, dump->label ? "}\n" : "");
}

int dps_put_table_graph(const struct dps_flow_view *view, bool linked, size_t most_jumps,
                        struct dps_buf *out, struct dps_error *err)
{
    dps_buf_puts(out, "digraph \"OpenFlow tables\" {\n"
                      "graph [ranksep=0.2]\n"
                      "node [shape=box style=\"rounded,filled\" fontname=Helvetica fontsize=10]\n"
                      "edge [color=gray30 fontname=Helvetica fontsize=10]\n");
    int rc = 0;
    for (size_t i = 0, n_nodes = 0; !rc && i < view->n_dumps; i++) {
        struct dps_tables tables;
        rc = dps_tables_make(&tables, &view->dumps[i], &view->drops[i], err);
        if (!rc && tables.jumps.n > most_jumps)
            rc = dps_reject(err, -E2BIG,
                            "it has more than %zu jumps ('graph --html' draws any number)",
                            most_jumps);
        if (!rc)
            put_bridge(out, &tables, n_nodes, view, &view->dumps[i], linked);
        n_nodes += tables.list.n;
        dps_tables_free(&tables);
    }
    dps_buf_puts(out, "}\n");
    return !rc && out->failed ? dps_no_memory(err) : rc;
}
