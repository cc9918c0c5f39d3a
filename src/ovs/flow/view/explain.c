/* One explained datapath flow as text: the answer, whether the flow agrees, and then its steps. */
#include "ovs/flow/view/explain.h"

#include "render/wrap.h"

#define LABEL_WIDTH 10

struct explanation_writer {
    const struct dps_explain_view *view;
    struct dps_output *out;
    struct dps_buf text;
    size_t n_flows;
};

static void put_sentence(struct explanation_writer *writer, enum dps_style style)
{
    struct dps_buf *out = &writer->out->styled;
    const size_t start = out->len;
    dps_text_put_styled(out, style, dps_scratch_take(&writer->text));
    dps_text_end_line(out);
    dps_wrap_since(out, start, writer->view->width, 2);
}

static void put_labelled(struct explanation_writer *writer, const char *label, bool is_code)
{
    struct dps_buf *out = &writer->out->styled, line = { 0 };
    dps_text_fit(&line, label, LABEL_WIDTH, DPS_LEFT);
    dps_text_put(&line, dps_scratch_take(&writer->text));
    dps_wrap(out, dps_buf_str(&line),
             &(struct dps_wrap_opts){ writer->view->width ?: INT16_MAX, LABEL_WIDTH,
                                      .is_code = is_code });
    dps_text_end_line(out);
    dps_scratch_free(&line, out);
}

static void put_answer(struct explanation_writer *writer, const struct dps_explained_flow *flow)
{
    static const char *const openings[] = {
        [DPS_AGREES] = "The flow's actions agree with the OpenFlow rules",
        [DPS_CANNOT_TELL] = "Cannot tell whether the flow's actions agree with the OpenFlow rules",
        [DPS_DIFFERS] = "The flow's actions differ from the OpenFlow rules",
    };
    const struct dps_explanation *explanation = flow->explanation;
    const bool differs = explanation->agreement == DPS_DIFFERS;
    if (!differs) {
        bool drops = flow->chosen->drop && !dps_only_recirculates(flow);
        dps_put_explained_answer(&writer->text, flow);
        put_sentence(writer, drops ? DPS_ALERT : DPS_BOLD);
    }
    dps_buf_printf(&writer->text, "%s%s", openings[explanation->agreement],
                   explanation->reason.len ? ": " : "");
    dps_buf_append(&writer->text, &explanation->reason);
    dps_buf_putc(&writer->text, '.');
    put_sentence(writer, differs ? DPS_ALERT : DPS_PLAIN);
    if (differs) {
        dps_buf_puts(&writer->text, "By the rules: ");
        dps_put_explained_answer(&writer->text, flow);
        put_sentence(writer, DPS_BOLD);
    }
    if (flow->offload.state != DPS_OFFLOAD_UNUSED) {
        dps_put_offload(&writer->text, &flow->offload);
        dps_buf_puts(&writer->text,
                     flow->offload.why ? ". That is an inference; the dump gives no reason." : ".");
        put_sentence(writer, DPS_PLAIN);
    }
}

static void put_facts(struct explanation_writer *writer, const struct dps_explained_flow *flow)
{
    const struct dps_explanation *explanation = flow->explanation;
    const struct dps_flow *own = flow->chosen->flow;
    struct dps_buf *text = &writer->text;
    struct dps_slice ufid = dps_flow_ufid(own);
    struct dps_slice thread = dps_dump_thread_name(flow->chosen->dump, own->thread);
    if (ufid.len)
        dps_buf_printf(text, "ufid:%.*s, ", DPS_SLICE_ARGS(ufid));
    dps_buf_printf(text, "line %u, from ", own->line);
    dps_put_entry_port(text, flow);
    if (own->has_packets)
        dps_buf_printf(text, ", %s", dps_human_counted(own->packets, "packet").text);
    if (flow->chosen->dump->threads.keys.n > 1 && thread.len)
        dps_buf_printf(text, ", %.*s", DPS_SLICE_ARGS(thread));
    put_labelled(writer, "Flow", false);
    dps_put_tested_keys(text, dps_flow_match(own));
    put_labelled(writer, "Match", true);
    dps_buf_put_slice(text, dps_flow_actions(own));
    put_labelled(writer, "Actions", true);
    for (size_t i = 0; i + 1 < explanation->n_links; i++) {
        dps_put_flow_handle(text, explanation->links[i].flow);
        dps_buf_putc(text, ' ');
        dps_put_effect(text, writer->view->model, explanation->links[i].onward);
        put_labelled(writer, i ? "" : "After", false);
    }
    DPS_EACH (object, &flow->objects) {
        dps_put_rule(text, flow->verdict.ovn, *object);
        put_labelled(writer, object == flow->objects.at ? "Made by" : "", false);
    }
}

static void put_steps(struct explanation_writer *writer, const struct dps_explained_flow *flow)
{
    const struct dps_explain_view *view = writer->view;
    const struct dps_trace_path *path = &flow->explanation->path;
    struct dps_table_printer printer = { &writer->out->styled, DPS_AS_TEXT, view->width };
    const struct dps_trace_view trace = { .ovn = view->ovn, .shows_all = view->shows_all };
    size_t n_folded =
        dps_print_steps(&printer, &trace, path, flow->explanation->first_step, path->steps.n);
    if (!n_folded)
        return;
    dps_buf_printf(&writer->text, "Not shown: %s that only pass%s it on (--all shows them)",
                   dps_human_counted(n_folded, "lookup").text, n_folded == 1 ? "es" : "");
    dps_text_end_line(printer.out);
    dps_print_note(&printer, dps_scratch_take(&writer->text));
}

static int write_flow(void *arg, const struct dps_explained_flow *flow, struct dps_error *err)
{
    struct explanation_writer *writer = arg;
    dps_buf_puts(&writer->out->styled, writer->n_flows++ ? "\n" : "");
    put_answer(writer, flow);
    dps_text_end_line(&writer->out->styled);
    put_facts(writer, flow);
    if (flow->is_traced)
        put_steps(writer, flow);
    return dps_output_drain(writer->out, err);
}

int dps_write_explanations(const struct dps_explain_view *view, struct dps_output *out,
                           struct dps_error *err)
{
    struct explanation_writer writer = { view, out };
    int rc = dps_explain_each(view, write_flow, &writer, err);
    dps_scratch_free(&writer.text, &out->styled);
    return rc;
}
