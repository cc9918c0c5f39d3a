/* The steps of a traced packet as tables: one for each bridge, or for each logical pipeline where
 * OVN's names are known.  The lookups that only pass the packet on are folded away. */
#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/view/trace.h"

#define STAGE_WIDTH 22
#define TABLE_WIDTH 5
#define WIDEST_NAME 28
#define LONGEST_UNBROKEN_MATCH 40

enum {
    TABLE,
    PRIORITY,
    STAGE,
    WHAT,
    N_COLUMNS
};

struct step_printer {
    struct dps_table_printer *printer;
    const struct dps_trace_view *view;
    const struct dps_trace_path *path;
    struct dps_path_verdict verdict;
    struct dps_result_column columns[N_COLUMNS];

    struct dps_buf title, next_title, text, changes;
    const struct dps_step *shown; /* The lookup of the latest row. */
    bool awaits_text;             /* That row is not printed yet, and can take the next text. */
    size_t n_shown;
};

static const char *stage_of(const struct step_printer *steps, const struct dps_step *lookup)
{
    const struct dps_flow *flow = lookup->lookup.flow;
    return steps->verdict.ovn && flow ? dps_ovn_stage(steps->verdict.ovn, flow->cookie) : NULL;
}

static const char *name_of(const struct step_printer *steps, const struct dps_step *lookup,
                           uint64_t port)
{
    const struct dps_ovn *ovn = steps->verdict.ovn;
    return ovn && lookup ? dps_ovn_name(ovn, lookup->lookup.datapath, port) : NULL;
}

/* Whether the flows of the step's bridge are OVN's, so that their registers need no showing. */
static bool has_names(const struct step_printer *steps, const struct dps_step *lookup)
{
    const struct dps_flow *flow = lookup ? lookup->lookup.flow : NULL;
    return name_of(steps, lookup, 0) ||
           (steps->verdict.ovn && flow && dps_ovn_find(steps->verdict.ovn, flow->cookie).n);
}

/* Notes the title of the table that the rows from this lookup on belong in. */
static void follow_title(struct step_printer *steps, const struct dps_step *lookup)
{
    const char *stage = stage_of(steps, lookup), *datapath = name_of(steps, lookup, 0);
    struct dps_buf *title = &steps->next_title;
    if (stage && datapath) {
        bool is_egress = strstr(stage, "_out_");
        uint64_t key = is_egress ? lookup->lookup.out_port : lookup->lookup.in_port;
        const char *port = key ? name_of(steps, lookup, key) : NULL;
        title->len = 0;
        dps_buf_printf(title, "%s %s", stage[1] == 'r' ? "Router" : "Switch", datapath);
        if (port)
            dps_buf_printf(title, ", %s %s", is_egress ? "out to" : "in from", port);
    } else if (!datapath || !title->len) {
        title->len = 0;
        dps_buf_printf(title, "Bridge %s", lookup->bridge->name ?: "");
    }
}

static void print_row(struct step_printer *steps, const struct dps_step *lookup, const char *text,
                      bool is_alert)
{
    struct dps_table_printer *printer = steps->printer;
    if (!dps_slice_equal(dps_buf_slice(&steps->title), dps_buf_slice(&steps->next_title))) {
        /* On a terminal the headings stand once. */
        for (size_t i = 0; printer->n_rows && printer->format == DPS_AS_TEXT && i < N_COLUMNS; i++)
            steps->columns[i].heading = steps->columns[i].heading ? "" : NULL;
        dps_print_table_end(printer);
        steps->title.len = 0;
        dps_buf_append(&steps->title, &steps->next_title);
        printer->table.title = dps_buf_str(&steps->title);
    }
    struct dps_result_cell cells[N_COLUMNS] = {
        { "", .repeats = !lookup }, { "" }, { "" }, { text, .alert = is_alert }
    };
    struct dps_buf table = { 0 };
    struct dps_human priority = { "miss" };
    if (lookup) {
        struct dps_table_digits digits;
        dps_buf_put_slice(&table, dps_step_table_name(lookup, &digits));
        if (lookup->lookup.flow)
            priority = dps_human_printf("%u", lookup->lookup.flow->priority);
        cells[TABLE].text = dps_buf_str(&table);
        cells[PRIORITY].text = priority.text;
        cells[STAGE].text = stage_of(steps, lookup) ?: "";
    }
    dps_print_row(printer, cells);
    dps_scratch_free(&table, printer->out);
}

/* What has made the lookup's flow take the packet.  It may be nothing. */
static void put_reason(struct step_printer *steps, const struct dps_step *lookup)
{
    const struct dps_ovn_record *rule = dps_step_rule(steps->verdict.ovn, lookup);
    const struct dps_flow *flow = lookup->lookup.flow;
    if (rule) {
        dps_put_rule(&steps->text, steps->verdict.ovn, rule);
    } else if (flow && stage_of(steps, lookup)) {
        const char *match =
            dps_ovn_text(dps_ovn_logical_flow(steps->verdict.ovn, flow->cookie), "match");
        /* A match that starts with a register only repeats what an earlier stage has decided. */
        bool is_idle =
            !strcmp(match, "1") || (!strncmp(match, "reg", 3) && !steps->view->shows_all);
        dps_buf_puts(&steps->text, is_idle ? "" : match);
    } else if (flow && (steps->view->shows_all || !has_names(steps, lookup))) {
        struct dps_slice match = dps_flow_conditions(flow);
        /* A terminal's lines break at blanks. */
        bool may_break = steps->printer->width && match.len > LONGEST_UNBROKEN_MATCH;
        while (may_break && dps_slice_chr(match, ',')) {
            dps_buf_put_slice(&steps->text, dps_slice_cut(&match, ','));
            dps_buf_puts(&steps->text, ", ");
        }
        dps_buf_put_slice(&steps->text, match);
    }
}

static void flush_lookup(struct step_printer *steps)
{
    if (steps->awaits_text)
        print_row(steps, steps->shown, "", false);
    steps->awaits_text = false;
}

static void show_lookup(struct step_printer *steps, const struct dps_step *lookup)
{
    /* A flow that goes on after a subroutine has said its reason already. */
    bool is_first = !steps->shown || lookup > steps->shown;
    flush_lookup(steps);
    steps->shown = lookup;
    steps->n_shown += is_first;
    if (is_first)
        put_reason(steps, lookup);
    steps->awaits_text = !steps->text.len;
    if (steps->text.len)
        print_row(steps, lookup, dps_scratch_take(&steps->text), false);
}

/* Prints a line of what the flow of 'lookup' has done. */
static void print_detail(struct step_printer *steps, const struct dps_step *lookup,
                         const char *text, bool is_alert)
{
    if (lookup && lookup != steps->shown)
        show_lookup(steps, lookup);
    print_row(steps, steps->awaits_text ? lookup : NULL, text, is_alert);
    steps->awaits_text = false;
}

static void add_change(struct step_printer *steps, const struct dps_step *step)
{
    const struct dps_step *lookup = dps_step_lookup(steps->path, step);
    const char *text = step->text, *before = steps->changes.len ? ", " : "sets ";
    bool is_state =
        step->changed.at < 64 * DPS_FIRST_HEADER_SLOT && step->changed.at != 64 * DPS_SLOT_PKT_MARK;
    if (is_state && has_names(steps, lookup) && !steps->view->shows_all) {
        uint64_t key;
        struct dps_slice value = dps_slice_of(text);
        const char *port = stage_of(steps, lookup) && dps_slice_eat(&value, "reg15=") &&
                                   dps_read_u64(value, &key) && key
                               ? name_of(steps, lookup, key)
                               : NULL;
        if (port)
            dps_buf_printf(&steps->changes, "%soutport=%s", before, port);
    } else {
        dps_buf_printf(&steps->changes, "%s%s", before, text);
    }
}

static bool is_worth_showing(const struct step_printer *steps, const struct dps_step *lookup)
{
    const struct dps_flow *flow = lookup->lookup.flow;
    if (steps->view->shows_all || lookup == steps->verdict.cause || lookup == steps->verdict.end)
        return true;
    return has_names(steps, lookup) ? dps_step_rule(steps->verdict.ovn, lookup) != NULL
                                    : flow && flow->priority && dps_flow_conditions(flow).len;
}

static void print_output(struct step_printer *steps, const struct dps_step *step)
{
    struct dps_buf text = { 0 };
    dps_buf_puts(&text, step->is_void ? "would output to " : "outputs to ");
    dps_put_port_name(&text, step->bridge, step->output.port);
    if (step->output.remote)
        dps_buf_printf(&text, ", a tunnel to %s", step->output.remote);
    print_detail(steps, dps_step_lookup(steps->path, step), dps_buf_str(&text), false);
    dps_scratch_free(&text, steps->printer->out);
}

static void print_step(struct step_printer *steps, const struct dps_step *step)
{
    const struct dps_step *lookup = dps_step_lookup(steps->path, step);
    const struct dps_step *next =
        step + 1 < steps->path->steps.at + steps->path->steps.n ? step + 1 : NULL;
    if (step->kind == DPS_STEP_LOOKUP) {
        flush_lookup(steps);
        follow_title(steps, step);
        if (is_worth_showing(steps, step))
            show_lookup(steps, step);
    } else if (step->kind == DPS_STEP_CHANGE) {
        add_change(steps, step);
        if (steps->changes.len &&
            !(next && next->kind == DPS_STEP_CHANGE && next->parent == step->parent))
            print_detail(steps, lookup, dps_scratch_take(&steps->changes), false);
    } else if (step->kind == DPS_STEP_OUTPUT) {
        print_output(steps, step);
    } else if (step->kind != DPS_STEP_CHOICE) {
        bool is_alert = step->kind == DPS_STEP_FAULT || step->kind == DPS_STEP_DOUBT ||
                        (step == steps->verdict.end && step->kind == DPS_STEP_DEAD_END);
        if (step->kind == DPS_STEP_RESUME && lookup)
            follow_title(steps, lookup);
        print_detail(steps, lookup, step->text, is_alert);
    }
}

/* Marks the lookup that has dropped the packet, after whatever else its flow has done. */
static void print_drop(struct step_printer *steps, const struct dps_step *step)
{
    const struct dps_step *end = steps->verdict.end;
    const struct dps_step *next =
        step + 1 < steps->path->steps.at + steps->path->steps.n ? step + 1 : NULL;
    if (steps->verdict.apart_from_doubt != DPS_DROPPED || !end || end->kind != DPS_STEP_LOOKUP ||
        (steps->verdict.doubt && !steps->verdict.doubt->is_tentative) ||
        dps_step_lookup(steps->path, step) != end ||
        (next && next->kind != DPS_STEP_LOOKUP && dps_step_lookup(steps->path, next) == end))
        return;
    struct dps_human text = end->lookup.flow
                                ? dps_human_printf("drops it (line %u)", end->lookup.flow->line)
                                : dps_human_printf("no flow matches");
    print_detail(steps, end, text.text, true);
}

static void set_columns(struct step_printer *steps)
{
    int table_width = TABLE_WIDTH, stage_width = STAGE_WIDTH;
    DPS_EACH (step, &steps->path->steps) {
        if (step->kind != DPS_STEP_LOOKUP)
            continue;
        struct dps_table_digits digits;
        size_t table_len = dps_step_table_name(step, &digits).len;
        size_t stage_len = strlen(stage_of(steps, step) ?: "");
        table_width = DPS_MAX(table_width, (int)DPS_MIN(table_len, WIDEST_NAME));
        if (stage_len > (size_t)stage_width && is_worth_showing(steps, step))
            stage_width = (int)DPS_MIN(stage_len, WIDEST_NAME);
    }
    steps->columns[TABLE] =
        (struct dps_result_column){ NULL, "table", dps_result_whole, table_width + 2 };
    steps->columns[PRIORITY] = (struct dps_result_column){ NULL, "priority", dps_result_whole, 8 };
    steps->columns[STAGE] = (struct dps_result_column){ NULL, steps->verdict.ovn ? "stage" : NULL,
                                                        .width = stage_width, .style = DPS_ACCENT };
    steps->columns[WHAT] =
        (struct dps_result_column){ NULL, "what happens", .overflow = DPS_OVERFLOW_WRAP };
    steps->printer->table =
        (struct dps_result_table){ .title = "Bridge", DPS_RESULT_COLUMNS(steps->columns) };
}

size_t dps_print_steps(struct dps_table_printer *printer, const struct dps_trace_view *view,
                       const struct dps_trace_path *path, size_t first, size_t end)
{
    struct step_printer steps = { printer, view, path, dps_judge_path(path, view->ovn) };
    size_t n_lookups = 0;
    set_columns(&steps);
    for (const struct dps_step *step = path->steps.at; step < path->steps.at + end; step++) {
        if (step >= path->steps.at + first) {
            n_lookups += step->kind == DPS_STEP_LOOKUP;
            print_step(&steps, step);
            print_drop(&steps, step);
        } else if (step->kind == DPS_STEP_LOOKUP) {
            follow_title(&steps, step);
        }
    }
    flush_lookup(&steps);
    dps_print_table_end(printer);
    struct dps_buf *buffers[] = { &steps.title, &steps.next_title, &steps.text, &steps.changes };
    for (size_t i = 0; i < DPS_COUNT(buffers); i++)
        dps_scratch_free(buffers[i], printer->out);
    return n_lookups - DPS_MIN(steps.n_shown, n_lookups);
}
