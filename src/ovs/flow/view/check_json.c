/* The view "check" as JSON. */
#include "ovs/flow/view/check.h"
#include "ovs/flow/view/json_totals.h"
#include "render/json.h"

static void put_conjunction(struct dps_buf *buf, const struct dps_check_problem *problem)
{
    dps_json_u64(buf, "id", problem->id);
    dps_json_bool(buf, "missing_conj_id", problem->lacks_conj_id);
    if (problem->lacks_clauses) {
        dps_json_null(buf, "missing_clauses");
        return;
    }
    dps_json_open(buf, "missing_clauses", '[');
    DPS_EACH_BIT (clause, problem->missing_clauses)
        dps_json_u64(buf, NULL, clause + 1);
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

static void put_problem(struct dps_buf *buf, const struct dps_check_problem *problem,
                        const struct dps_owners *owners)
{
    dps_json_flow(buf, problem->flow, owners);
    if (problem->other)
        dps_json_flow_object(buf, "other", problem->other, owners);
    else if (problem->table.len)
        dps_json_slice(buf, "target", problem->table);
    else
        put_conjunction(buf, problem);
    if (problem->by_group)
        dps_json_u64(buf, "group", problem->id);
    put_alike(buf, problem);
    dps_json_close(buf, '}');
}

/* 'checks' has one for each dump.  The list is null if a bridge could not be checked for this
 * fault, and no other bridge has it. */
static int put_problems(struct dps_output *out, const struct dps_check *checks,
                        enum dps_fault fault, const struct dps_flow_view *view,
                        struct dps_error *err)
{
    bool is_unknown = false, has_findings = false;
    for (size_t i = 0; i < view->n_dumps; i++) {
        is_unknown |= checks[i].skipped[fault];
        has_findings |= checks[i].findings[fault].n > 0;
    }
    if (is_unknown && !has_findings) {
        dps_json_null(&out->buf, dps_fault_words[fault].key);
        return 0;
    }
    int rc = 0;
    dps_json_open(&out->buf, dps_fault_words[fault].key, '[');
    for (size_t k = 0; k < view->n_dumps; k++) {
        const struct dps_check_problem *problems = checks[k].findings[fault].at;
        for (size_t i = 0; !rc && i < checks[k].findings[fault].n; i += problems[i].n_alike) {
            rc = dps_json_open_entry(out, view->dumps[k].label, err);
            put_problem(&out->buf, &problems[i], dps_owners_of(view, &view->dumps[k]));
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
        dps_json_bridge(buf, dump->label);
        dps_json_string(buf, "list", dps_fault_words[fault].key);
        dps_json_slice(buf, "table", dps_dump_table_name(dump, unchecked->table, &digits));
        dps_json_u64(buf, "flows", unchecked->n_flows);
        dps_json_close(buf, '}');
    }
}

static void put_unchecked(struct dps_buf *buf, const struct dps_check *checks,
                          const struct dps_flow_view *view)
{
    bool has_unchecked = false;
    for (size_t i = 0; i < view->n_dumps; i++)
        has_unchecked |= checks[i].n_unchecked > 0;
    if (!has_unchecked)
        return;
    dps_json_open(buf, "unchecked", '[');
    for (enum dps_fault fault = 0; fault < dps_faults_shown(view); fault++) {
        for (size_t i = 0; i < view->n_dumps; i++)
            put_unchecked_tables(buf, &checks[i].unchecked[fault], fault, &view->dumps[i]);
    }
    dps_json_close(buf, ']');
}

static int print_json(const struct dps_flow_view *view, const struct dps_check *checks,
                      struct dps_output *out, struct dps_error *err)
{
    int rc = 0;
    dps_json_open_view(&out->buf, view);
    for (enum dps_fault fault = 0; !rc && fault < dps_faults_shown(view); fault++)
        rc = put_problems(out, checks, fault, view, err);
    put_unchecked(&out->buf, checks, view);
    dps_buf_puts(&out->buf, "}\n");
    return rc;
}

int dps_write_flow_check_json(const struct dps_flow_view *view, struct dps_output *out,
                              struct dps_error *err)
{
    return dps_check_and_print(view, print_json, out, err);
}
