/* The mistakes in a dump, for programs. */
#include "ovs/flow/view/check.h"
#include "ovs/flow/view/json_totals.h"
#include "render/json.h"

static const char *const keys[DPS_N_FAULTS] = { "shadowed", "overlaps", "empty_tables",
                                                "conjunctions", "possible_overlaps" };

static void put_conjunction(struct dps_buf *buf, const struct dps_check_problem *finding)
{
    dps_json_u64(buf, "id", finding->id);
    dps_json_bool(buf, "missing_conj_id", finding->lacks_conj_id);
    if (finding->lacks_clauses) {
        dps_json_null(buf, "missing_clauses");
        return;
    }
    dps_json_open(buf, "missing_clauses", '[');
    for (uint64_t rest = finding->missing_clauses; rest; rest &= rest - 1)
        dps_json_i64(buf, NULL, __builtin_ctzll(rest) + 1);
    dps_json_close(buf, ']');
}

static void put_alike(struct dps_buf *buf, const struct dps_check_problem *first)
{
    dps_json_u64(buf, "count", first->n_alike);
    dps_json_open(buf, "alike", '[');
    for (const struct dps_check_problem *alike = first + 1; alike < first + first->n_alike;
         alike++) {
        dps_json_open(buf, NULL, '{');
        dps_json_u64(buf, "line", alike->flow->line);
        if (alike->other)
            dps_json_u64(buf, "other_line", alike->other->line);
        else if (!alike->table.len)
            dps_json_u64(buf, "id", alike->id);
        dps_json_close(buf, '}');
    }
    dps_json_close(buf, ']');
}

static void put_finding(struct dps_buf *buf, const struct dps_check_problem *finding,
                        const struct dps_flow_view *view, const struct dps_dump *dump)
{
    const struct dps_owners *owners = dps_owners_of(view, dump);
    dps_json_open(buf, NULL, '{');
    dps_json_bridge(buf, dump);
    dps_json_flow(buf, finding->flow, owners);
    if (finding->other) {
        dps_json_open(buf, "other", '{');
        dps_json_flow(buf, finding->other, owners);
        dps_json_close(buf, '}');
    } else if (finding->table.len) {
        dps_json_slice(buf, "target", finding->table);
    } else {
        put_conjunction(buf, finding);
    }
    put_alike(buf, finding);
    dps_json_close(buf, '}');
}

/* 'checks' is by dump.  A list is unknown if that of a bridge is, and no other has a finding. */
static int put_findings(struct dps_output *out, const struct dps_check *checks,
                        enum dps_fault fault, const struct dps_flow_view *view,
                        struct dps_error *err)
{
    bool is_unknown = false, has_findings = false;
    for (size_t i = 0; i < view->n_dumps; i++) {
        is_unknown |= checks[i].skipped[fault];
        has_findings |= checks[i].findings[fault].n > 0;
    }
    if (is_unknown && !has_findings) {
        dps_json_null(&out->buf, keys[fault]);
        return 0;
    }
    int rc = 0;
    dps_json_open(&out->buf, keys[fault], '[');
    for (size_t k = 0; k < view->n_dumps; k++) {
        const dps_findings *findings = &checks[k].findings[fault];
        for (size_t i = 0; !rc && i < findings->n; i += findings->at[i].n_alike) {
            dps_json_next_line(&out->buf);
            rc = dps_output_drain(out, err);
            put_finding(&out->buf, &findings->at[i], view, &view->dumps[k]);
        }
    }
    dps_json_close(&out->buf, ']');
    return rc;
}

static void put_unchecked_tables(struct dps_buf *buf, const dps_unchecked_tables *tables,
                                 enum dps_fault fault, const struct dps_dump *dump)
{
    DPS_EACH (unchecked, tables) {
        struct dps_table_digits digits;
        dps_json_open(buf, NULL, '{');
        dps_json_bridge(buf, dump);
        dps_json_slice(buf, "list", dps_slice_of(keys[fault]));
        dps_json_slice(buf, "table", dps_dump_table_name(dump, unchecked->table, &digits));
        dps_json_u64(buf, "flows", unchecked->n_flows);
        dps_json_close(buf, '}');
    }
}

static void put_unchecked(struct dps_buf *buf, const struct dps_check *checks,
                          const struct dps_flow_view *view)
{
    dps_json_open(buf, "unchecked", '[');
    for (enum dps_fault fault = 0; fault < dps_faults_shown(view); fault++) {
        for (size_t i = 0; i < view->n_dumps; i++)
            put_unchecked_tables(buf, &checks[i].unchecked[fault], fault, &view->dumps[i]);
    }
    dps_json_close(buf, ']');
}

int dps_write_flow_check_json(const struct dps_flow_view *view, struct dps_output *out,
                              struct dps_error *err)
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
    if (!rc)
        dps_json_open_view(&out->buf, view);
    for (enum dps_fault fault = 0; !rc && fault < dps_faults_shown(view); fault++)
        rc = put_findings(out, checks, fault, view, err);
    if (!rc && n_unchecked)
        put_unchecked(&out->buf, checks, view);
    if (!rc)
        dps_buf_puts(&out->buf, "}\n");
    for (size_t i = 0; i < view->n_dumps; i++)
        dps_check_free(&checks[i]);
    free(checks);
    return rc ?: dps_check_fail_unfinished(out, n_unchecked, err);
}
