/* The jumps between OpenFlow tables, for Graphviz. */
#include "ovs/flow/analysis/tables.h"
#include "ovs/flow/view/graph.h"
#include "ovs/flow/view/graphviz.h"
#include "ovs/flow/view/page_rows.h"
#include "render/units.h"

#define WIDEST_PEN 5

/* All tables that one bridge can have. */
#define MOST_TABLES 255
#define MOST_JUMPS 300

/* Graphviz is several times slower with a frame around each bridge.  With several bridges, each
 * therefore gets at most MOST_OF_EACH_BRIDGE tables and as many jumps.  Once the graph has
 * TOTAL_OF_FIRST_BRIDGES of either, the remaining bridges get only MOST_OF_LATER_BRIDGES. */
#define MOST_BRIDGES 16
#define MOST_OF_EACH_BRIDGE 130
#define TOTAL_OF_FIRST_BRIDGES 500
#define MOST_OF_LATER_BRIDGES 20

/* Graphviz can take minutes to bend more arrows around the tables. */
#define MOST_CURVED_JUMPS 110

static const char *style_of(const struct dps_flow_table *table)
{
    if (table->drops.packets)
        return "fillcolor=\"#ffd2cc\"";
    if (!table->totals.n_flows)
        return "style=\"rounded,dotted\"";
    return table->totals.packets ? "fillcolor=\"#cfe3ff\"" : "fillcolor=white";
}

static void put_table(struct dps_buf *out, const struct dps_flow_table *table,
                      struct dps_stages stages)
{
    const struct dps_flow_totals *totals = &table->totals;
    dps_buf_printf(out, "%s label=\"", style_of(table));
    if (table->n_merged)
        dps_buf_printf(out, "%s more tables", dps_human_exact(table->n_merged).text);
    else
        dps_buf_puts(out, "table ");
    dps_dot_put(out, table->name);
    for (size_t i = 0; i < stages.n; i++) {
        dps_buf_puts(out, i ? ", " : "\\n");
        dps_dot_put(out, dps_slice_of(stages.names[i]));
    }
    if (table->missing)
        dps_buf_puts(out, "\\nnot in the dump");
    if (totals->n_flows)
        dps_buf_printf(out, "\\n%s", dps_human_counted(totals->n_flows, "flow").text);
    if (totals->n_counted)
        dps_buf_printf(out, ", %s packet%s", dps_human_count((double)totals->packets).text,
                       totals->packets == 1 ? "" : "s");
    if (table->drops.packets)
        dps_buf_printf(out, "\\n%s dropped", dps_human_count((double)table->drops.packets).text);
    dps_buf_putc(out, '"');
}

static void put_link(struct dps_buf *out, const struct dps_dump *dump,
                     const struct dps_flow_table *table)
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
    const struct dps_flow_totals *totals = &jump->totals;
    dps_buf_printf(out, "n%zu -> n%zu", first_node + jump->from, first_node + jump->to);
    if (totals->packets) {
        int heat = dps_page_heat(totals->packets, most);
        int width = 1 + heat * (WIDEST_PEN - 1) / 100;
        /* The head grows with the line, and would cover the label. */
        dps_buf_printf(out, " [label=\"  %s\" penwidth=%d weight=%d%s]",
                       dps_human_count((double)totals->packets).text, width, 2 + heat,
                       width > WIDEST_PEN / 2 ? " arrowsize=0.5" : "");
    } else if (totals->n_counted) {
        dps_buf_puts(out, " [style=dashed color=gray70]");
    }
    dps_buf_putc(out, '\n');
}

static void put_not_drawn(struct dps_buf *out, size_t count, const char *noun,
                          const struct dps_flow_totals *totals)
{
    dps_buf_printf(out, "%s more %s%s", dps_human_exact(count).text, noun, dps_plural(count));
    if (totals->n_counted)
        dps_buf_printf(out, ", with %s,", dps_human_counted(totals->packets, "packet").text);
    dps_buf_puts(out, " not drawn");
}

/* The nodes of all bridges are numbered in one series. */
static void put_bridge(struct dps_buf *out, const struct dps_tables *tables, size_t first_node,
                       const struct dps_flow_view *view, const struct dps_dump *dump, bool linked)
{
    if (dump->label)
        dps_buf_printf(out, "subgraph cluster_%zu {\n", (size_t)(dump - view->dumps));
    dps_buf_puts(out, "graph [label=\"");
    dps_dot_put(out, dps_slice_of(dump->label ?: ""));
    if (tables->n_more_jumps) {
        dps_buf_puts(out, dump->label ? "\\n" : "");
        put_not_drawn(out, tables->n_more_jumps, "jump", &tables->more_jumps);
    }
    dps_buf_puts(out, "\"]\n");
    if (!tables->list.n)
        dps_buf_printf(out, "empty%zu %s\n", (size_t)(dump - view->dumps), dps_dot_no_flows(view));
    for (size_t i = 0; i < tables->list.n; i++) {
        dps_buf_printf(out, "n%zu [", first_node + i);
        const struct dps_flow_table *table = &tables->list.at[i];
        put_table(out, table, dps_owners_stages(dps_owners_of(view, dump), table->name));
        if (linked && table->totals.n_flows && !table->n_merged)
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

static void put_more_bridges(struct dps_buf *out, const struct dps_flow_view *view)
{
    size_t n_more = view->n_dumps - MOST_BRIDGES;
    struct dps_flow_totals totals = dps_totals_of_dumps(view->dumps + MOST_BRIDGES, n_more);
    dps_buf_puts(out, "graph [label=\"");
    put_not_drawn(out, n_more, "bridge", &totals);
    dps_buf_puts(out, "\"]\n");
}

int dps_put_table_graph(const struct dps_flow_view *view, struct dps_buf *out, bool linked,
                        struct dps_error *err)
{
    dps_buf_puts(out, "digraph \"OpenFlow tables\" {\n"
                      "graph [ranksep=0.2 fontname=Helvetica color=gray70 labelloc=t]\n"
                      "node [shape=box style=\"rounded,filled\" fontname=Helvetica fontsize=10]\n"
                      "edge [color=gray30 fontname=Helvetica fontsize=10]\n");
    size_t n_bridges = DPS_MIN(view->n_dumps, (size_t)MOST_BRIDGES), n_nodes = 0, n_jumps = 0;
    int rc = 0;
    for (size_t i = 0; !rc && i < n_bridges; i++) {
        size_t share = n_bridges == 1                                       ? SIZE_MAX
                       : DPS_MAX(n_nodes, n_jumps) < TOTAL_OF_FIRST_BRIDGES ? MOST_OF_EACH_BRIDGE
                                                                            : MOST_OF_LATER_BRIDGES;
        struct dps_tables tables;
        rc = dps_tables_make(&tables, &view->dumps[i], &view->drops[i], err);
        if (!rc && !dps_tables_condense(&tables, DPS_MIN(share, (size_t)MOST_TABLES),
                                        DPS_MIN(share, (size_t)MOST_JUMPS)))
            rc = dps_no_memory(err);
        if (!rc)
            put_bridge(out, &tables, n_nodes, view, &view->dumps[i], linked);
        n_nodes += tables.list.n;
        n_jumps += tables.jumps.n;
        dps_tables_free(&tables);
    }
    if (n_bridges < view->n_dumps)
        put_more_bridges(out, view);
    if (n_jumps > MOST_CURVED_JUMPS)
        dps_buf_puts(out, "graph [splines=line outputorder=edgesfirst nslimit=0.2 mclimit=0.1]\n");
    dps_buf_puts(out, "}\n");
    return !rc && out->failed ? dps_no_memory(err) : rc;
}
