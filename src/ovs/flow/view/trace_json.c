/* A traced packet as JSON. */
#include "ovs/flow/drop/words.h"
#include "ovs/flow/view/trace.h"
#include "render/json.h"

struct trace_json_writer {
    const struct dps_trace_view *view;
    struct dps_buf *out;
    struct dps_buf text;
    struct dps_intern seen; /* The positions of the steps so far, if paths may share some. */

    /* The start of a step's object, which is the same for all steps in one bridge. */
    const struct dps_bridge *bridge;
    struct dps_buf step_start;
};

static void put_text(struct trace_json_writer *writer, const char *key)
{
    dps_json_string(writer->out, key, dps_scratch_take(&writer->text));
}

static bool is_new(struct trace_json_writer *writer, const struct dps_step *step)
{
    size_t n_seen = writer->seen.keys.n;
    if (writer->view->trace->paths.n == 1)
        return true;
    uint32_t id = dps_intern(&writer->seen, DPS_BYTES_OF(step->position));
    writer->out->failed |= id == DPS_NO_ID;
    return id >= n_seen;
}

/* A packet has hundreds of steps, so this writes their numbers without the general writer. */
static void put_lookup(struct trace_json_writer *writer, const char *key,
                       const struct dps_step *step)
{
    struct dps_buf *out = writer->out;
    const struct dps_flow *flow = step->lookup.flow;
    if (writer->bridge != step->bridge) {
        writer->bridge = step->bridge;
        writer->step_start.len = 0;
        dps_json_open(&writer->step_start, NULL, '{');
        dps_json_string(&writer->step_start, "bridge", step->bridge->name);
    }
    dps_json_key(out, key);
    dps_buf_append(out, &writer->step_start);
    if (step->lookup.table < DPS_FIRST_NAMED_TABLE) {
        dps_buf_puts(out, ",\"table\":\"");
        dps_buf_put_u64(out, step->lookup.table);
        dps_buf_putc(out, '"');
    } else {
        struct dps_table_digits digits;
        dps_json_slice(out, "table", dps_step_table_name(step, &digits));
    }
    if (!flow) {
        dps_buf_puts(out, ",\"priority\":null,\"cookie\":null,\"line\":null}");
        return;
    }
    dps_buf_puts(out, ",\"priority\":");
    dps_buf_put_u64(out, flow->priority);
    dps_buf_puts(out, ",\"cookie\":\"0x");
    dps_put_hex(out, flow->cookie);
    dps_buf_puts(out, "\",\"line\":");
    dps_buf_put_u64(out, flow->line);
    dps_buf_putc(out, '}');
}

static void put_output(struct trace_json_writer *writer, const struct dps_step *step)
{
    dps_json_open(writer->out, NULL, '{');
    dps_json_string(writer->out, "bridge", step->bridge->name);
    dps_put_port_name(&writer->text, step->bridge, step->output.port);
    put_text(writer, "port");
    dps_json_close(writer->out, '}');
}

static void put_cause(struct trace_json_writer *writer, const struct dps_path_verdict *verdict)
{
    struct dps_buf *out = writer->out;
    const struct dps_step *lookup = verdict->doubt ? NULL : verdict->cause;
    if (!lookup) {
        dps_json_null(out, "cause");
        return;
    }
    dps_json_open(out, "cause", '{');
    dps_json_string(out, "kind", dps_drop_kind_key(verdict->drop.kind));
    dps_json_bool(out, "rejected", verdict->drop.fate == DPS_REJECTED);
    put_lookup(writer, "step", lookup);
    if (verdict->ovn) {
        const struct dps_drop_context context = { lookup->bridge->dump, .ovn = verdict->ovn };
        const struct dps_ovn_record *acl = dps_drop_acl(&context, &verdict->drop);
        const char *name = acl ? dps_ovn_text(acl, "name") : "";
        dps_json_string(out, "switch", dps_ovn_name(verdict->ovn, lookup->lookup.datapath, 0));
        dps_json_string(out, "stage", dps_ovn_stage(verdict->ovn, verdict->drop.cookie));
        dps_json_string(out, "acl_name", *name ? name : NULL);
    }
    dps_json_close(out, '}');
}

static void put_branch(struct trace_json_writer *writer, const struct dps_trace_path *path)
{
    struct dps_buf *out = writer->out;
    struct dps_path_verdict verdict = dps_judge_path(path, writer->view->ovn);
    dps_json_open(out, NULL, '{');
    dps_put_choices(&writer->text, path);
    put_text(writer, "when");
    dps_json_string(out, "verdict", dps_verdict_name(verdict.verdict));
    dps_put_verdict(&writer->text, path, &verdict);
    put_text(writer, "answer");
    put_cause(writer, &verdict);
    dps_json_open(out, "outputs", '[');
    DPS_EACH (step, &path->steps) {
        if (dps_step_delivers(step))
            put_output(writer, step);
    }
    dps_json_close(out, ']');
    dps_json_open(out, "steps", '[');
    DPS_EACH (step, &path->steps) {
        if (step->kind == DPS_STEP_LOOKUP)
            put_lookup(writer, NULL, step);
    }
    dps_buf_puts(out, "]}");
}

void dps_put_trace_members(const struct dps_trace_view *view, struct dps_buf *out)
{
    const struct dps_trace *trace = view->trace;
    struct trace_json_writer writer = { view, out };
    enum dps_verdict verdict = dps_judge_trace(trace, view->ovn);
    struct dps_path_verdict first = dps_judge_path(trace->paths.at, view->ovn);
    dps_json_string(out, "verdict", dps_verdict_name(verdict));
    dps_put_trace_verdict(&writer.text, trace, view->ovn);
    put_text(&writer, "answer");
    put_cause(&writer, first.verdict == verdict ? &first : &(struct dps_path_verdict){ 0 });

    dps_json_open(out, "outputs", '[');
    DPS_EACH (path, &trace->paths) {
        DPS_EACH (step, &path->steps) {
            if (dps_step_delivers(step) && is_new(&writer, step))
                put_output(&writer, step);
        }
    }
    dps_json_close(out, ']');
    dps_json_open(out, "steps", '[');
    DPS_EACH (path, &trace->paths) {
        DPS_EACH (step, &path->steps) {
            if (step->kind == DPS_STEP_LOOKUP && is_new(&writer, step))
                put_lookup(&writer, NULL, step);
        }
    }
    dps_json_close(out, ']');
    dps_json_open(out, "branches", '[');
    DPS_EACH (path, &trace->paths) {
        if (trace->paths.n > 1)
            put_branch(&writer, path);
    }
    dps_json_close(out, ']');

    dps_intern_free(&writer.seen);
    dps_scratch_free(&writer.step_start, out);
    dps_scratch_free(&writer.text, out);
}

void dps_put_trace_json(const struct dps_trace_view *view, struct dps_buf *out)
{
    dps_json_open(out, NULL, '{');
    dps_json_string(out, "packet", view->packet);
    dps_put_trace_members(view, out);
    dps_json_names(out, "notes", view->notes ?: &(dps_names){ 0 });
    dps_json_close(out, '}');
}
