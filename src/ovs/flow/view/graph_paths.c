/* The diagram of the datapath's passes, for Graphviz. */
#include "ovs/flow/analysis/passes.h"
#include "ovs/flow/view/graph.h"
#include "ovs/flow/view/graphviz.h"
#include "render/markup.h"
#include "render/units.h"

#define LOSS_COLOR "#c0201c"
#define PASS_COLOR "#1f5f99"
#define FAINT_COLOR "#666d78"
#define WIDEST_PEN 5
#define LONGEST_NAME 60

/* SVG leaves out plain blanks at either end of a text. */
#define BLANK "&#160;"

static const struct box_style {
    const char *node;  /* Its name in DOT. */
    const char *title; /* Empty for a pass, whose box has a title of its own. */
    const char *noun;  /* What a row of the box stands for. */
    const char *color, *arrow_color;
} styles[DPS_N_BOX_KINDS] = {
    [DPS_BOX_INPUT] = { "input", "In at port", "port", "#fff2c2" },
    [DPS_BOX_PASS] = { "pass", "", "kind", "#cfe3ff", PASS_COLOR },
    [DPS_BOX_OUTPUT] = { "output", "Out at port", "port", "#d5f0d0", "#1b7030" },
    [DPS_BOX_TUNNEL] = { "tunnel", "Into a tunnel to", "tunnel", "#d5f0d0", "#1b7030" },
    [DPS_BOX_DECAP] = { "decap", "Decapsulated, and in again at", "port", "#fff2c2" },
    [DPS_BOX_USERSPACE] = { "userspace", "To userspace", "reason", "#e8dcf5" },
    [DPS_BOX_REJECTED] = { "rejected", "Rejected", "cause", "#ffe2c2" },
    [DPS_BOX_UNDECIDED] = { "undecided", "Perhaps lost", "cause", "#ffe2c2" },
    [DPS_BOX_LOST] = { "drop", "Dropped", "cause", "#ffd2cc", LOSS_COLOR },
    [DPS_BOX_UNKNOWN] = { "unknown", "Not followed further", "kind", "#e6e8eb" },
};

struct graph {
    const struct dps_flow_view *view;
    struct dps_diagram diagram;
    struct dps_buf *out;
    bool is_linked;
    bool input_is_on_top; /* Above the passes: a column of its own makes the picture wider. */
    struct dps_buf name;
};

static const struct dps_diagram_box *box_at(const struct graph *graph, uint32_t box)
{
    return &graph->diagram.boxes.at[box];
}

/* Returns the name of a row, or the title of a box.  It lasts until the next call. */
static struct dps_slice name_of(struct graph *graph, struct dps_diagram_place place)
{
    const struct dps_diagram_box *box = box_at(graph, place.box);
    const struct box_style *style = &styles[box->kind];
    const struct dps_diagram_row *row =
        place.row == DPS_NO_ID ? NULL : &graph->diagram.rows.at[place.row];
    struct dps_buf *text = &graph->name;
    text->len = 0;
    if (row && row->n_merged) {
        dps_buf_printf(text, "%s more %ss", dps_human_exact(row->n_merged).text, style->noun);
    } else {
        struct dps_slice name = row              ? row->name
                                : box->title.len ? box->title
                                                 : dps_slice_of(style->title);
        size_t len = DPS_MIN(name.len, (size_t)LONGEST_NAME);
        while (len && len < name.len && (name.at[len] & 0xc0) == 0x80)
            len--;
        dps_buf_put_slice(text, dps_slice_take(name, len));
        dps_buf_puts(text, len < name.len ? "..." : "");
    }
    return dps_slice_of(dps_buf_str(text));
}

static void put_anchor(struct dps_buf *out, const struct graph *graph,
                       struct dps_diagram_place place)
{
    dps_buf_printf(out, "flows_%zu_%u", graph->view->dumps->n_flows_before, place.box);
    if (place.row != DPS_NO_ID)
        dps_buf_printf(out, "_%u", place.row);
}

/* Appends nothing for flows without counters. */
static void put_packets(struct dps_buf *out, const struct dps_flow_traffic *traffic)
{
    if (traffic->is_counted)
        dps_buf_printf(out, "%s%s", traffic->is_upper_bound ? "up to " : "",
                       dps_human_sum(traffic->packets).text);
}

/* Leaves the tag open.  Graphviz makes no link of a row, only of each cell. */
static void open_cell(struct graph *graph, struct dps_diagram_place place, const char *align)
{
    dps_buf_printf(graph->out, "<TD ALIGN=\"%s\"", align);
    if (place.row == DPS_NO_ID)
        dps_buf_printf(graph->out, " BGCOLOR=\"%s\"", styles[box_at(graph, place.box)->kind].color);
    if (graph->is_linked) {
        dps_buf_puts(graph->out, " TOOLTIP=\"Show these flows\" HREF=\"#");
        put_anchor(graph->out, graph, place);
        dps_buf_putc(graph->out, '"');
    }
}

/* A line of a box: its title or a row, then flows, packets and losses.  Arrows end at its first
 * cell and start at its last. */
static void put_line(struct graph *graph, struct dps_diagram_place place,
                     const struct dps_flow_traffic *traffic)
{
    struct dps_buf *out = graph->out;
    bool is_title = place.row == DPS_NO_ID;
    dps_buf_puts(out, "<TR>");
    open_cell(graph, place, "LEFT");
    dps_buf_printf(out, " PORT=\"to%u\">%s", place.row + 1, is_title ? "<B>" : "");
    dps_dot_put(out, name_of(graph, place));
    /* A browser's letters can be a little wider than those that Graphviz has measured. */
    dps_buf_repeat(out, BLANK, 1 + (int)graph->name.len / 15);
    dps_buf_puts(out, is_title ? "</B></TD>" : "</TD>");

    open_cell(graph, place, "RIGHT");
    dps_buf_puts(out, "><FONT COLOR=\"" FAINT_COLOR "\">");
    dps_buf_puts(out, dps_human_counted(traffic->n_flows, "flow").text);
    dps_buf_puts(out, "</FONT></TD>");

    bool has_losses = box_at(graph, place.box)->traffic.lost;
    open_cell(graph, place, "RIGHT");
    dps_buf_printf(out, " PORT=\"%s%u\">%s" BLANK, has_losses ? "packets" : "from", place.row + 1,
                   is_title ? "<B>" : "");
    put_packets(out, traffic);
    dps_buf_puts(out, is_title ? "</B></TD>" : "</TD>");

    if (has_losses) {
        open_cell(graph, place, "RIGHT");
        dps_buf_printf(out, " PORT=\"from%u\"><FONT COLOR=\"" LOSS_COLOR "\">" BLANK,
                       place.row + 1);
        if (traffic->lost)
            dps_buf_printf(out, "%s dropped" BLANK, dps_human_sum(traffic->lost).text);
        dps_buf_puts(out, "</FONT></TD>");
    }
    dps_buf_puts(out, "</TR>\n");
}

static void put_node_name(struct graph *graph, uint32_t box)
{
    enum dps_box_kind kind = box_at(graph, box)->kind;
    dps_buf_printf(graph->out, "\"%s", styles[kind].node);
    if (kind == DPS_BOX_PASS)
        dps_buf_put_u64(graph->out, box);
    dps_buf_putc(graph->out, '"');
}

/* Passes have consecutive numbers.  Graphviz draws other arrows within a column badly, or crashes
 * on them, so those are written at the foot of their box. */
static bool leads_back(const struct graph *graph, const struct dps_diagram_arrow *arrow)
{
    return box_at(graph, arrow->from.box)->kind == DPS_BOX_PASS &&
           box_at(graph, arrow->to.box)->kind == DPS_BOX_PASS &&
           arrow->to.box != arrow->from.box + 1;
}

static void put_back_edge(struct graph *graph, const struct dps_diagram_arrow *arrow)
{
    struct dps_buf *out = graph->out;
    dps_buf_puts(out, "<TR><TD ALIGN=\"LEFT\" COLSPAN=\"2\"><FONT COLOR=\"" PASS_COLOR
                      "\">of these, back to ");
    dps_dot_put(out, name_of(graph, arrow->to));
    dps_buf_puts(out, "</FONT></TD><TD ALIGN=\"RIGHT\"><FONT COLOR=\"" PASS_COLOR "\">" BLANK);
    put_packets(out, &arrow->traffic);
    dps_buf_puts(out, "</FONT></TD></TR>\n");
}

static void put_box(struct graph *graph, uint32_t id)
{
    const struct dps_diagram_box *box = box_at(graph, id);
    put_node_name(graph, id);
    dps_buf_puts(graph->out, " [label=<<TABLE BGCOLOR=\"white\" COLOR=\"gray55\" CELLBORDER=\"0\" "
                             "CELLSPACING=\"0\" CELLPADDING=\"2\">\n");
    put_line(graph, (struct dps_diagram_place){ id, DPS_NO_ID }, &box->traffic);
    for (uint32_t i = 0; i < box->n_rows; i++)
        put_line(graph, (struct dps_diagram_place){ id, box->rows[i] },
                 &graph->diagram.rows.at[box->rows[i]].traffic);
    DPS_EACH (arrow, &graph->diagram.arrows) {
        if (arrow->from.box == id && leads_back(graph, arrow))
            put_back_edge(graph, arrow);
    }
    dps_buf_puts(graph->out, "</TABLE>>]\n");
}

static const char *color_of(const struct graph *graph, const struct dps_diagram_arrow *arrow)
{
    if (arrow->traffic.is_counted && !arrow->traffic.packets)
        return "gray60";
    return styles[box_at(graph, arrow->to.box)->kind].arrow_color ?: "gray35";
}

static bool is_in_middle(const struct graph *graph, uint32_t box)
{
    enum dps_box_kind kind = box_at(graph, box)->kind;
    return kind == DPS_BOX_PASS || (kind == DPS_BOX_INPUT && graph->input_is_on_top);
}

static void put_arrow(struct graph *graph, const struct dps_diagram_arrow *arrow,
                      unsigned __int128 most)
{
    struct dps_buf *out = graph->out;
    const struct dps_flow_traffic *traffic = &arrow->traffic;
    /* Between columns, the arrow of a whole box is at its title, so as not to seem a row's. */
    bool is_upright = is_in_middle(graph, arrow->from.box) && is_in_middle(graph, arrow->to.box);
    put_node_name(graph, arrow->from.box);
    if (!is_upright)
        dps_buf_printf(out, ":from%u:e", arrow->from.row + 1);
    dps_buf_puts(out, " -> ");
    put_node_name(graph, arrow->to.box);
    if (!is_upright)
        dps_buf_printf(out, ":to%u:w", arrow->to.row + 1);

    const char *color = color_of(graph, arrow);
    int width = 1 + (int)((WIDEST_PEN - 1) * traffic->packets / most);
    dps_buf_printf(out, " [color=\"%s\" fontcolor=\"%s\" penwidth=%d", color, color, width);
    /* Graphviz makes the head grow with the line. */
    dps_buf_puts(out, width > WIDEST_PEN / 2 ? " arrowsize=0.4" : "");
    dps_buf_puts(out, traffic->is_counted && !traffic->packets ? " style=dashed" : "");
    dps_buf_puts(out, " label=\"");
    size_t start = out->len;
    put_packets(out, traffic);
    /* Graphviz 2.43 centres the label of an upright arrow almost on it. */
    if (is_upright)
        dps_buf_repeat(out, BLANK, 2 * (int)(out->len - start));
    dps_buf_puts(out, "\"]\n");
}

static bool has_arrow(const struct graph *graph, uint32_t from, uint32_t to)
{
    DPS_EACH (arrow, &graph->diagram.arrows) {
        if (arrow->from.box == from && arrow->to.box == to)
            return true;
    }
    return false;
}

/* Puts the boxes of these kinds into one column.  Only an edge keeps two of them in order. */
static void put_column(struct graph *graph, enum dps_box_kind first, enum dps_box_kind last)
{
    uint32_t above = DPS_NO_ID;
    dps_buf_puts(graph->out, "{ rank=same\n");
    for (enum dps_box_kind kind = first; kind <= last; kind++) {
        for (uint32_t i = 0; i < graph->diagram.boxes.n; i++) {
            if (box_at(graph, i)->kind != kind)
                continue;
            put_box(graph, i);
            if (kind == DPS_BOX_PASS && above != DPS_NO_ID && !has_arrow(graph, above, i)) {
                put_node_name(graph, above);
                dps_buf_puts(graph->out, " -> ");
                put_node_name(graph, i);
                dps_buf_puts(graph->out, " [style=invis]\n");
            }
            above = i;
        }
    }
    dps_buf_puts(graph->out, "}\n");
}

static void put_graph(struct graph *graph)
{
    unsigned __int128 most = 1;
    size_t n_inputs = 0;
    bool is_counted = false;
    DPS_EACH (arrow, &graph->diagram.arrows) {
        most = DPS_MAX(most, arrow->traffic.packets);
        n_inputs += box_at(graph, arrow->from.box)->kind == DPS_BOX_INPUT;
        is_counted |= arrow->traffic.is_counted;
    }
    graph->input_is_on_top = n_inputs <= 1;

    dps_buf_printf(graph->out,
                   "digraph \"DP flows\" {\n"
                   "graph [rankdir=LR ranksep=0.5 nodesep=0.2 pad=0.15 fontname=Helvetica "
                   "fontsize=10 fontcolor=\"" FAINT_COLOR "\" label=\"%s\"]\n"
                   "node [shape=plain fontname=Helvetica fontsize=10]\n"
                   "edge [fontname=Helvetica fontsize=10 arrowsize=0.7]\n",
                   is_counted ? "\\nFigures without a unit are packets." : "");
    if (graph->view->dumps->label) {
        dps_buf_puts(graph->out, "graph [labelloc=t fontsize=14 fontcolor=black label=\"");
        dps_dot_put(graph->out, dps_slice_of(graph->view->dumps->label));
        dps_buf_puts(graph->out, is_counted ? " (figures are packets)\"]\n" : "\"]\n");
    }
    if (!graph->diagram.boxes.n)
        dps_buf_printf(graph->out, "empty %s\n", dps_dot_no_flows(graph->view));
    if (!graph->input_is_on_top)
        put_column(graph, DPS_BOX_INPUT, DPS_BOX_INPUT);
    put_column(graph, graph->input_is_on_top ? DPS_BOX_INPUT : DPS_BOX_PASS, DPS_BOX_PASS);
    put_column(graph, DPS_BOX_PASS + 1, DPS_N_BOX_KINDS - 1);
    DPS_EACH (arrow, &graph->diagram.arrows) {
        if (!leads_back(graph, arrow))
            put_arrow(graph, arrow, most);
    }
    dps_buf_puts(graph->out, "}\n");
}

/* Starts the element that a link of the graph leads to, and leaves its tag open. */
static void open_target(struct dps_buf *out, struct graph *graph, struct dps_diagram_place place)
{
    dps_buf_puts(out, "<span id=\"");
    put_anchor(out, graph, place);
    dps_buf_puts(out, "\" data-name=\"");
    dps_markup_put(out, name_of(graph, place));
    dps_buf_putc(out, '"');
}

/* Each row's element lists its flows for the script, and lies within that of its box. */
static void put_targets(struct dps_buf *out, struct graph *graph, uint32_t id)
{
    const struct dps_diagram_box *box = box_at(graph, id);
    open_target(out, graph, (struct dps_diagram_place){ id, DPS_NO_ID });
    dps_buf_putc(out, '>');
    for (uint32_t i = 0; i < box->n_rows; i++) {
        open_target(out, graph, (struct dps_diagram_place){ id, box->rows[i] });
        dps_buf_puts(out, " data-flows=\"");
        const struct dps_flow *last = NULL;
        DPS_EACH (entry, &graph->diagram.entries) {
            if (entry->row != box->rows[i] || entry->share.flow == last)
                continue;
            dps_buf_puts(out, last ? " " : "");
            last = entry->share.flow;
            dps_buf_put_u64(out, dps_flow_serial(graph->view, graph->view->dumps, last));
        }
        dps_buf_puts(out, "\"></span>");
    }
    dps_buf_puts(out, "</span>\n");
}

int dps_put_path_graph(const struct dps_flow_view *view, struct dps_buf *out,
                       struct dps_buf *targets, struct dps_error *err)
{
    struct graph graph = { .view = view, .out = out, .is_linked = targets };
    const struct dps_drop_context context = dps_drop_context_of(view, view->dumps);
    int rc = dps_passes_make(&graph.diagram, &context, err);
    if (!rc)
        put_graph(&graph);
    for (uint32_t i = 0; !rc && targets && i < graph.diagram.boxes.n; i++)
        put_targets(targets, &graph, i);
    if (!rc && (graph.name.failed || out->failed))
        rc = dps_no_memory(err);
    dps_diagram_free(&graph.diagram);
    dps_buf_free(&graph.name);
    return rc;
}
