/* The view "explain": takes datapath flows back to the OpenFlow rules that made them. */
#include "ovs/flow/view/explain.h"

#include "cli/flows/run.h"

static int check_datapaths(const dps_dumps *datapaths, struct dps_error *err)
{
    DPS_EACH (dump, datapaths) {
        if (dump->flows.n)
            return 0;
    }
    dps_reject(err, -ENOENT, "the input has no datapath flows");
    dps_error_remedy(err, "add the output of ovs-appctl dpctl/dump-flows -m");
    return -ENOENT;
}

int cli_flows_explain(struct cli_flows_run *run, struct dps_output *out, struct dps_error *err)
{
    const struct cli_flows_args *args = &run->args;
    struct dps_flow_session *session = &run->session;
    const struct dps_slice handles = dps_buf_slice(&args->trace.packet);
    struct dps_switch model = { 0 };
    struct dps_flow_selection selection = { 0 };
    struct dps_explain_view view = { &selection, &model, .shows_all = args->view.shows_all,
                                     .width = cli_terminal_width(out->fd) };
    out->color = cli_use_color(args->color, out->fd);
    session->keeps_datapaths = true;
    int rc =
        cli_flows_read_inputs(run, args->bridge, err) ?: check_datapaths(&session->datapaths, err);
    if (!rc && cli_flows_wants_ovn(run) && !(rc = cli_flows_load_ovn(run, err)))
        view.ovn = &run->ovn;
    rc = rc ?: dps_switch_make(&model, session->dumps.at, session->dumps.n, err);
    if (!rc) {
        rc = dps_select_flows(&selection, &session->datapaths, view.ovn, handles, view.shows_all,
                              err);
        run->is_misused = rc == -EINVAL;
    }
    dps_explain_writer *write = args->json    ? dps_write_explanations_json
                                : handles.len ? dps_write_explanations
                                              : dps_write_explanation_list;
    rc = rc ?: write(&view, out, err);
    dps_flow_selection_free(&selection);
    dps_switch_free(&model);
    return rc;
}
