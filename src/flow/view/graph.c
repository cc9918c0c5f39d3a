#include "flow/view/graph.h"

#include "flow/view/graphviz.h"
#include "flow/view/page.h"

static int put_graph(const struct dps_flow_view *view, struct dps_buf *out, struct dps_buf *targets,
                     struct dps_error *err)
{
    if (view->kind == DPS_DATAPATH && view->n_dumps > 1)
        return dps_reject(err, -EINVAL, "graph draws one datapath; choose it with --bridge");
    return view->kind == DPS_OPENFLOW ? dps_put_table_graph(view, out, targets, err)
                                      : dps_put_path_graph(view, out, targets, err);
}

int dps_draw_graph(const struct dps_flow_view *view, bool for_page, struct dps_buf *out,
                   struct dps_error *err)
{
    struct dps_buf graph = { 0 }, targets = { 0 };
    struct dps_loaded drawn = { 0 };
    struct dps_slice svg = { 0 };
    int rc = put_graph(view, &graph, for_page ? &targets : NULL, err);
    rc = rc ?: dps_dot_draw(dps_buf_slice(&graph), &drawn, &svg, err);
    if (!rc) {
        dps_buf_put_slice(out, svg);
        dps_buf_append(out, &targets);
    }
    dps_loaded_free(&drawn);
    dps_buf_free(&graph);
    dps_buf_free(&targets);
    return !rc && out->failed ? dps_no_memory(err) : rc;
}

int dps_write_flow_graph(const struct dps_flow_view *view, struct dps_output *out,
                         struct dps_error *err)
{
    return view->as_svg ? dps_draw_graph(view, false, &out->buf, err)
                        : put_graph(view, &out->buf, NULL, err);
}

int dps_write_flow_graph_page(const struct dps_flow_view *view, struct dps_output *out,
                              struct dps_error *err)
{
    struct dps_buf drawing = { 0 };
    int rc = dps_draw_graph(view, true, &drawing, err);
    rc = rc ?: dps_page_write(view, dps_buf_slice(&drawing), out, err);
    dps_buf_free(&drawing);
    return rc;
}
