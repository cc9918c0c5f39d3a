/* The mistakes in a dump, for programs. */
#include "base/json.h"
#include "flow/analysis/check.h"
#include "flow/view/view.h"

static void open_flow(struct dps_buf *buf, const char *key, const struct dps_flow *flow)
{
    dps_json_open(buf, key, '{');
    dps_json_u64(buf, "line", flow->line);
    dps_json_slice(buf, "flow", dps_flow_text(flow));
}

static void put_conjunction(struct dps_buf *buf, const struct dps_finding *finding)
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

static void put_finding(struct dps_buf *buf, enum dps_fault fault,
                        const struct dps_finding *finding)
{
    open_flow(buf, NULL, finding->flow);
    if (finding->other) {
        open_flow(buf, "other", finding->other);
        dps_json_close(buf, '}');
    } else if (fault == DPS_EMPTY_TABLE) {
        dps_json_slice(buf, "target", finding->table);
    } else {
        put_conjunction(buf, finding);
    }
    dps_json_close(buf, '}');
}

static int put_findings(struct dps_output *out, const struct dps_check *check, enum dps_fault fault,
                        struct dps_error *err)
{
    static const char *const keys[DPS_N_FAULTS] = { "shadowed", "overlaps", "empty_tables",
                                                    "conjunctions" };
    if (check->skipped[fault]) {
        dps_json_null(&out->buf, keys[fault]);
        return 0;
    }
    dps_json_open(&out->buf, keys[fault], '[');
    DPS_EACH (finding, &check->findings[fault]) {
        dps_json_next_line(&out->buf);
        int rc = dps_output_drain(out, err);
        if (rc)
            return rc;
        put_finding(&out->buf, fault, finding);
    }
    dps_json_close(&out->buf, ']');
    return 0;
}

int dps_write_flow_check_json(const struct dps_flow_view *view, struct dps_output *out,
                              struct dps_error *err)
{
    struct dps_check check;
    int rc = dps_check_make(&check, &view->dumps[0], err);
    if (!rc)
        dps_json_open(&out->buf, NULL, '{');
    for (enum dps_fault fault = 0; !rc && fault < DPS_N_FAULTS; fault++)
        rc = put_findings(out, &check, fault, err);
    if (!rc)
        dps_buf_puts(&out->buf, "}\n");
    dps_check_free(&check);
    return rc;
}
