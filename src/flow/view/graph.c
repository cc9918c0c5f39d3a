#include "flow/view/graph.h"

#include "flow/view/graphviz.h"
#include "flow/view/page.h"

static int put_graph(const struct dps_flow_view *view, bool for_page, struct dps_buf *out,
                     struct dps_error *err)
{
    if (view->kind == DPS_DATAPATH && view->n_dumps > 1)
        return dps_reject(err, -EINVAL, "graph draws one datapath; choose it with --bridge");
    return view->kind == DPS_OPENFLOW ? dps_put_table_graph(view, for_page, SIZE_MAX, out, err)
                                      : dps_put_path_graph(view, out, err);
}

static int write_drawing(const struct dps_flow_view *view, bool for_page, struct dps_output *out,
                         struct dps_error *err)
{
    struct dps_buf graph = { 0 };
    struct dps_loaded drawn = { 0 };
    struct dps_slice svg = { 0 };
    int rc = put_graph(view, for_page, &graph, err);
    rc = rc ?: dps_dot_draw(dps_buf_slice(&graph), &drawn, &svg, err);
    if (!rc && for_page)
        rc = dps_page_write(view, svg, out, err);
    else if (!rc)
        dps_buf_put_slice(&out->buf, svg);
    dps_loaded_free(&drawn);
    dps_buf_free(&graph);
    return rc;
}

int dps_write_flow_graph(const struct dps_flow_view *view, struct dps_output *out,
                         struct dps_error *err)
{
    return view->as_svg ? write_drawing(view, false, out, err)
                        : put_graph(view, false, &out->buf, err);
}

int dps_write_flow_graph_page(const struct dps_flow_view *view, struct dps_output *out,
                              struct dps_error *err)
{
    return write_drawing(view, true, out, err);
}
