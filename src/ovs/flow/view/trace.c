/* A traced packet as text and as a page: first the answer, and then the steps of each branch. */
#include "ovs/flow/view/trace.h"

#include <ctype.h>

#include "ovs/flow/assets.h"
#include "ovs/flow/trace/packet_text.h"
#include "render/markup.h"
#include "render/page.h"
#include "render/wrap.h"

/* Unless all steps are asked for, only so many branches are named, and so many followed. */
#define MOST_BRANCHES_NAMED 16
#define MOST_BRANCHES_SHOWN 4

#define LABEL_WIDTH 10

struct trace_writer {
    const struct dps_trace_view *view;
    struct dps_table_printer printer;
    struct dps_buf text;
};

static enum dps_style style_of(enum dps_verdict verdict)
{
    return verdict == DPS_DROPPED ? DPS_ALERT : DPS_BOLD;
}

/* Prints the writer's text as a paragraph.  'tag' is the start of its element on a page. */
static void put_paragraph(struct trace_writer *writer, const char *tag, enum dps_style style,
                          int indent)
{
    struct dps_buf *out = writer->printer.out;
    const char *text = dps_scratch_take(&writer->text);
    if (writer->printer.format == DPS_AS_HTML) {
        dps_buf_printf(out, "<%s>", tag);
        dps_html_put(out, "", text, "");
        dps_buf_printf(out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
        return;
    }
    size_t start = out->len;
    dps_text_pad(out, indent);
    dps_text_put_styled(out, style, text);
    dps_text_end_line(out);
    dps_wrap_since(out, start, writer->printer.width, indent + 2);
}

static void put_blank_line(struct trace_writer *writer)
{
    dps_buf_puts(writer->printer.out, writer->printer.format == DPS_AS_TEXT ? "\n" : "");
}

/* Prints the writer's text, which is a packet, after a label. */
static void put_packet(struct trace_writer *writer, const char *label)
{
    struct dps_buf *out = writer->printer.out, line = { 0 };
    const char *text = dps_scratch_take(&writer->text);
    if (writer->printer.format == DPS_AS_HTML) {
        dps_html_put(out, "<p class=\"packet\"><span>", label, "</span>");
        dps_html_put(out, "<code>", text, "</code></p>\n");
        return;
    }
    dps_text_fit(&line, label, LABEL_WIDTH, DPS_LEFT);
    dps_text_put(&line, text);
    dps_wrap(out, dps_buf_str(&line),
             &(struct dps_wrap_opts){ writer->printer.width ?: INT16_MAX, LABEL_WIDTH,
                                      .is_code = true });
    dps_text_end_line(out);
    dps_scratch_free(&line, out);
}

static void put_branch_verdict(struct dps_buf *text, const struct dps_trace_path *path,
                               const struct dps_path_verdict *verdict)
{
    size_t start = text->len;
    dps_put_choices(text, path);
    dps_buf_puts(text, ": ");
    size_t middle = text->len;
    dps_put_verdict(text, path, verdict);
    if (!text->failed) {
        text->data[start] = (char)toupper((unsigned char)text->data[start]);
        text->data[middle] = (char)tolower((unsigned char)text->data[middle]);
    }
}

static void put_answer(struct trace_writer *writer)
{
    const struct dps_trace_view *view = writer->view;
    const struct dps_trace *trace = view->trace;
    enum dps_verdict verdict = dps_judge_trace(trace, view->ovn);
    dps_put_trace_verdict(&writer->text, trace, view->ovn);
    put_paragraph(writer, dps_human_printf("h1 class=\"%s\"", dps_verdict_name(verdict)).text,
                  style_of(verdict), 0);
    size_t n_named =
        view->shows_all ? trace->paths.n : DPS_MIN(trace->paths.n, MOST_BRANCHES_NAMED);
    for (size_t i = dps_forks_by_length(trace); trace->paths.n > 1 && i < n_named; i++) {
        struct dps_path_verdict own = dps_judge_path(&trace->paths.at[i], view->ovn);
        put_branch_verdict(&writer->text, &trace->paths.at[i], &own);
        put_paragraph(writer, "p class=\"branch\"", DPS_PLAIN, 2);
    }
    if (n_named < trace->paths.n) {
        dps_buf_puts(&writer->text, dps_human_more(trace->paths.n - n_named).text);
        put_paragraph(writer, "p class=\"branch\"", DPS_PLAIN, 2);
    }
    for (size_t i = 0; view->notes && i < view->notes->n; i++) {
        dps_buf_puts(&writer->text, view->notes->at[i]);
        put_paragraph(writer, "p", DPS_PLAIN, 0);
    }
}

/* Shows the headers with which the packet leaves, if it has one output and they have changed. */
static void put_result(struct trace_writer *writer, const struct dps_trace_path *path)
{
    const struct dps_step *output = NULL;
    size_t n_outputs = 0;
    DPS_EACH (step, &path->steps) {
        n_outputs += dps_step_delivers(step);
        output = dps_step_delivers(step) ? step : output;
    }
    if (n_outputs != 1 || !output->output.packet)
        return;
    struct dps_packet headers;
    dps_packet_copy(&headers, output->output.packet);
    dps_packet_clear(&headers, DPS_NO_SLOT, DPS_FIRST_HEADER_SLOT);
    if (!output->output.remote)
        dps_packet_clear(&headers, DPS_FIRST_TUNNEL_SLOT, DPS_N_SLOTS);
    dps_put_packet(&writer->text, output->bridge, &headers);
    put_blank_line(writer);
    put_packet(writer, "Leaves as");
}

static size_t first_choice(const struct dps_trace_path *path)
{
    size_t i = 0;
    while (i < path->steps.n && path->steps.at[i].kind != DPS_STEP_CHOICE)
        i++;
    return i;
}

static void put_trace(struct trace_writer *writer)
{
    const struct dps_trace_view *view = writer->view;
    const struct dps_trace *trace = view->trace;
    put_answer(writer);
    put_blank_line(writer);
    dps_buf_puts(&writer->text, view->packet);
    put_packet(writer, "Packet");

    size_t fork = trace->paths.n > 1 ? first_choice(trace->paths.at) : trace->paths.at->steps.n;
    size_t n_folded = dps_print_steps(&writer->printer, view, trace->paths.at, 0, fork);
    size_t n_shown =
        view->shows_all ? trace->paths.n : DPS_MIN(trace->paths.n, MOST_BRANCHES_SHOWN);
    for (size_t i = 0; i < n_shown; i++) {
        const struct dps_trace_path *path = &trace->paths.at[i];
        if (trace->paths.n > 1) {
            struct dps_path_verdict verdict = dps_judge_path(path, view->ovn);
            put_blank_line(writer);
            put_branch_verdict(&writer->text, path, &verdict);
            put_paragraph(writer, "h2", style_of(verdict.verdict), 0);
            n_folded += dps_print_steps(&writer->printer, view, path, fork, path->steps.n);
        }
        put_result(writer, path);
    }
    if (n_folded)
        dps_buf_printf(&writer->text, "%s that only pass%s it on",
                       dps_human_counted(n_folded, "lookup").text, n_folded == 1 ? "es" : "");
    if (n_shown < trace->paths.n)
        dps_buf_printf(&writer->text, "%sthe steps of %zu more branches", n_folded ? ", and " : "",
                       trace->paths.n - n_shown);
    if (writer->text.len) {
        dps_buf_puts(&writer->text,
                     writer->printer.format == DPS_AS_TEXT ? " (trace --all shows them)" : "");
        struct dps_buf note = { 0 };
        dps_buf_printf(&note, "Not shown: %s", dps_scratch_take(&writer->text));
        put_blank_line(writer);
        dps_print_note(&writer->printer, dps_buf_str(&note));
        dps_scratch_free(&note, writer->printer.out);
    }
}

void dps_write_trace(const struct dps_trace_view *view, struct dps_output *out)
{
    struct trace_writer writer = { view, { &out->styled, DPS_AS_TEXT, view->width } };
    put_trace(&writer);
    dps_scratch_free(&writer.text, &out->styled);
}

void dps_write_trace_page(const struct dps_trace_view *view, struct dps_output *out)
{
    const struct dps_page_shell shell = { "dpscope: trace of a packet", dps_asset_trace_css, "",
                                          "auto" };
    struct trace_writer writer = { view, { &out->buf, DPS_AS_HTML } };
    dps_page_begin(&out->buf, &shell);
    dps_buf_puts(&out->buf, "<body><button id=\"theme\">Theme</button>\n");
    put_trace(&writer);
    if (!view->shows_all) {
        struct dps_trace_view whole = *view;
        whole.shows_all = true;
        dps_buf_puts(&out->buf,
                     "<details id=\"all\"><summary>Every lookup and register</summary>\n");
        for (size_t i = 0; i < DPS_MIN(view->trace->paths.n, MOST_BRANCHES_SHOWN); i++) {
            const struct dps_trace_path *path = &view->trace->paths.at[i];
            dps_put_choices(&writer.text, path);
            if (writer.text.len)
                put_paragraph(&writer, "h2", DPS_PLAIN, 0);
            dps_print_steps(&writer.printer, &whole, path, 0, path->steps.n);
        }
        dps_buf_puts(&out->buf, "</details>\n");
    }
    dps_page_end(&out->buf, &shell);
    dps_scratch_free(&writer.text, &out->buf);
}

/* A line has no room for the branches and the notes, so it has the most important of each. */
static void put_line_remarks(struct dps_buf *text, const struct dps_trace_view *view)
{
    const struct dps_trace *trace = view->trace;
    for (size_t i = 0; !trace->lacks_paths && i < trace->paths.n; i++) {
        const struct dps_trace_path *path = &trace->paths.at[i];
        struct dps_path_verdict verdict = dps_judge_path(path, view->ovn);
        bool is_said = trace->paths.n == 1 || dps_forks_by_length(trace);
        if (verdict.verdict != DPS_DELIVERED && !is_said) {
            dps_buf_puts(text, ". ");
            put_branch_verdict(text, path, &verdict);
            return;
        }
        const struct dps_step *lookup =
            verdict.verdict == DPS_DELIVERED ? dps_step_lookup(path, verdict.end) : NULL;
        if (is_said && lookup && verdict.end->output.remote && lookup->lookup.datapath &&
            lookup->lookup.out_port) {
            dps_buf_puts(text, ". The far host applies its own ACLs");
            return;
        }
    }
}

void dps_write_trace_line(const struct dps_trace_view *view, struct dps_output *out)
{
    struct dps_buf text = { 0 };
    enum dps_verdict verdict = dps_judge_trace(view->trace, view->ovn);
    dps_text_style(&out->styled, style_of(verdict));
    dps_text_fit(&out->styled, dps_verdict_name(verdict), LABEL_WIDTH + 2, DPS_LEFT);
    dps_text_style(&out->styled, DPS_PLAIN);
    dps_put_trace_verdict(&text, view->trace, view->ovn);
    put_line_remarks(&text, view);
    dps_text_printf(&out->styled, "%s  # %s\n", view->packet, dps_buf_str(&text));
    dps_scratch_free(&text, &out->styled);
}
