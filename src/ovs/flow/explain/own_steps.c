/* Cuts the steps of one datapath flow out of a trace, as a path that can be judged by itself. */
#include "ovs/flow/explain/datapath_port.h"
#include "ovs/flow/explain/explain.h"

/* The rules do not tell where NORMAL sends a packet, but the flow does. */
static bool add_switched(struct dps_explainer *explainer, struct dps_step normal)
{
    struct dps_trace_path *own = &explainer->explanation.path;
    struct dps_step remark = normal;
    remark.kind = DPS_STEP_REMARK;
    remark.text = "NORMAL switches it";
    bool ok = dps_array_push(&own->steps, remark);
    DPS_EACH (effect, &explainer->comparison.switched) {
        struct dps_bridge *bridge;
        const struct dps_bridge_port *port =
            dps_find_datapath_port(explainer->model, (*effect)->text, &bridge);
        if ((*effect)->kind != DPS_EFFECT_OUTPUT || !port)
            continue;
        struct dps_step output = { DPS_STEP_OUTPUT, normal.pass, normal.parent, .bridge = bridge };
        output.output.port = port->number;
        ok = ok && dps_array_push(&own->steps, output);
    }
    return ok;
}

/* The flow's match has the mask of the state, so the step names only the flags that are set. */
static const char *word_state(struct dps_explainer *explainer, const struct dps_step *resume)
{
    struct dps_slice rest = dps_slice_of(resume->text), words = dps_slice_cut(&rest, '/');
    return resume->resume.state ? dps_slices_join(&explainer->arena, &words, 1).at
                                : "returns from conntrack";
}

bool dps_keep_own_steps(struct dps_explainer *explainer, const struct dps_trace_path *path)
{
    const struct dps_pass_comparison *comparison = &explainer->comparison;
    struct dps_explanation *explanation = &explainer->explanation;
    struct dps_trace_path *own = &explanation->path;
    const struct dps_step *steps = path->steps.at;
    const uint32_t first = comparison->first, end = comparison->end;

    /* At first 1 marks a step to keep.  Each mark then gives way to the step's new index. */
    uint32_t *places = calloc(end + 1, sizeof *places);
    if (!places)
        return false;
    for (uint32_t i = end; i--;) {
        places[i] |= i >= first;
        if (places[i] && steps[i].parent != DPS_NO_ID)
            places[steps[i].parent] = 1;
        if (places[i] && steps[i].kind == DPS_STEP_RESUME)
            places[steps[i].resume.ct] = 1;
    }
    bool ok = true;
    own->steps.n = 0;
    for (uint32_t i = 0; ok && i < end; i++) {
        if (!places[i])
            continue;
        struct dps_step step = steps[i];
        places[i] = (uint32_t)own->steps.n;
        explanation->first_step = i == first ? own->steps.n : explanation->first_step;
        step.is_last &= i >= first && i != comparison->cut && comparison->normal == DPS_NO_ID;
        step.parent = step.parent == DPS_NO_ID ? DPS_NO_ID : places[step.parent];
        if (step.kind == DPS_STEP_RESUME) {
            step.resume.ct = places[step.resume.ct];
            step.text = word_state(explainer, &step);
        }
        ok =
            (step.text || step.kind != DPS_STEP_RESUME) &&
            (i == comparison->normal && comparison->switched.n ? add_switched(explainer, step)
                                                               : dps_array_push(&own->steps, step));
    }
    explanation->cut = ok && comparison->cut < end ? &own->steps.at[places[comparison->cut]] : NULL;
    free(places);
    return ok;
}
