#include "cli/flows/trace_text.h"

#include "ovs/flow/view/trace.h"

static int write_packet(const struct cli_flows_args *args, struct dps_trace_text *text,
                        struct dps_trace_view view, struct dps_output *out, struct dps_error *err)
{
    dps_names notes = { 0 };
    if (text->lacks_end && !dps_names_add(&notes, "The text stops before its datapath actions."))
        return dps_no_memory(err);
    view.notes = &notes;
    view.packet = text->packet.len ? dps_buf_str(&text->packet) : "not in the text";
    if (args->json) {
        view.packet = text->packet.len ? view.packet : NULL;
        dps_put_trace_json(&view, &out->buf);
        dps_buf_putc(&out->buf, '\n');
    } else {
        (args->html ? dps_write_trace_page : dps_write_trace)(&view, out);
    }
    dps_names_free(&notes);
    return dps_output_drain(out, err);
}

int cli_flows_show_trace_text(struct cli_flows_run *run, struct dps_loaded *loaded,
                              const char *path, struct dps_output *out, struct dps_error *err)
{
    const struct cli_flows_args *args = &run->args;
    const char *place = path ?: "stdin";
    if (args->filter || args->highlight || args->ovn.regex)
        return dps_reject(err, -EINVAL,
                          "%.300s is the output of ofproto/trace, and takes no filter", place);
    struct dps_trace_text text;
    struct dps_trace_view view = { &text.trace, .shows_all = args->trace.shows_all,
                                   .width = cli_terminal_width(out->fd) };
    out->color = cli_use_color(args->color, out->fd);
    int rc = dps_trace_text_open(&text, loaded, err);
    if (!rc && cli_flows_wants_ovn(run) && !(rc = cli_flows_load_ovn(run, err)))
        view.ovn = &run->ovn;
    size_t n_packets = 0;
    while (!rc && (rc = dps_trace_text_next(&text, err)) > 0) {
        if (args->html && text.n_read < text.lines.n) {
            rc =
                dps_reject(err, -EINVAL, "%.300s has several packets, and a page shows one", place);
            break;
        }
        dps_buf_puts(&out->styled, n_packets++ && !args->json ? "\n" : "");
        rc = write_packet(args, &text, view, out, err);
    }
    if (!rc && !n_packets)
        rc = dps_reject(err, -EBADMSG, "%.300s: no line of it reads as a lookup of ofproto/trace",
                        place);
    dps_trace_text_free(&text);
    return rc;
}
