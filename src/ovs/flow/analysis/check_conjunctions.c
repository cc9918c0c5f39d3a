/* Conjunctions that can never match.  One needs all its clauses at one priority, and a flow in the
 * same table, at any priority, that matches its id. */
#include "ovs/flow/analysis/check_rules.h"

#define MAX_CLAUSES 64

struct clause {
    uint32_t id;
    uint8_t k, n;
    const struct dps_check_rule *rule;
};

struct conjunction_job {
    DPS_ARRAY(struct clause) clauses;
    struct dps_intern matched,
        defined; /* The ids that conj_id matches, and those that have clauses. */
    bool unsure; /* An id or a clause is blanked out. */
    bool failed;
};

static bool read_clause(struct dps_slice text, struct clause *clause)
{
    uint64_t id, k, n;
    if (!dps_read_u64(dps_slice_trim(dps_slice_cut(&text, ',')), &id) ||
        !dps_read_u64(dps_slice_trim(dps_slice_cut(&text, '/')), &k) ||
        !dps_read_u64(dps_slice_trim(text), &n) || id > UINT32_MAX || !k || k > n ||
        n > MAX_CLAUSES)
        return false;
    *clause = (struct clause){ (uint32_t)id, (uint8_t)k, (uint8_t)n };
    return true;
}

static void add_rule(struct conjunction_job *job, const struct dps_check_rule *rule)
{
    if (rule->conj_id)
        job->failed |= dps_intern(&job->matched, DPS_BYTES_OF(rule->conj_id)) == DPS_NO_ID;
    else if (rule->partial && dps_slice_find(dps_flow_match(rule->flow), "conj_id"))
        job->unsure = true;

    struct dps_slice rest = dps_flow_actions(rule->flow);
    for (struct dps_pair pair; rule->is_clause && dps_pair_next(&rest, &pair);) {
        struct clause clause;
        if (!dps_slice_equal_nocase(pair.key, DPS_SLICE("conjunction")))
            continue;
        if (!read_clause(pair.value, &clause)) {
            job->unsure = true;
            continue;
        }
        clause.rule = rule;
        job->failed |= !dps_array_push(&job->clauses, clause) ||
                       dps_intern(&job->defined, DPS_BYTES_OF(clause.id)) == DPS_NO_ID;
    }
}

static int compare_conjunctions(const struct clause *a, const struct clause *b)
{
    return DPS_COMPARE(a->id, b->id)
               ?: DPS_COMPARE(a->rule->flow->priority, b->rule->flow->priority);
}

static int compare_clauses(const void *left, const void *right)
{
    const struct clause *a = left, *b = right;
    return compare_conjunctions(a, b) ?: DPS_COMPARE(a->rule, b->rule);
}

/* Judges the conjunction whose clauses start at 'first', and returns where the next starts. */
static size_t judge(struct conjunction_job *job, size_t first, dps_findings *findings)
{
    const struct clause *clauses = job->clauses.at;
    struct dps_check_problem finding = { .id = clauses[first].id };
    uint64_t present = 0;
    unsigned n = MAX_CLAUSES;
    size_t i = first;
    for (; i < job->clauses.n && !compare_conjunctions(&clauses[first], &clauses[i]); i++) {
        present |= UINT64_C(1) << (clauses[i].k - 1);
        n = DPS_MIN(n, clauses[i].n);
        if (!finding.flow && clauses[i].rule->selected)
            finding.flow = clauses[i].rule->flow;
    }
    finding.missing_clauses = ~present & UINT64_MAX >> (MAX_CLAUSES - n);
    /* Every flow that leaves conj_id open matches the id 0. */
    finding.lacks_conj_id =
        finding.id && dps_intern_find(&job->matched, DPS_BYTES_OF(finding.id)) == DPS_NO_ID;
    if (finding.flow && (finding.missing_clauses || finding.lacks_conj_id))
        job->failed |= !dps_array_push(findings, finding);
    return i;
}

bool dps_check_conjunctions(const struct dps_check_rule *rules, size_t n_rules,
                            dps_findings *findings)
{
    struct conjunction_job job = { 0 };
    for (size_t i = 0; i < n_rules; i++)
        add_rule(&job, &rules[i]);
    dps_array_sort(&job.clauses, compare_clauses);
    for (size_t i = 0; !job.unsure && i < job.clauses.n;)
        i = judge(&job, i, findings);
    for (const struct dps_check_rule *rule = rules; !job.unsure && rule < rules + n_rules; rule++) {
        struct dps_check_problem finding = { rule->flow, .id = rule->conj_id,
                                             .lacks_clauses = true };
        if (rule->selected && rule->conj_id &&
            dps_intern_find(&job.defined, DPS_BYTES_OF(rule->conj_id)) == DPS_NO_ID)
            job.failed |= !dps_array_push(findings, finding);
    }
    dps_array_free(&job.clauses);
    dps_intern_free(&job.matched);
    dps_intern_free(&job.defined);
    return !job.failed;
}
