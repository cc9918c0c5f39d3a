/* The view "summary" as text: what is hit, what drops, and where the most flows are. */
#include "ovs/flow/analysis/summary.h"

#include <limits.h>
#include <math.h>

#include "ovs/flow/analysis/mask.h"
#include "ovs/flow/view/drop_groups.h"
#include "ovs/flow/view/drop_text.h"
#include "render/table_printer.h"

#define LABEL_WIDTH 11
#define MOST_DROPS 5
#define MOST_PARTS 5

/* The columns that precede a flow in the tables of the busiest flows and drops. */
#define FLOW_INDENT 36

struct summary_page {
    const struct dps_flow_view *view;
    const struct dps_dump *dump;
    const struct dps_flow_summary *summary;
    struct dps_buf *out;
    struct dps_table_printer printer;
    struct dps_buf scratch, flow_text;
};

static void put_label(struct dps_buf *out, const char *label, enum dps_style style)
{
    dps_text_style(out, DPS_ACCENT);
    dps_buf_printf(out, "  %-*s", LABEL_WIDTH, label);
    dps_text_style(out, style);
}

static void put_traffic(struct dps_buf *out, const struct dps_flow_totals *totals)
{
    dps_buf_puts(out, dps_human_counted(totals->packets, "packet").text);
    if (totals->n_with_bytes)
        dps_buf_printf(out, ", %s", dps_human_bytes((double)totals->bytes).text);
}

static void put_title(struct summary_page *page)
{
    static const char *const nouns[] = { "flow", "OpenFlow flow", "datapath flow" };
    struct dps_buf *out = page->out;
    dps_text_style(out, DPS_BOLD);
    dps_text_put(out, dps_dump_short_name(page->dump));
    dps_buf_puts(out, ": ");
    if (page->view->filtered && !page->dump->lacks_flows)
        dps_buf_printf(out, "%s of ", dps_human_sum(page->summary->totals.n_flows).text);
    dps_buf_puts(out, page->dump->lacks_flows
                          ? "groups, but no dump of flows"
                          : dps_human_counted(page->dump->flows.n, nouns[page->view->kind]).text);
    dps_text_style(out, DPS_PLAIN);
    for (size_t i = 0; i < DPS_N_ASPECTS; i++) {
        size_t n_parts = page->summary->parts[i].n_all;
        if (dps_aspect_classes[i].noun && n_parts)
            dps_buf_printf(out, ", %s",
                           dps_human_counted(n_parts, dps_aspect_classes[i].noun).text);
    }
    dps_text_end_line(out);
}

static void put_hits(struct summary_page *page)
{
    const struct dps_flow_totals *totals = &page->summary->totals;
    struct dps_buf *out = page->out;
    put_label(out, "Hit", DPS_PLAIN);
    if (!totals->n_counted) {
        dps_buf_puts(out, "unknown: the flows have no counters\n");
        return;
    }
    dps_buf_printf(out, "%s (%s); %s never hit", dps_human_counted(totals->n_hit, "flow").text,
                   dps_human_share((double)totals->n_hit / (double)totals->n_counted).text,
                   dps_human_sum(totals->n_counted - totals->n_hit).text);
    if (totals->n_counted < totals->n_flows)
        dps_buf_printf(out, "; %s without counters",
                       dps_human_sum(totals->n_flows - totals->n_counted).text);
    dps_text_end_line(out);
    put_label(out, "Counted", DPS_PLAIN);
    put_traffic(out, totals);
    dps_text_style(out, DPS_DIM);
    dps_buf_puts(out, " (a packet counts in each flow that it passes)\n");
}

static void put_fate(struct summary_page *page, const char *label, enum dps_fate fate)
{
    const struct dps_drop_sums *sums = &page->summary->drops.sums;
    if (!sums->fates[fate].packets)
        return;
    put_label(page->out, label, DPS_PLAIN);
    dps_buf_puts(page->out, dps_human_counted(sums->fates[fate].packets, "packet").text);
    if (fate == DPS_NOT_LOST) {
        dps_buf_puts(page->out, ": ");
        dps_put_drop_kinds(page->out, sums, fate);
    } else if (fate != DPS_REJECTED) {
        dps_buf_puts(page->out, "; the view 'drops' says why");
    }
    dps_text_end_line(page->out);
}

static void put_drops(struct summary_page *page)
{
    const struct dps_drop_sums *sums = &page->summary->drops.sums;
    const struct dps_flow_totals *drops = &sums->fates[DPS_LOST];
    struct dps_buf *out = page->out;
    put_label(out, "Dropped", drops->packets ? DPS_ALERT : DPS_PLAIN);
    if (drops->n_counted || drops->packets)
        put_traffic(out, drops);
    else
        dps_buf_puts(out, drops->n_flows ? "unknown" : "none: there is no drop flow");
    dps_text_style(out, DPS_PLAIN);
    if (drops->packets != sums->packets[DPS_LOST][DPS_BY_FLOW]) {
        dps_buf_puts(out, ": ");
        dps_put_drop_kinds(out, sums, DPS_LOST);
    } else if (drops->n_flows) {
        dps_buf_puts(out, ", by ");
        if (drops->n_counted)
            dps_buf_printf(out, "%s of ", dps_human_sum(drops->n_hit).text);
        dps_buf_puts(out, dps_human_counted(drops->n_flows, "drop flow").text);
    }
    dps_text_end_line(out);
    put_fate(page, "Rejected", DPS_REJECTED);
    put_fate(page, "Not lost", DPS_NOT_LOST);
    put_fate(page, "Undecided", DPS_UNDECIDED);
    put_fate(page, "Older", DPS_OLDER);
}

/* The line for hardware appears even if no flow is offloaded, since that is what people ask. */
static void put_offload(struct summary_page *page)
{
    static const struct {
        const char *name, *words;
    } places[] = {
        { DPS_OFFLOAD_HARDWARE, "to hardware" },
        { DPS_OFFLOAD_PARTIAL, "to hardware in part" },
        { DPS_OFFLOAD_TC_SOFTWARE, "to tc in software" },
    };
    const struct dps_summary_parts *parts = &page->summary->parts[DPS_BY_OFFLOAD];
    const struct dps_flow_totals *all = &page->summary->totals;
    if (!parts->n_all) {
        put_label(page->out, "Offloaded", DPS_PLAIN);
        dps_buf_puts(page->out, "unknown: only a dump made with -m tells\n");
        return;
    }
    for (size_t i = 0; i < DPS_COUNT(places); i++) {
        struct dps_flow_totals there = { 0 };
        DPS_EACH (part, &parts->largest)
            there = dps_slice_is(part->name, places[i].name) ? part->totals : there;
        if (i && !there.n_flows)
            continue;
        put_label(page->out, i ? "" : "Offloaded", DPS_PLAIN);
        dps_buf_printf(page->out, "%s: %s (%s)", places[i].words,
                       dps_human_counted(there.n_flows, "flow").text,
                       dps_human_share((double)there.n_flows / (double)all->n_flows).text);
        if (all->packets)
            dps_buf_printf(page->out, " with %s of the packets",
                           dps_human_share((double)there.packets / (double)all->packets).text);
        dps_text_end_line(page->out);
    }
}

static const struct dps_human unknown = { "-" };

static struct dps_human packets_of(const struct dps_flow_totals *totals)
{
    return totals->n_counted || totals->packets ? dps_human_sum(totals->packets) : unknown;
}

static double bytes_of(const struct dps_flow_totals *totals)
{
    return totals->n_with_bytes ? (double)totals->bytes : NAN;
}

static void describe_match(struct dps_buf *buf, const struct dps_dump *dump,
                           const struct dps_flow *flow)
{
    if (flow->kind == DPS_OPENFLOW) {
        struct dps_table_digits digits;
        dps_buf_puts(buf, "table=");
        dps_buf_put_slice(buf, dps_dump_table_name(dump, flow->table, &digits));
        dps_buf_puts(buf, flow->match < flow->match_end ? " " : "");
        dps_buf_put_slice(buf, dps_flow_match(flow));
    } else {
        struct dps_dissector dissector = { flow };
        dps_put_short_match(buf, &dissector);
        dps_dissector_free(&dissector);
    }
}

/* Cuts the match and the actions separately, so that a long match leaves room for the actions. */
static struct dps_result_cell flow_cell(struct summary_page *page, const struct dps_flow *flow)
{
    const char *marker = flow->kind == DPS_OPENFLOW ? " actions=" : " actions:";
    struct dps_slice actions = dps_flow_actions(flow);
    int room = page->view->width > FLOW_INDENT ? page->view->width - FLOW_INDENT : INT_MAX;
    int for_actions = DPS_MIN((int)(strlen(marker) + actions.len), (int)(room * 0.4));
    describe_match(&page->scratch, page->dump, flow);
    room -=
        dps_text_put_cut(&page->flow_text, dps_scratch_take(&page->scratch), room - for_actions);
    dps_buf_printf(&page->scratch, "%s%.*s", marker, DPS_SLICE_ARGS(actions));
    dps_text_put_cut(&page->flow_text, dps_scratch_take(&page->scratch), room);
    return (struct dps_result_cell){ dps_scratch_take(&page->flow_text), .is_escaped = true };
}

/* Prints a row of the busiest flows or drops.  'flow' may be NULL. */
static void put_busy_row(struct summary_page *page, bool is_drop,
                         const struct dps_flow_totals *totals, const struct dps_flow *flow,
                         struct dps_result_cell what)
{
    const struct dps_result_column columns[] = {
        { NULL, "packets", dps_human_count, .width = 15 },
        { NULL, "bytes", dps_human_bytes, .width = 10 },
        { NULL, "line", dps_result_whole, .width = 7 },
        { NULL, is_drop ? "cause" : "flow", .overflow = DPS_OVERFLOW_CUT },
    };
    page->printer.table =
        (struct dps_result_table){ .title = is_drop ? "Busiest drops" : "Busiest flows",
                                   DPS_RESULT_COLUMNS(columns) };
    DPS_PRINT_ROW(&page->printer, { packets_of(totals).text }, { .number = bytes_of(totals) },
                  { .number = flow ? (double)flow->line : NAN }, what);
}

static void put_busiest(struct summary_page *page)
{
    const struct dps_busiest *busiest = &page->summary->busiest;
    for (size_t i = 0; i < busiest->n; i++) {
        const struct dps_flow *flow = busiest->flows[i];
        struct dps_flow_totals totals = dps_flow_totals_of(&flow, 1);
        put_busy_row(page, false, &totals, flow, flow_cell(page, flow));
    }
    dps_print_table_end(&page->printer);
}

/* A cause without a name is shown as its busiest flow. */
static void put_causes(struct summary_page *page)
{
    const struct dps_drops *drops = &page->summary->drops;
    struct dps_drop_context context = dps_drop_context_of(page->view, page->dump);
    for (size_t i = 0; i < DPS_MIN(drops->causes.n, MOST_DROPS); i++) {
        const struct dps_drop_cause *cause = &drops->causes.at[i];
        const struct dps_flow *flow = cause->drop->flow;
        if (cause->drop->fate != DPS_LOST)
            break;
        dps_buf_puts(&page->scratch, cause->name);
        if (!flow)
            dps_put_drop_place(&page->scratch, &context, cause->drop);
        put_busy_row(page, true, &cause->totals, flow,
                     flow && !*cause->name
                         ? flow_cell(page, flow)
                         : (struct dps_result_cell){ dps_scratch_take(&page->scratch) });
    }
    dps_print_table_end(&page->printer);
}

/* Appends the part's name and, in OVN, the stages of a table or a cookie. */
static void put_part_name(struct summary_page *page, enum dps_summary_aspect aspect,
                          const struct dps_summary_part *part)
{
    const struct dps_owners *owners = dps_owners_of(page->view, page->dump);
    dps_buf_put_slice(&page->scratch, part->name.len ? part->name : DPS_SLICE("(none)"));
    if (aspect == DPS_BY_TABLE)
        dps_put_stages(&page->scratch, owners, part->name);
    const char *stage =
        owners && aspect == DPS_BY_COOKIE ? dps_ovn_stage(owners->ovn, part->first->cookie) : NULL;
    if (stage)
        dps_buf_printf(&page->scratch, " (%s)", stage);
}

static void put_parts(struct summary_page *page, enum dps_summary_aspect aspect)
{
    const struct dps_aspect_class *class = &dps_aspect_classes[aspect];
    if (!class->title)
        return;
    const struct dps_result_column columns[] = {
        { NULL, "flows", dps_human_count, .width = 9 },
        { NULL, "hit", dps_human_count, .width = 9 },
        { NULL, "packets", dps_human_count, .width = 14 },
        { NULL, "bytes", dps_human_bytes, .width = 10 },
        { NULL, class->heading, .overflow = DPS_OVERFLOW_CUT },
    };
    page->printer.table =
        (struct dps_result_table){ .title = class->title, DPS_RESULT_COLUMNS(columns) };
    DPS_EACH (part, &page->summary->parts[aspect].largest) {
        const struct dps_flow_totals *totals = &part->totals;
        if (page->printer.n_rows == MOST_PARTS && aspect != DPS_BY_THREAD)
            break;
        put_part_name(page, aspect, part);
        DPS_PRINT_ROW(&page->printer, { dps_human_sum(totals->n_flows).text },
                      { (totals->n_counted ? dps_human_sum(totals->n_hit) : unknown).text },
                      { packets_of(totals).text }, { .number = bytes_of(totals) },
                      { dps_scratch_take(&page->scratch) });
    }
    dps_print_table_end(&page->printer);
}

static void put_groups(struct summary_page *page)
{
    if (!page->dump->config.groups.n && !page->dump->lacks_flows)
        return;
    put_label(page->out, "Groups", DPS_PLAIN);
    dps_put_group_sums(page->out, page->dump);
    dps_text_end_line(page->out);
}

static void put_page(struct summary_page *page)
{
    put_title(page);
    if (page->dump->damages.n) {
        put_label(page->out, "Skipped", DPS_ALERT);
        dps_buf_puts(page->out, dps_human_counted(page->dump->damages.n, "damaged flow").text);
        dps_text_end_line(page->out);
    }
    if (!page->summary->totals.n_flows) {
        put_groups(page);
        return;
    }
    put_hits(page);
    put_drops(page);
    put_groups(page);
    if (page->view->kind == DPS_DATAPATH)
        put_offload(page);
    put_busiest(page);
    put_causes(page);
    for (size_t i = 0; i < DPS_N_ASPECTS; i++)
        put_parts(page, i);
}

int dps_write_flow_summary(const struct dps_flow_view *view, struct dps_output *out,
                           struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++) {
        struct dps_flow_summary summary;
        struct summary_page page = { .view = view,
                                     .dump = &view->dumps[i],
                                     .summary = &summary,
                                     .out = &out->styled,
                                     .printer = { &out->styled, .width = view->width } };
        struct dps_drop_context context = dps_drop_context_of(view, page.dump);
        rc = dps_flow_summary_make(&summary, &context, err);
        dps_buf_puts(page.out, i ? "\n" : "");
        if (!rc)
            put_page(&page);
        dps_scratch_free(&page.scratch, page.out);
        dps_scratch_free(&page.flow_text, page.out);
        dps_flow_summary_free(&summary);
    }
    return rc;
}
