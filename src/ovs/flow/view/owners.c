/* The view "owners" as text: the flows of each bridge by kind of owner, and by owner. */
#include "ovs/flow/view/owners.h"

#include <math.h>

#include "render/wrap.h"

#define MOST_OWNERS 20

/* Ports and switches come in hundreds of one size, and would leave no room for the other kinds.  So
 * beyond the first few of a kind, only an owner with a large share is listed. */
#define MOST_OF_A_KIND 5
#define LARGE_SHARE 0.02

static struct dps_human whole(double count)
{
    return dps_human_exact((uint64_t)count);
}

/* The columns that both tables start with. */
#define TOTALS_COLUMNS                                                              \
    [0] = { NULL, "flows", whole, 9 }, [1] = { NULL, "share", dps_human_share, 6 }, \
    [2] = { NULL, "packets", dps_human_count, 7 }, [3] = { NULL, "never hit", whole, 9 }

/* 'sixth' is not used in a table of five columns. */
static void print_row(struct dps_owners_printer *printer, const struct dps_flow_totals *totals,
                      struct dps_result_cell fifth, struct dps_result_cell sixth)
{
    double share = (double)totals->n_flows / (double)printer->charges->totals.n_flows;
    double packets = totals->n_counted ? (double)totals->packets : NAN;
    double n_never_hit = totals->n_counted ? (double)(totals->n_counted - totals->n_hit) : NAN;
    DPS_PRINT_ROW(&printer->tables, { .number = (double)totals->n_flows }, { .number = share },
                  { .number = packets }, { .number = n_never_hit }, fifth, sixth);
}

void dps_print_owner_kinds(struct dps_owners_printer *printer)
{
    static const struct dps_result_column columns[] = { TOTALS_COLUMNS,
                                                        { NULL, "objects", whole, 7 },
                                                        { NULL, "kind" } };
    const struct dps_charges *charges = printer->charges;
    if (!dps_charges_have_kinds(charges))
        return;
    struct dps_owner_kind_sum kinds[DPS_N_OWNER_KINDS];
    memcpy(kinds, charges->kinds, sizeof kinds);
    printer->tables.table =
        (struct dps_result_table){ .title = "Flows by kind of owner", DPS_RESULT_COLUMNS(columns) };
    for (size_t i = 0, n = dps_rank_owner_kinds(kinds); i < n; i++) {
        struct dps_human link =
            dps_human_printf("kind_%zu_%s", printer->first_id, dps_owner_kind_key(kinds[i].kind));
        print_row(
            printer, &kinds[i].totals,
            (struct dps_result_cell){ .number = (double)kinds[i].n_owners },
            (struct dps_result_cell){ dps_owner_kind_name(kinds[i].kind), .link = link.text });
    }
    dps_print_table_end(&printer->tables);
}

void dps_print_owners(struct dps_owners_printer *printer)
{
    static const struct dps_result_column columns[] = {
        TOTALS_COLUMNS, { NULL, "owner", .overflow = DPS_OVERFLOW_WRAP }
    };
    const struct dps_charges *charges = printer->charges;
    struct dps_table_printer *tables = &printer->tables;
    tables->table = (struct dps_result_table){ .title = "Owners with the most flows",
                                               DPS_RESULT_COLUMNS(columns) };
    bool has_one_kind = !dps_charges_have_kinds(charges);
    size_t n_of_kind[DPS_N_OWNER_KINDS] = { 0 };
    bool has_skipped = false;
    struct dps_buf text = { 0 };
    for (size_t i = 0; i < charges->ranking.n && tables->n_rows < printer->most_owners; i++) {
        const struct dps_owner *owner = charges->ranking.at[i];
        bool is_large =
            (double)owner->totals.n_flows >= LARGE_SHARE * (double)charges->totals.n_flows;
        if (n_of_kind[owner->kind]++ >= printer->most_of_a_kind && !is_large && !has_one_kind) {
            has_skipped = true;
            continue;
        }
        dps_put_owner(&text, owner);
        if (owner->n_shared)
            dps_buf_printf(&text, ", which shares %s more", dps_human_exact(owner->n_shared).text);
        struct dps_human link =
            dps_human_printf("owner_%zu", printer->first_id + (size_t)(owner - charges->owners.at));
        print_row(printer, &owner->totals,
                  (struct dps_result_cell){ dps_scratch_take(&text), .link = link.text },
                  (struct dps_result_cell){ 0 });
    }
    if (tables->n_rows < charges->ranking.n) {
        dps_buf_puts(&text, dps_human_more(charges->ranking.n - tables->n_rows).text);
        if (has_skipped)
            dps_buf_printf(&text, " (below %.0f%%, only %zu of a kind are listed)",
                           100 * LARGE_SHARE, printer->most_of_a_kind);
        dps_buf_puts(&text, printer->more_hint);
        tables->table.note = dps_scratch_take(&text);
    }
    dps_print_table_end(tables);
    dps_scratch_free(&text, tables->out);
}

const char *dps_owners_lack_note(const struct dps_charges *charges)
{
    static const char *const notes[] = {
        [DPS_LACKS_NORTHBOUND] = "Without this deployment's Northbound database (--ovnnb-db), "
                                 "kinds and names are read from the logical flows.",
        [DPS_LACKS_SOUTHBOUND] = "Without OVN's databases the owners are unknown, so flows are "
                                 "grouped by cookie and table. If these are OVN's flows, add "
                                 "--ovnsb-db and --ovnnb-db, or -d on a host that reaches them.",
        [DPS_LACKS_COOKIES] = "The Southbound database has no cookie of this bridge, so the owners "
                              "are unknown, and flows are grouped by cookie and table.",
    };
    return charges->totals.n_flows ? notes[charges->lack] : NULL;
}

static void put_title(struct dps_buf *out, const struct dps_flow_view *view,
                      const struct dps_dump *dump, const struct dps_charges *charges)
{
    dps_text_put_styled(out, DPS_BOLD, dps_dump_short_name(dump));
    dps_buf_printf(out, ": %s", dps_human_counted(charges->totals.n_flows, "flow").text);
    if (view->filtered)
        dps_buf_printf(out, ", chosen by a filter from %s", dps_human_exact(dump->flows.n).text);
    if (dump->damages.n)
        dps_buf_printf(out, "; %s damaged and skipped", dps_human_exact(dump->damages.n).text);
    dps_text_end_line(out);
}

static void put_counter_note(const struct dps_owners_printer *printer)
{
    const struct dps_charges *charges = printer->charges;
    if (!charges->totals.n_flows)
        return;
    struct dps_buf note = { 0 };
    dps_buf_puts(&note, charges->totals.n_counted ? "A packet counts in each flow that it hits."
                                                  : "The dump has no counters.");
    if (charges->totals.n_counted && charges->n_clauses)
        dps_buf_printf(&note, " Clauses of conjunctions (%s here) count none, even if in use.",
                       dps_human_exact(charges->n_clauses).text);
    dps_buf_putc(printer->tables.out, '\n');
    dps_print_note(&printer->tables, dps_scratch_take(&note));
    dps_scratch_free(&note, printer->tables.out);
}

static int compare_sizes(const void *left, const void *right)
{
    const struct dps_dump *a = *(const struct dps_dump *const *)left;
    const struct dps_dump *b = *(const struct dps_dump *const *)right;
    int order = a->input_name == b->input_name ? DPS_COMPARE(b->selected.n, a->selected.n) : 0;
    return order ?: DPS_COMPARE(a, b);
}

int dps_list_largest_first(dps_dump_list *dumps, const struct dps_flow_view *view,
                           struct dps_error *err)
{
    for (size_t i = 0; i < view->n_dumps; i++) {
        if (!dps_array_push(dumps, &view->dumps[i]))
            return dps_no_memory(err);
    }
    if (view->kind == DPS_OPENFLOW)
        dps_array_sort(dumps, compare_sizes);
    return 0;
}

int dps_write_flow_owners(const struct dps_flow_view *view, struct dps_output *out,
                          struct dps_error *err)
{
    struct dps_buf text = { 0 };
    dps_dump_list dumps = { 0 };
    int rc = dps_list_largest_first(&dumps, view, err);
    for (size_t i = 0; !rc && i < dumps.n; i++) {
        const struct dps_dump *dump = dumps.at[i];
        struct dps_charges charges;
        struct dps_owners_printer printer = {
            { &text, DPS_AS_TEXT, .width = view->width ?: DPS_PAGE_WIDTH, .is_roomy = true },
            &charges,
            .most_owners = view->shows_all ? SIZE_MAX : MOST_OWNERS,
            .most_of_a_kind = view->shows_all ? SIZE_MAX : MOST_OF_A_KIND,
            .more_hint = ": see --all",
        };
        rc = dps_charges_make(&charges, dump, dps_owners_of(view, dump), err);
        if (!rc) {
            dps_buf_puts(&text, i ? "\n" : "");
            put_title(&text, view, dump, &charges);
            if (dps_owners_lack_note(&charges))
                dps_print_note(&printer.tables, dps_owners_lack_note(&charges));
            dps_print_owner_kinds(&printer);
            dps_print_owners(&printer);
            put_counter_note(&printer);
        }
        dps_charges_free(&charges);
    }
    dps_array_free(&dumps);
    dps_text_paint(&out->buf, &text, out->color);
    dps_scratch_free(&text, &out->buf);
    return rc;
}
