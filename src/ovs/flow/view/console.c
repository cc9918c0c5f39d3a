/* The flows as they are, in the order of their input. */
#include "ovs/flow/view/outline.h"
#include "ovs/flow/view/threads.h"

static int write_flows(struct dps_outline *outline, const dps_flow_list *flows,
                       struct dps_output *out, struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < flows->n; i++) {
        dps_outline_add_flows(outline, 0, flows->at + i, 1);
        rc = dps_outline_drain(outline, out, err);
    }
    return rc ?: dps_outline_write(outline, out, err);
}

static int write_dump(struct dps_outline *outline, struct dps_output *out, struct dps_error *err)
{
    struct dps_threads threads;
    int rc = dps_threads_divide(&threads, outline->dump, &outline->dump->selected, err);
    for (size_t i = 0; !rc && i < threads.list.n; i++) {
        dps_outline_put_heading(outline, threads.list.at[i].name, out);
        rc = write_flows(outline, &threads.list.at[i].flows, out, err);
    }
    dps_threads_free(&threads);
    return rc;
}

int dps_write_flow_console(const struct dps_flow_view *view, struct dps_output *out,
                           struct dps_error *err)
{
    return dps_outline_each(view, write_dump, out, err);
}
