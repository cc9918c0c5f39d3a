#include "view/diagnosis/diagnosis.h"

#include "render/json.h"
#include "render/wrap.h"
#include "view/paths/print.h"

void dps_diagnosis_add(struct dps_diagnosis *diagnosis, const struct dps_frame *frame)
{
    diagnosis->analyzer.cost = &diagnosis->cost;
    diagnosis->analyzer.is_diagnosis = true;
    dps_coverage_add(&diagnosis->coverage, frame);
    dps_cost_add(&diagnosis->cost, frame);
    dps_analyzer_add(&diagnosis->analyzer, frame);
}

int dps_diagnosis_finish(struct dps_diagnosis *diagnosis, struct dps_error *err)
{
    if (diagnosis->coverage.failed)
        return dps_no_memory(err);
    return dps_analyzer_finish(&diagnosis->analyzer, &diagnosis->findings, &diagnosis->results,
                               err);
}

void dps_diagnosis_put_text(struct dps_buf *out, const struct dps_diagnosis *diagnosis, int width)
{
    const struct dps_findings *findings = &diagnosis->findings;
    DPS_EACH (finding, &findings->list) {
        dps_finding_put_text(out, finding, (size_t)(finding - findings->list.at) + 1,
                             diagnosis->cost.span.start_ns, width);
        dps_buf_putc(out, '\n');
    }
    if (!findings->list.n)
        dps_buf_puts(out, "No findings: nothing that was looked at shows a loss or a limit.\n");
    DPS_EACH (remark, &findings->remarks)
        dps_wrap_paragraph(out, "", *remark, width, 2);
    const struct dps_paths *paths = dps_paths_of(&diagnosis->analyzer);
    if (paths) {
        if (!findings->list.n || findings->remarks.n)
            dps_buf_putc(out, '\n');
        dps_paths_put_text(out, paths, width);
        dps_buf_putc(out, '\n');
    }
    dps_coverage_put_text(out, &diagnosis->coverage, &diagnosis->analyzer, width);
}

void dps_diagnosis_put_json(struct dps_buf *out, const struct dps_diagnosis *diagnosis,
                            const struct dps_origin *origin)
{
    const struct dps_span *span = &diagnosis->cost.span;
    dps_json_open(out, NULL, '{');
    dps_json_string(out, "host", origin->host);
    dps_json_string(out, "kernel", origin->kernel);
    dps_json_i64(out, "start_ns", span->start_unix_ns);
    dps_json_i64(out, "duration_ns", span->end_ns - span->start_ns);
    dps_findings_put_json(out, &diagnosis->findings);
    const struct dps_paths *paths = dps_paths_of(&diagnosis->analyzer);
    if (paths) {
        dps_paths_put_json(out, paths);
        dps_json_open(out, "follow", '{');
        dps_paths_put_coverage_json(out, paths);
        dps_json_close(out, '}');
    }
    dps_coverage_put_json(out, &diagnosis->coverage, &diagnosis->analyzer);
    dps_buf_puts(out, "}\n");
}

void dps_diagnosis_free(struct dps_diagnosis *diagnosis)
{
    dps_analyzer_free(&diagnosis->analyzer);
    dps_findings_free(&diagnosis->findings);
    dps_result_tables_free(&diagnosis->results);
    dps_cost_free(&diagnosis->cost);
    dps_coverage_free(&diagnosis->coverage);
    *diagnosis = (struct dps_diagnosis){ 0 };
}
