/* Remarks on what was not recorded: "no findings" must not pass for more than was looked at. */
#include "analysis/host.h"
#include "analysis/losses/state.h"

static void judge(struct dps_analysis_context *context, void *state)
{
    const struct dps_host *host = dps_analysis_state(context, &dps_host_analysis);
    const struct dps_losses *losses = dps_analysis_state(context, &dps_losses_analysis);
    struct dps_findings *out = context->findings;
    if (host->whole.busy.n == 0) {
        dps_buf_puts(&out->evidence, "The cores were not judged: that takes half a second of the "
                                     "cpu source.");
        dps_findings_remark(out);
    }
    if (!losses->has_drop_source && context->cost->traffic.packets > 0) {
        dps_buf_puts(&out->evidence, "Drops within the kernel were not recorded: add '-s +drop'.");
        dps_findings_remark(out);
    }
}

const struct dps_analysis_class dps_blind_spots_analysis = { .name = "blind spots",
                                                             .judge = judge };
