/* Remarks on what was not recorded: "no findings" must not pass for more than was looked at. */
#include "analysis/host.h"
#include "analysis/losses/state.h"

static void judge(struct dps_analyzer *analyzer, void *state)
{
    const struct dps_host *host = dps_analysis_state(analyzer, &dps_host_analysis);
    const struct dps_losses *losses = dps_analysis_state(analyzer, &dps_losses_analysis);
    struct dps_findings *out = analyzer->findings;
    if (host->whole.busy.n == 0 && !analyzer->is_diagnosis) {
        dps_buf_puts(&out->evidence, "The cores were not judged: that takes half a second of the "
                                     "cpu source.");
        if (dps_analysis_run_ns(analyzer) >= 2 * DPS_SECOND)
            dps_buf_puts(&out->evidence, " Add '-s +cpu'.");
        dps_findings_remark(out);
    }
    const char *left_out = dps_analysis_left_out(analyzer);
    if (left_out) {
        dps_buf_printf(&out->evidence,
                       "The %s source has too many rows to be judged live: "
                       "record it, and use 'dpscope report'.",
                       left_out);
        dps_findings_remark(out);
    }
    if (!losses->has_drop_source && analyzer->cost->traffic.packets > 0) {
        dps_buf_puts(&out->evidence, "Drops within the kernel were not recorded: add '-s +drop'.");
        dps_findings_remark(out);
    }
}

const struct dps_analysis_class dps_blind_spots_analysis = { .judge = judge };
