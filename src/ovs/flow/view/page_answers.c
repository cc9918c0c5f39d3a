#include "ovs/flow/view/page_answers.h"

#include "ovs/flow/view/drop_text.h"
#include "ovs/flow/view/owners.h"
#include "render/markup.h"

/* The causes that are listed in the open, for lost packets and for each other fate.  A fold has the
 * next ones, so that the owners are still on the first screen. */
#define MOST_LOSSES 10
#define MOST_OTHER_CAUSES 3
#define MOST_FOLDED_CAUSES 500

#define MOST_OWNERS 10
#define MOST_OF_A_KIND 3

/* Adds the cause's row, and to 'targets' the element that its name links to. */
static void put_cause(struct dps_table_printer *printer, const struct dps_flow_view *view,
                      const struct dps_drop_context *context, const struct dps_drop_cause *cause,
                      struct dps_buf *targets)
{
    const struct dps_drop *drop = cause->drop;
    size_t serial = drop->flow ? dps_flow_serial(view, context->dump, drop->flow) : 0;
    struct dps_human flow = dps_human_printf("flow_%zu", serial);
    /* One flow may count for several causes. */
    struct dps_human id = dps_human_printf("cause_%zu_%d_%d", serial, drop->fate, drop->kind);
    /* Where nothing names the cause, the match says most about it. */
    struct dps_buf match = { 0 };
    if (drop->flow && !*cause->name && drop->flow->kind == DPS_OPENFLOW)
        dps_buf_put_slice(&match, dps_flow_match(drop->flow));
    const char *name = match.len ? dps_buf_str(&match) : cause->name;
    bool has_target = drop->flow && *name && !dps_print_is_full(printer);
    if (has_target) {
        dps_buf_printf(targets, "<span id=\"%s\"", id.text);
        dps_html_put(targets, " data-name=\"", name, "\" data-flows=\"");
        DPS_EACH (each, &cause->flows)
            dps_buf_printf(targets, "%zu ", dps_flow_serial(view, context->dump, *each));
        dps_buf_puts(targets, "\"></span>\n");
    }
    struct dps_buf place = { 0 };
    dps_put_drop_place(&place, context, drop);
    DPS_PRINT_ROW(printer, { dps_human_sum(cause->totals.packets).text },
                  { name, .link = has_target ? id.text : NULL },
                  { dps_buf_str(&place), .link = drop->flow ? flow.text : NULL });
    dps_scratch_free(&place, printer->out);
    dps_scratch_free(&match, printer->out);
}

static void put_targets(struct dps_buf *out, struct dps_buf *targets)
{
    dps_buf_puts(out, "<div hidden>\n");
    dps_buf_append(out, targets);
    dps_buf_puts(out, "</div>\n");
    dps_buf_free(targets);
}

static void put_fate(struct dps_buf *out, const struct dps_flow_view *view,
                     const struct dps_drop_context *context, const struct dps_drops *drops,
                     enum dps_fate fate, struct dps_buf *targets)
{
    static const struct dps_result_column columns[] = { { NULL, "packets", dps_human_count },
                                                        { NULL, "cause" },
                                                        { NULL, "counted" } };
    struct dps_buf title = { 0 };
    dps_put_fate_title(&title, &drops->sums, fate);
    struct dps_table_printer printer = {
        .out = out,
        .format = DPS_AS_HTML,
        .is_folded = fate == DPS_NOT_LOST,
        .max_rows = MOST_FOLDED_CAUSES,
        .more_hint = ": see the view 'drops'",
        .table = { .title = dps_buf_str(&title), DPS_RESULT_COLUMNS(columns) },
    };
    size_t first = DPS_LOWER_BOUND(cause, &drops->causes, cause->drop->fate < fate);
    size_t end = DPS_LOWER_BOUND(cause, &drops->causes, cause->drop->fate <= fate);
    size_t fold =
        printer.is_folded ? end : first + (fate == DPS_LOST ? MOST_LOSSES : MOST_OTHER_CAUSES);
    struct dps_human more = dps_human_more(end - DPS_MIN(fold, end));
    dps_buf_printf(out, "<div class=\"drops%s\">\n", fate == DPS_LOST ? " lost" : "");
    for (size_t i = first; i < end; i++) {
        if (i == fold) {
            dps_print_table_end(&printer);
            printer.table.title = more.text;
            printer.is_folded = true;
        }
        put_cause(&printer, view, context, &drops->causes.at[i], targets);
    }
    dps_print_table_end(&printer);
    dps_buf_puts(out, "</div>\n");
    dps_scratch_free(&title, out);
}

int dps_page_put_drops(struct dps_buf *out, const struct dps_flow_view *view,
                       const struct dps_dump *dump, struct dps_error *err)
{
    struct dps_drop_context context = dps_drop_context_of(view, dump);
    struct dps_drops drops = { 0 };
    struct dps_buf targets = { 0 };
    int rc = dps_drops_add(&drops, &context, err);
    for (enum dps_fate fate = 0; !rc && fate < DPS_N_FATES; fate++) {
        if (drops.sums.fates[fate].packets)
            put_fate(out, view, &context, &drops, fate, &targets);
    }
    put_targets(out, &targets);
    dps_drops_free(&drops);
    return rc;
}

static void put_kind_target(struct dps_buf *out, const struct dps_charges *charges,
                            enum dps_owner_kind kind, size_t first_id)
{
    dps_buf_printf(out, "<span id=\"kind_%zu_%s\" data-name=\"Kind: %s\" data-owners=\"", first_id,
                   dps_owner_kind_key(kind), dps_owner_kind_name(kind));
    DPS_EACH (owner, &charges->ranking) {
        if ((*owner)->kind == kind)
            dps_buf_printf(out, "%zu ", first_id + (size_t)(*owner - charges->owners.at));
    }
    dps_buf_puts(out, "\"></span>\n");
}

/* The search looks in data-name and data-uuid of the elements that have the latter.  The owner of
 * shared clauses lists in data-sharers those whose flows they are too. */
static void put_owner_target(struct dps_buf *out, const struct dps_charges *charges,
                             const struct dps_owner *owner, size_t first_id, struct dps_buf *name)
{
    size_t id = first_id + (size_t)(owner - charges->owners.at);
    dps_buf_printf(out, "<span id=\"owner_%zu\" data-owners=\"%zu\"", id, id);
    dps_put_owner(name, owner);
    dps_html_put(out, " data-name=\"", dps_scratch_take(name), "\"");
    if (dps_page_names_owner(owner))
        dps_html_put(out, " data-uuid=\"", owner->uuid ?: "", "\"");
    if (owner->sharers.n) {
        dps_buf_puts(out, " data-sharers=\"");
        DPS_EACH (sharer, &owner->sharers)
            dps_buf_printf(out, "%zu ", first_id + *sharer);
        dps_buf_putc(out, '"');
    }
    dps_buf_puts(out, "></span>\n");
}

void dps_page_put_owners(struct dps_buf *out, const struct dps_charges *charges, size_t first_id)
{
    bool has_kinds = dps_charges_have_kinds(charges);
    struct dps_owners_printer printer = { { out, DPS_AS_HTML, .is_folded = !has_kinds },
                                          charges,
                                          MOST_OWNERS,
                                          MOST_OF_A_KIND,
                                          ": see the view 'owners'",
                                          first_id };
    if (!charges->totals.n_flows)
        return;
    dps_buf_puts(out, "<div class=\"owners\">\n");
    dps_print_owner_kinds(&printer);
    dps_print_owners(&printer);
    if (dps_owners_lack_note(charges))
        dps_print_note(&printer.tables, dps_owners_lack_note(charges));
    dps_buf_puts(out, "</div>\n");

    struct dps_buf targets = { 0 }, name = { 0 };
    for (enum dps_owner_kind kind = 0; has_kinds && kind < DPS_N_OWNER_KINDS; kind++) {
        if (charges->kinds[kind].totals.n_flows)
            put_kind_target(&targets, charges, kind, first_id);
    }
    /* Without a database there is an owner for each cookie, and only those listed have a link. */
    for (size_t i = 0; !has_kinds && i < DPS_MIN(charges->ranking.n, MOST_OWNERS); i++)
        put_owner_target(&targets, charges, charges->ranking.at[i], first_id, &name);
    for (size_t i = 0; has_kinds && i < charges->owners.n; i++) {
        const struct dps_owner *owner = &charges->owners.at[i];
        if (owner->totals.n_flows || owner->n_shared)
            put_owner_target(&targets, charges, owner, first_id, &name);
    }
    put_targets(out, &targets);
    dps_scratch_free(&name, out);
}
