/* The view "check" as text: a count of each fault, then the findings with their flows. */
#include "ovs/flow/view/check.h"

#include "ovs/flow/view/outline.h"
#include "render/finding.h"
#include "render/text.h"

const struct dps_fault_words dps_fault_words[DPS_N_FAULTS] = {
    [DPS_SHADOWED] = { "shadowed", "Shadowed flows" },
    [DPS_OVERLAP] = { "overlaps", "Overlaps" },
    [DPS_EMPTY_TABLE] = { "empty_tables", "Jumps to empty tables" },
    [DPS_INCOMPLETE_CONJUNCTION] = { "conjunctions", "Incomplete conjunctions" },
    [DPS_POSSIBLE_OVERLAP] = { "possible_overlaps", "Possible overlaps" },
};

#define MOST_LINES_NAMED 3
#define MOST_TABLES_NAMED 5

/* "12 flows in tables 3, 4 were not checked" */
static void put_unchecked(struct dps_buf *out, const struct dps_dump *dump,
                          const dps_unchecked_tables *tables)
{
    size_t n_flows = 0;
    DPS_EACH (table, tables)
        n_flows += table->n_flows;
    dps_buf_printf(out, "%s in table%s", dps_human_counted(n_flows, "flow").text,
                   dps_plural(tables->n));
    for (size_t i = 0; i < DPS_MIN(tables->n, MOST_TABLES_NAMED); i++) {
        struct dps_table_digits digits;
        dps_buf_puts(out, i ? ", " : " ");
        dps_text_put_slice(out, dps_dump_table_name(dump, tables->at[i].table, &digits));
    }
    dps_put_more(out, tables->n, MOST_TABLES_NAMED);
    dps_buf_printf(out, " %s not checked", n_flows == 1 ? "was" : "were");
}

int dps_check_and_print(const struct dps_flow_view *view, dps_check_printer *print,
                        struct dps_output *out, struct dps_error *err)
{
    struct dps_check *checks = calloc(view->n_dumps, sizeof *checks);
    if (!checks)
        return dps_no_memory(err);
    size_t n_unchecked = 0;
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++) {
        rc = dps_check_make(&checks[i], &view->dumps[i], err);
        n_unchecked += checks[i].n_unchecked;
    }
    rc = rc ?: print(view, checks, out, err);
    for (size_t i = 0; i < view->n_dumps; i++)
        dps_check_free(&checks[i]);
    free(checks);
    if (rc || !n_unchecked)
        return rc;
    return dps_output_commit(out, err)
               ?: dps_reject(
                      err, -E2BIG,
                      "findings may be missing: %s flow%s not checked, because the search reached "
                      "its limit of %s comparisons a flow and %d million more (check them in "
                      "parts, with -f)",
                      dps_human_exact(n_unchecked).text, n_unchecked == 1 ? " was" : "s were",
                      dps_human_exact(DPS_CHECK_STEPS_PER_FLOW).text,
                      DPS_CHECK_SPARE_STEPS / 1000000);
}

static void describe_conjunction(struct dps_buf *text, const struct dps_check_problem *problem)
{
    const char *separator = " ";
    dps_buf_printf(text, "is part of conjunction %u, which lacks", problem->id);
    if (problem->lacks_clauses)
        dps_buf_puts(text, " all clauses");
    for (uint64_t rest = problem->missing_clauses; rest; rest &= rest - 1) {
        dps_buf_printf(text, "%sclause %d", separator, __builtin_ctzll(rest) + 1);
        separator = ", ";
    }
    if (problem->lacks_conj_id)
        dps_buf_printf(text, "%sa flow with conj_id=%u", separator, problem->id);
}

static void describe_alike(struct dps_buf *text, const struct dps_check_problem *first)
{
    size_t n_more = first->n_alike - 1;
    if (n_more)
        dps_buf_printf(text, "%s more like it: line%s", dps_human_exact(n_more).text,
                       dps_plural(n_more));
    for (size_t i = 1; i <= DPS_MIN(n_more, MOST_LINES_NAMED); i++)
        dps_buf_printf(text, "%s %u", i > 1 ? "," : "", first[i].flow->line);
    dps_buf_puts(text, n_more > MOST_LINES_NAMED ? ", ..." : "");
}

/* Adds the finding for a problem and for those that are folded into it. */
static void add_finding(struct dps_findings *findings, enum dps_fault fault,
                        const struct dps_check_problem *problem)
{
    struct dps_buf *title = &findings->title;
    dps_buf_printf(&findings->subject, "line %u", problem->flow->line);
    dps_buf_printf(title, "line %u ", problem->flow->line);
    if (fault == DPS_SHADOWED)
        dps_buf_printf(title, "is shadowed by line %u", problem->other->line);
    else if (problem->other)
        dps_buf_printf(title, "overlaps line %u", problem->other->line);
    else if (fault == DPS_EMPTY_TABLE)
        dps_buf_printf(title, "goes to table %.*s", DPS_SLICE_ARGS(problem->table));
    else
        describe_conjunction(title, problem);
    if (problem->by_group)
        dps_buf_printf(title, " by group %u", problem->id);
    describe_alike(&findings->evidence, problem);
    dps_findings_add(
        findings, (struct dps_finding){ .kind = dps_fault_words[fault].key, .severity = DPS_HINT });
}

/* The row's detail is the index of its finding in the outline's context. */
static void paint_finding(struct dps_painter *painter, const struct dps_outline *outline,
                          const struct dps_outline_row *row)
{
    const struct dps_findings *findings = outline->context;
    struct dps_buf styled = { 0 };
    dps_finding_put_line(&styled, &findings->list.at[row->detail]);
    dps_text_paint(painter->pen.buf, &styled, painter->pen.theme);
    dps_buf_free(&styled);
}

static void add_rows(struct dps_outline *outline, struct dps_findings *findings,
                     const struct dps_check *check, enum dps_fault fault)
{
    const struct dps_check_problem *problems = check->findings[fault].at;
    if (check->findings[fault].n)
        dps_outline_add_title(outline, dps_fault_words[fault].title);
    for (size_t i = 0; i < check->findings[fault].n; i += problems[i].n_alike) {
        DPS_OUTLINE_ADD(outline, paint_finding, .detail = findings->list.n, .depth = 1);
        add_finding(findings, fault, &problems[i]);
        dps_outline_add_flows(outline, 2, &problems[i].flow, 1);
        dps_outline_add_flows(outline, 2, &problems[i].other, problems[i].other ? 1 : 0);
    }
    outline->failed |= findings->failed;
}

static void put_count(struct dps_buf *out, const struct dps_dump *dump,
                      const struct dps_check *check, enum dps_fault fault)
{
    size_t n = check->findings[fault].n, n_folded = check->n_folded[fault];
    const dps_unchecked_tables *unchecked = &check->unchecked[fault];
    dps_buf_printf(out, "%-24s ", dps_fault_words[fault].title);
    if (check->skipped[fault] || (unchecked->n && !n))
        dps_buf_puts(out, "unknown");
    else
        dps_buf_printf(out, "%s%s", unchecked->n ? "at least " : "", dps_human_exact(n).text);
    if (n_folded < n)
        dps_buf_printf(out, ", of %s", dps_human_counted(n_folded, "kind").text);
    if (check->skipped[fault]) {
        dps_buf_puts(out, dump->damages.n ? ": a flow is damaged"
                                          : ": a flow with an unknown key may be in any table");
    } else if (unchecked->n) {
        dps_buf_puts(out, ": ");
        put_unchecked(out, dump, unchecked);
    }
    dps_buf_putc(out, '\n');
}

static int print_text(const struct dps_flow_view *view, const struct dps_check *checks,
                      struct dps_output *out, struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++) {
        struct dps_findings findings = { 0 };
        struct dps_outline outline = { view, &view->dumps[i], .context = &findings };
        if (outline.dump->label)
            dps_outline_put_heading(&outline, DPS_SLICE(""), out);
        for (enum dps_fault fault = 0; fault < dps_faults_shown(view); fault++) {
            put_count(&out->buf, outline.dump, &checks[i], fault);
            add_rows(&outline, &findings, &checks[i], fault);
        }
        if (!view->show_possible && checks[i].findings[DPS_POSSIBLE_OVERLAP].n)
            dps_buf_puts(
                &out->buf,
                "--possible adds the overlaps that other flows may keep packets out of.\n");
        dps_buf_puts(&out->buf, outline.rows.n ? "\n" : "");
        rc = dps_outline_write(&outline, out, err);
        dps_outline_free(&outline);
        dps_findings_free(&findings);
    }
    return rc;
}

int dps_write_flow_check(const struct dps_flow_view *view, struct dps_output *out,
                         struct dps_error *err)
{
    return dps_check_and_print(view, print_text, out, err);
}
