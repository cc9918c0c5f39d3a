/* A controller repeats a flow for each switch, port or address, and with it the flow's mistake.  So
 * findings that differ only in values are folded into one. */
#include "ovs/flow/analysis/check_problems.h"

#include "base/intern.h"

static int compare_findings(const void *left, const void *right)
{
    const struct dps_check_problem *a = left, *b = right;
    return DPS_COMPARE(a->flow, b->flow)
               ?: DPS_COMPARE(a->id, b->id) ?: DPS_COMPARE(a->table.at, b->table.at);
}

static void put_kind(struct dps_buf *key, const struct dps_check_problem *finding,
                     enum dps_fault fault)
{
    const uint64_t parts[] = {
        finding->flow->table,
        fault == DPS_EMPTY_TABLE ? 0 : finding->flow->priority,
        finding->other ? finding->other->priority : 0,
        DPS_MIN(finding->mask_ids[0], finding->mask_ids[1]),
        DPS_MAX(finding->mask_ids[0], finding->mask_ids[1]),
        finding->missing_clauses,
        finding->lacks_clauses,
        finding->lacks_conj_id,
    };
    key->len = 0;
    dps_buf_put_slice(key, DPS_BYTES_OF(parts));
    dps_buf_put_slice(key, finding->table);
}

static int compare_folded(const void *left, const void *right)
{
    const struct dps_check_problem *a = left, *b = right;
    return DPS_COMPARE(a->kind, b->kind) ?: compare_findings(a, b);
}

bool dps_fold_findings(dps_check_problems *findings, enum dps_fault fault, size_t *n_folded)
{
    struct dps_intern kinds = { 0 };
    struct dps_buf key = { 0 };
    bool ok = true;
    dps_array_sort(findings, compare_findings);
    DPS_EACH (finding, findings) {
        put_kind(&key, finding, fault);
        finding->kind = dps_intern(&kinds, dps_buf_slice(&key));
        ok &= finding->kind != DPS_NO_ID && !key.failed;
    }
    dps_array_sort(findings, compare_folded);
    for (size_t i = 0, first = 0; i < findings->n; i++) {
        if (findings->at[i].kind != findings->at[first].kind)
            first = i;
        findings->at[first].n_alike++;
    }
    *n_folded = kinds.keys.n;
    dps_intern_free(&kinds);
    dps_buf_free(&key);
    return ok;
}
