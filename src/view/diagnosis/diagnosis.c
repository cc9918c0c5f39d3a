#include "view/diagnosis/diagnosis.h"

#include "render/json.h"
#include "render/wrap.h"

void dps_diagnosis_add(struct dps_diagnosis *diagnosis, const struct dps_frame *frame)
{
    diagnosis->analyzer.cost = &diagnosis->cost;
    dps_cost_add(&diagnosis->cost, frame);
    dps_analyzer_add(&diagnosis->analyzer, frame);
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        const char *message = dps_event_warning(&event);
        if (message)
            dps_names_add(&diagnosis->warnings, message);
    }
}

int dps_diagnosis_finish(struct dps_diagnosis *diagnosis, struct dps_error *err)
{
    return dps_analyzer_finish(&diagnosis->analyzer, &diagnosis->findings, &diagnosis->results,
                               err);
}

void dps_diagnosis_put_text(struct dps_buf *out, const struct dps_diagnosis *diagnosis, int width)
{
    dps_findings_put_text(out, &diagnosis->findings, diagnosis->cost.span.start_ns, width);
    DPS_EACH (warning, &diagnosis->warnings)
        dps_wrap_paragraph(out, "Warning: ", *warning, width, 2);
}

void dps_diagnosis_put_json(struct dps_buf *out, const struct dps_diagnosis *diagnosis,
                            const struct dps_origin *origin)
{
    dps_json_open(out, NULL, '{');
    dps_findings_put_json(out, &diagnosis->findings);
    dps_json_names(out, "warnings", &diagnosis->warnings);
    dps_buf_puts(out, "}\n");
}

void dps_diagnosis_free(struct dps_diagnosis *diagnosis)
{
    dps_analyzer_free(&diagnosis->analyzer);
    dps_findings_free(&diagnosis->findings);
    dps_result_tables_free(&diagnosis->results);
    dps_cost_free(&diagnosis->cost);
    dps_names_free(&diagnosis->warnings);
    *diagnosis = (struct dps_diagnosis){ 0 };
}
