/* The mistakes in a dump, for people. */
#include "flow/analysis/check.h"

#include "base/units.h"
#include "flow/view/outline.h"

static const char *const titles[DPS_N_FAULTS] = { "Shadowed flows", "Overlaps",
                                                  "Jumps to empty tables",
                                                  "Incomplete conjunctions" };

static void describe_conjunction(struct dps_buf *text, const struct dps_finding *finding)
{
    const char *separator = " ";
    dps_buf_printf(text, "is part of conjunction %u, which lacks", finding->id);
    if (finding->lacks_clauses)
        dps_buf_puts(text, " all clauses");
    for (uint64_t rest = finding->missing_clauses; rest; rest &= rest - 1) {
        dps_buf_printf(text, "%sclause %d", separator, __builtin_ctzll(rest) + 1);
        separator = ", ";
    }
    if (finding->lacks_conj_id)
        dps_buf_printf(text, "%sa flow with conj_id=%u", separator, finding->id);
}

/* Its detail is the fault. */
static void paint_finding(struct dps_painter *painter, const struct dps_outline *outline,
                          const struct dps_outline_row *row)
{
    const struct dps_finding *finding = row->subject;
    struct dps_buf text = { 0 };
    dps_buf_printf(&text, "line %u ", finding->flow->line);
    if (row->detail == DPS_SHADOWED)
        dps_buf_printf(&text, "is shadowed by line %u", finding->other->line);
    else if (row->detail == DPS_OVERLAP)
        dps_buf_printf(&text, "overlaps line %u", finding->other->line);
    else if (row->detail == DPS_EMPTY_TABLE)
        dps_buf_printf(&text, "goes to table %.*s", DPS_SLICE_ARGS(finding->table));
    else
        describe_conjunction(&text, finding);
    dps_pen_write(&painter->pen, (struct dps_ink){ .bold = true }, dps_buf_slice(&text));
    painter->pen.buf->failed |= text.failed;
    dps_buf_free(&text);
}

static void add_findings(struct dps_outline *outline, enum dps_fault fault,
                         const dps_findings *findings)
{
    if (findings->n)
        dps_outline_add_title(outline, titles[fault]);
    DPS_EACH (finding, findings) {
        dps_outline_add(outline, (struct dps_outline_row){ paint_finding, finding, fault, 1 });
        dps_outline_add_flows(outline, 2, &finding->flow, 1);
        dps_outline_add_flows(outline, 2, &finding->other, finding->other ? 1 : 0);
    }
}

static int write_dump(struct dps_outline *outline, struct dps_output *out, struct dps_error *err)
{
    struct dps_check check;
    int rc = dps_check_make(&check, outline->dump, err);
    for (enum dps_fault fault = 0; !rc && fault < DPS_N_FAULTS; fault++) {
        struct dps_human count = dps_human_exact(check.findings[fault].n);
        dps_buf_printf(&out->buf, "%-24s %s\n", titles[fault],
                       check.skipped[fault] ? "unknown: a flow is damaged" : count.text);
        add_findings(outline, fault, &check.findings[fault]);
    }
    if (!rc && outline->rows.n)
        dps_buf_putc(&out->buf, '\n');
    rc = rc ?: dps_outline_write(outline, out, err);
    dps_check_free(&check);
    return rc;
}

int dps_write_flow_check(const struct dps_flow_view *view, struct dps_output *out,
                         struct dps_error *err)
{
    return dps_outline_each(view, write_dump, out, err);
}
