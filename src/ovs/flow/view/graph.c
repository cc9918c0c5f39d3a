#include "ovs/flow/view/graph.h"

#include "ovs/flow/view/graphviz.h"

/* Each drawing takes a run of Graphviz. */
#define MOST_STACKED 16

#define GAP_PT 20

static int put_graph(const struct dps_flow_view *view, struct dps_buf *out, struct dps_buf *targets,
                     struct dps_error *err)
{
    return view->kind == DPS_OPENFLOW ? dps_put_table_graph(view, out, targets, err)
                                      : dps_put_path_graph(view, out, targets, err);
}

int dps_draw_graph(const struct dps_flow_view *view, bool for_page, struct dps_buf *out,
                   struct dps_error *err)
{
    struct dps_buf graph = { 0 }, targets = { 0 };
    int rc = put_graph(view, &graph, for_page ? &targets : NULL, err);
    rc = rc ?: dps_dot_draw(dps_buf_slice(&graph), out, err);
    dps_buf_append(out, &targets);
    dps_buf_free(&graph);
    dps_buf_free(&targets);
    return !rc && out->failed ? dps_no_memory(err) : rc;
}

/* Graphviz starts its drawing with <svg width="62pt" height="44pt". */
static unsigned long read_points(const char *svg, const char *attribute)
{
    const char *found = strstr(svg, attribute);
    return found ? strtoul(found + strlen(attribute), NULL, 10) : 0;
}

static int stack_drawings(const struct dps_flow_view *view, struct dps_buf *out,
                          struct dps_error *err)
{
    if (view->n_dumps > MOST_STACKED)
        return dps_reject(err, -E2BIG,
                          "a drawing has room for %d datapaths, not %zu (choose one with --bridge)",
                          MOST_STACKED, view->n_dumps);
    struct dps_buf drawings = { 0 };
    unsigned long width = 0, height = 0;
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++) {
        const struct dps_flow_view alone = dps_view_of_dump(view, &view->dumps[i]);
        dps_buf_printf(&drawings, "<svg y=\"%lupt\">\n", height);
        size_t start = drawings.len;
        rc = dps_draw_graph(&alone, false, &drawings, err);
        dps_buf_puts(&drawings, "</svg>\n");
        const char *svg = drawings.failed ? "" : dps_buf_str(&drawings) + start;
        width = DPS_MAX(width, read_points(svg, " width=\""));
        height += read_points(svg, " height=\"") + GAP_PT;
    }
    if (!rc) {
        dps_buf_printf(
            out, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%lupt\" height=\"%lupt\">\n",
            width, height);
        dps_buf_append(out, &drawings);
        dps_buf_puts(out, "</svg>\n");
    }
    dps_buf_free(&drawings);
    return rc;
}

int dps_write_flow_graph(const struct dps_flow_view *view, struct dps_output *out,
                         struct dps_error *err)
{
    if (!dps_has_several_graphs(view))
        return view->as_svg ? dps_draw_graph(view, false, &out->buf, err)
                            : put_graph(view, &out->buf, NULL, err);
    if (view->as_svg)
        return stack_drawings(view, &out->buf, err);
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++) {
        const struct dps_flow_view alone = dps_view_of_dump(view, &view->dumps[i]);
        rc = put_graph(&alone, &out->buf, NULL, err);
    }
    return rc;
}
