/* The flows as they are, in the order of their input. */
#include "ovs/flow/view/outline.h"
#include "ovs/flow/view/threads.h"

static int write_dump(struct dps_outline *outline, struct dps_output *out, struct dps_error *err)
{
    dps_threads threads = { 0 };
    int rc = dps_threads_add(&threads, outline->dump, &outline->dump->selected, err);
    for (size_t k = 0; !rc && k < threads.n; k++) {
        dps_outline_put_heading(outline, threads.at[k].name, out);
        for (size_t i = 0; !rc && i < threads.at[k].flows.n; i++) {
            dps_outline_add_flows(outline, 0, &threads.at[k].flows.at[i], 1);
            rc = dps_outline_drain(outline, out, err);
        }
        rc = rc ?: dps_outline_write(outline, out, err);
    }
    dps_threads_free(&threads);
    return rc;
}

int dps_write_flow_console(const struct dps_flow_view *view, struct dps_output *out,
                           struct dps_error *err)
{
    return dps_outline_each(view, write_dump, out, err);
}
