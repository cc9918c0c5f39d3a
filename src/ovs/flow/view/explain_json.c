/* Explained datapath flows as JSON. */
#include "ovs/flow/drop/words.h"
#include "ovs/flow/view/explain.h"
#include "render/json.h"

struct explanation_json_writer {
    struct dps_output *out;
    struct dps_buf text;
    size_t counts[DPS_DIFFERS + 1];
};

static const char *const agreement_names[] = {
    [DPS_AGREES] = "agrees",
    [DPS_CANNOT_TELL] = "unknown",
    [DPS_DIFFERS] = "differs",
};

static void put_slice_or_null(struct dps_buf *out, const char *key, struct dps_slice text)
{
    if (text.len)
        dps_json_slice(out, key, text);
    else
        dps_json_null(out, key);
}

static void put_text(struct explanation_json_writer *writer, const char *key)
{
    put_slice_or_null(&writer->out->buf, key, dps_buf_slice(&writer->text));
    writer->text.len = 0;
}

static void put_identity(struct dps_buf *out, const struct dps_flow *flow)
{
    put_slice_or_null(out, "ufid", dps_flow_ufid(flow));
    dps_json_u64(out, "line", flow->line);
}

static void put_lookup(struct dps_buf *out, const char *key, const struct dps_explained_flow *flow,
                       const struct dps_step *step)
{
    const struct dps_ovn *ovn = flow->verdict.ovn;
    const struct dps_flow *rule = step->lookup.flow;
    struct dps_table_digits digits;
    dps_json_open(out, key, '{');
    dps_json_string(out, "bridge", step->bridge->name);
    dps_json_slice(out, "table", dps_step_table_name(step, &digits));
    dps_json_sum(out, "priority", rule ? rule->priority : 0, rule);
    if (rule)
        dps_json_hex(out, "cookie", rule->cookie);
    else
        dps_json_null(out, "cookie");
    dps_json_sum(out, "line", rule ? rule->line : 0, rule);
    if (ovn) {
        dps_json_string(out, "switch", dps_ovn_name(ovn, step->lookup.datapath, 0));
        dps_json_string(out, "stage", rule ? dps_ovn_stage(ovn, rule->cookie) : NULL);
    }
    dps_json_close(out, '}');
}

static void put_cause(struct dps_buf *out, const struct dps_explained_flow *flow)
{
    const struct dps_path_verdict *verdict = &flow->verdict;
    if (!verdict->cause || verdict->doubt || dps_only_recirculates(flow)) {
        dps_json_null(out, "cause");
        return;
    }
    dps_json_open(out, "cause", '{');
    dps_json_string(out, "kind", dps_drop_kind_key(verdict->drop.kind));
    dps_json_bool(out, "rejected", verdict->drop.fate == DPS_REJECTED);
    put_lookup(out, "step", flow, verdict->cause);
    dps_json_close(out, '}');
}

static void put_way(struct explanation_json_writer *writer, const struct dps_explained_flow *flow)
{
    const struct dps_trace_path *path = &flow->explanation->path;
    struct dps_buf *out = &writer->out->buf;
    dps_json_string(out, "verdict",
                    !flow->is_traced              ? dps_verdict_name(DPS_VERDICT_UNKNOWN)
                    : dps_only_recirculates(flow) ? "recirculated"
                                                  : dps_verdict_name(flow->verdict.verdict));
    put_cause(out, flow);
    dps_json_open(out, "outputs", '[');
    DPS_EACH (step, &path->steps) {
        if (!dps_step_delivers(step))
            continue;
        dps_json_open(out, NULL, '{');
        dps_json_string(out, "bridge", step->bridge->name);
        dps_put_port_name(&writer->text, step->bridge, step->output.port);
        put_text(writer, "port");
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
    dps_json_open(out, "steps", '[');
    for (size_t i = flow->explanation->first_step; i < path->steps.n; i++) {
        if (path->steps.at[i].kind == DPS_STEP_LOOKUP)
            put_lookup(out, NULL, flow, &path->steps.at[i]);
    }
    dps_json_close(out, ']');
    dps_json_open(out, "objects", '[');
    DPS_EACH (object, &flow->objects) {
        const char *name = dps_ovn_text(*object, "name");
        dps_json_open(out, NULL, '{');
        dps_json_string(out, "table", (*object)->kind->table);
        dps_json_string(out, "uuid", (*object)->uuid);
        dps_json_string(out, "name", *name ? name : NULL);
        dps_put_rule(&writer->text, flow->verdict.ovn, *object);
        put_text(writer, "text");
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
}

static void put_offload(struct dps_buf *out, const struct dps_offload *offload)
{
    static const char *const states[] = {
        [DPS_OFFLOADED] = "offloaded",
        [DPS_OFFLOAD_PARTIAL] = "partial",
        [DPS_OFFLOAD_IN_TC] = "tc_software",
        [DPS_NOT_OFFLOADED] = "not_offloaded",
    };
    if (offload->state == DPS_OFFLOAD_UNUSED) {
        dps_json_null(out, "offload");
        return;
    }
    dps_json_open(out, "offload", '{');
    dps_json_string(out, "state", states[offload->state]);
    put_slice_or_null(out, "inferred_obstacle", offload->culprit);
    dps_json_string(out, "inferred_reason", offload->why);
    dps_json_close(out, '}');
}

static int write_flow(void *arg, const struct dps_explained_flow *flow, struct dps_error *err)
{
    struct explanation_json_writer *writer = arg;
    const struct dps_explanation *explanation = flow->explanation;
    const struct dps_flow *own = flow->chosen->flow;
    struct dps_buf *out = &writer->out->buf;
    writer->counts[explanation->agreement]++;
    dps_json_next_line(out);
    int rc = dps_output_drain(writer->out, err);
    dps_json_open(out, NULL, '{');
    put_identity(out, own);
    dps_json_sum(out, "packets", own->packets, own->has_packets);
    dps_json_sum(out, "bytes", own->bytes, own->has_bytes);
    dps_put_entry_port(&writer->text, flow);
    put_text(writer, "in_port");
    dps_json_slice(out, "match", dps_flow_match(own));
    dps_json_slice(out, "actions", dps_flow_actions(own));
    dps_json_bool(out, "drops", flow->chosen->drop);
    dps_put_explained_answer(&writer->text, flow);
    put_text(writer, "answer");
    dps_json_string(out, "agreement", agreement_names[explanation->agreement]);
    put_slice_or_null(out, "reason", dps_buf_slice(&explanation->reason));
    dps_json_open(out, "after", '[');
    for (size_t i = 0; i + 1 < explanation->n_links; i++) {
        dps_json_open(out, NULL, '{');
        put_identity(out, explanation->links[i].flow);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
    put_way(writer, flow);
    put_offload(out, &flow->offload);
    dps_json_close(out, '}');
    return rc;
}

int dps_write_explanations_json(const struct dps_explain_view *view, struct dps_output *out,
                                struct dps_error *err)
{
    struct explanation_json_writer writer = { out };
    dps_json_open(&out->buf, NULL, '{');
    dps_json_u64(&out->buf, "datapath_flows", view->selection->n_all);
    dps_json_open(&out->buf, "flows", '[');
    int rc = dps_explain_each(view, write_flow, &writer, err);
    dps_json_close(&out->buf, ']');
    for (size_t i = 0; i < DPS_COUNT(agreement_names); i++)
        dps_json_u64(&out->buf, agreement_names[i], writer.counts[i]);
    dps_buf_puts(&out->buf, "}\n");
    dps_scratch_free(&writer.text, &out->buf);
    return rc;
}
