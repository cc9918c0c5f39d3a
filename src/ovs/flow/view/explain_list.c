/* Many explained datapath flows as text: whether they agree with the rules, and then tables of
 * those that differ, those that drop, the busiest, and those that stay in software. */
#include <ctype.h>

#include "ovs/flow/explain/datapath_port.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/view/explain.h"
#include "render/wrap.h"

#define MOST_ROWS 10
#define WIDEST_PORT 16

/* One flow, or all those that share its words; 'handle' and 'port' are then of the busiest. */
struct flow_row {
    const char *handle, *port, *words;
    uint64_t top_packets;
    unsigned __int128 packets;
    size_t n_flows;
    bool has_packets;
};

typedef DPS_MAP(struct flow_row) flow_rows;

enum list_section {
    DIFFERING,
    DROPPING,
    LISTED,
    UNCHECKED,
    ASSUMED,
    IN_SOFTWARE,
    N_SECTIONS
};

struct list_writer {
    const struct dps_explain_view *view;
    flow_rows sections[N_SECTIONS];
    size_t counts[DPS_DIFFERS + 1];
    struct dps_buf handle, port, words, key;
    struct dps_arena arena;
    bool failed;
};

static const char *keep(struct list_writer *writer, const struct dps_buf *text)
{
    struct dps_slice slice = dps_buf_slice(text);
    const char *copy = dps_slices_join(&writer->arena, &slice, 1).at;
    writer->failed |= !copy || text->failed;
    return copy ?: "";
}

/* Adds the flow to the row of the writer's key, or else of its words, and empties both. */
static void add_row(struct list_writer *writer, enum list_section section,
                    const struct dps_flow *flow)
{
    struct flow_row *row = dps_map_add(
        &writer->sections[section], dps_buf_slice(writer->key.len ? &writer->key : &writer->words),
        (struct flow_row){ .has_packets = true });
    writer->failed |= !row || writer->key.failed;
    if (row && (!row->n_flows || flow->packets > row->top_packets)) {
        writer->handle.len = 0;
        dps_put_flow_handle(&writer->handle, flow);
        row->handle = keep(writer, &writer->handle);
        row->port = keep(writer, &writer->port);
        row->words = keep(writer, &writer->words);
        row->top_packets = flow->packets;
    }
    if (row) {
        row->n_flows++;
        row->packets += flow->packets;
        row->has_packets &= flow->has_packets;
    }
    writer->key.len = writer->words.len = 0;
}

static int add_flow(void *arg, const struct dps_explained_flow *flow, struct dps_error *err)
{
    struct list_writer *writer = arg;
    const struct dps_explanation *explanation = flow->explanation;
    const struct dps_flow *own = flow->chosen->flow;
    const bool differs = explanation->agreement == DPS_DIFFERS;
    writer->counts[explanation->agreement]++;
    writer->port.len = 0;
    dps_put_entry_port(&writer->port, flow);
    if (explanation->agreement != DPS_AGREES || explanation->reason.len) {
        dps_buf_append(&writer->words, &explanation->reason);
        if (differs) {
            dps_buf_puts(&writer->words, ". By the rules: ");
            dps_put_explained_answer(&writer->words, flow);
        }
        if (!writer->words.failed && writer->words.len &&
            !dps_slice_starts(dps_buf_slice(&writer->words), "ovs-"))
            writer->words.data[0] = (char)toupper((unsigned char)writer->words.data[0]);
        add_row(writer,
                differs                                ? DIFFERING
                : explanation->agreement == DPS_AGREES ? ASSUMED
                                                       : UNCHECKED,
                own);
    }
    for (enum list_section section = DROPPING; section <= LISTED; section++) {
        if (section == DROPPING ? !flow->chosen->drop
                                : !flow->chosen->is_listed && !writer->view->shows_all)
            continue;
        /* What the rules would do is not what happens to the packets of a flow that differs. */
        if (differs) {
            dps_buf_puts(&writer->words, "Against the rules, it ");
            dps_put_link_actions(&writer->words, writer->view->model,
                                 dps_explained_link(explanation));
        } else {
            dps_put_explained_answer(&writer->words, flow);
        }
        if (section == LISTED)
            dps_buf_add(&writer->key, (const void *)&own, sizeof(const struct dps_flow *));
        add_row(writer, section, own);
    }
    return writer->failed ? dps_no_memory(err) : 0;
}

/* This needs no trace, so it covers all flows and not only the explained ones. */
static void add_software_flows(struct list_writer *writer, const struct dps_dump *dump)
{
    const struct dps_offload_survey survey = dps_survey_offload(dump);
    DPS_EACH (flow, &dump->flows) {
        const struct dps_offload offload = dps_infer_offload(&survey, flow);
        if (!offload.why)
            continue;
        writer->port.len = 0;
        dps_put_datapath_port(&writer->port, writer->view->model,
                              dps_kv_find(dps_flow_match(flow), "in_port"));
        dps_put_offload(&writer->words, &offload);
        dps_buf_printf(
            &writer->key, "%d %.*s %s", offload.state,
            DPS_SLICE_ARGS(dps_first_word(offload.culprit.len ? offload.culprit : DPS_SLICE(""))),
            offload.why);
        add_row(writer, IN_SOFTWARE, flow);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct flow_row *a = left, *b = right;
    return DPS_COMPARE(b->packets, a->packets) ?: strcmp(a->words, b->words) ?: strcmp(a->handle, b->handle);
}

static void print_section(struct list_writer *writer, enum list_section section,
                          struct dps_buf *out)
{
    static const char *const titles[][2] = {
        [DIFFERING] = { "Flows that differ from the rules", "how" },
        [DROPPING] = { "Flows that drop", "what happens" },
        [LISTED] = { "The busiest flows", "what happens" },
        [UNCHECKED] = { "Flows that cannot be checked", "why" },
        [ASSUMED] = { "Flows that agree on an assumption", "which" },
        [IN_SOFTWARE] = { "Flows in software", "likely cause (an inference)" },
    };
    const struct dps_explain_view *view = writer->view;
    flow_rows *rows = &writer->sections[section];
    struct dps_result_column columns[] = {
        { NULL, "packets", dps_result_whole, (int)strlen("packets") + 2 },
        { NULL, section == LISTED ? NULL : "flows", dps_result_whole, (int)strlen("flows") },
        { NULL, section == LISTED ? "flow" : "busiest", .width = 8, .style = DPS_ACCENT },
        { NULL, "from", .width = (int)strlen("from"), .overflow = DPS_OVERFLOW_CUT },
        { NULL, titles[section][1], .overflow = DPS_OVERFLOW_WRAP },
    };
    struct dps_table_printer printer = {
        out,
        DPS_AS_TEXT,
        view->width,
        .max_rows = view->shows_all ? 0 : MOST_ROWS,
        .more_hint = " (--all lists them)",
        .table = { .title = section == LISTED && view->shows_all ? "All flows" : titles[section][0],
                   DPS_RESULT_COLUMNS(columns) }
    };
    dps_array_sort(rows, compare_rows);
    for (size_t i = 0; i < rows->n && (view->shows_all || i < MOST_ROWS); i++) {
        const struct flow_row *row = &rows->at[i];
        const int widths[] = { (int)strlen(dps_human_sum(row->packets).text) + 2,
                               (int)strlen(dps_human_exact(row->n_flows).text),
                               dps_text_width(row->handle),
                               DPS_MIN(dps_text_width(row->port), WIDEST_PORT) };
        for (size_t k = 0; k < DPS_COUNT(widths); k++)
            columns[k].width = DPS_MAX(columns[k].width, widths[k]);
    }
    DPS_EACH (row, rows)
        DPS_PRINT_ROW(&printer, { row->has_packets ? dps_human_sum(row->packets).text : "-" },
                      { dps_human_exact(row->n_flows).text }, { row->handle }, { row->port },
                      { row->words, .alert = section == DIFFERING });
    dps_print_table_end(&printer);
}

static void put_count(struct dps_buf *text, size_t n, const char *one, const char *many)
{
    if (n)
        dps_buf_printf(text, "%s%s %s", text->len ? ", " : "", dps_human_exact(n).text,
                       n == 1 ? one : many);
}

static void print_answer(struct list_writer *writer, struct dps_buf *out)
{
    const struct dps_explain_view *view = writer->view;
    const size_t n = view->selection->flows.n, *counts = writer->counts;
    const flow_rows *unchecked = &writer->sections[UNCHECKED];
    struct dps_buf *text = &writer->words, *parts = &writer->key;
    const bool is_part = n < view->selection->n_all;
    dps_array_sort(&writer->sections[UNCHECKED], compare_rows);
    if (counts[DPS_CANNOT_TELL] == n) {
        dps_buf_printf(text, "%s cannot be checked against the rules. %s%s.",
                       dps_human_counted(n, "datapath flow").text,
                       unchecked->n > 1 ? "Of the busiest: " : "", unchecked->at->words);
        writer->sections[UNCHECKED].n *= unchecked->n > 1;
    } else {
        put_count(parts, counts[DPS_DIFFERS], "differs from the OpenFlow rules",
                  "differ from the OpenFlow rules");
        put_count(parts, counts[DPS_AGREES],
                  counts[DPS_DIFFERS] ? "agrees" : "agrees with the OpenFlow rules",
                  counts[DPS_DIFFERS] ? "agree" : "agree with the OpenFlow rules");
        put_count(parts, counts[DPS_CANNOT_TELL], "cannot be checked", "cannot be checked");
        dps_buf_printf(text, is_part ? "Of the %s that drop or are busiest, %s." : "Of %s, %s.",
                       dps_human_counted(n, "datapath flow").text, dps_scratch_take(parts));
    }
    size_t start = out->len;
    dps_text_put_styled(out, counts[DPS_DIFFERS] ? DPS_ALERT : DPS_BOLD, dps_scratch_take(text));
    dps_text_end_line(out);
    dps_wrap_since(out, start, view->width, 2);
    if (is_part) {
        dps_buf_printf(text, "The input has %s in all; --all explains each.",
                       dps_human_exact(view->selection->n_all).text);
        dps_wrap_paragraph(out, "", dps_scratch_take(text), view->width, 2);
    }
}

int dps_write_explanation_list(const struct dps_explain_view *view, struct dps_output *out,
                               struct dps_error *err)
{
    struct list_writer writer = { view };
    int rc = dps_explain_each(view, add_flow, &writer, err);
    DPS_EACH (chosen, &view->selection->flows) {
        if (chosen == view->selection->flows.at || chosen->dump != chosen[-1].dump)
            add_software_flows(&writer, chosen->dump);
    }
    if (!rc && !writer.failed) {
        print_answer(&writer, &out->styled);
        for (enum list_section section = 0; section < N_SECTIONS; section++)
            print_section(&writer, section, &out->styled);
        dps_text_end_line(&out->styled);
        dps_print_note(&(struct dps_table_printer){ &out->styled, DPS_AS_TEXT, view->width },
                       "Name a flow after \"explain\" to see its rules.");
    }
    for (enum list_section section = 0; section < N_SECTIONS; section++)
        dps_map_free(&writer.sections[section]);
    struct dps_buf *buffers[] = { &writer.handle, &writer.port, &writer.words, &writer.key };
    for (size_t i = 0; i < DPS_COUNT(buffers); i++)
        dps_scratch_free(buffers[i], &out->styled);
    dps_arena_free(&writer.arena);
    return rc ?: writer.failed ? dps_no_memory(err) : 0;
}
