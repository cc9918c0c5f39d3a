/* Conjunctions that can never match.  One needs all its clauses at one priority, and a flow in the
 * same table, at any priority, that matches its id. */
#include "base/map.h"
#include "ovs/flow/analysis/check_rules.h"

#define MAX_CLAUSES 64

/* The clauses with one id and priority. */
struct conjunction {
    uint32_t id;
    unsigned n_clauses;          /* The fewest that any of them says that there are. */
    uint64_t present;            /* The lowest bit is clause 1. */
    const struct dps_flow *flow; /* The first selected flow that has one of them, or NULL. */
};

struct conjunction_job {
    DPS_MAP(struct conjunction) conjunctions;
    struct dps_intern matched, defined; /* The ids in conj_id, and those in clauses. */
    bool unsure;                        /* An id or a clause is blanked out. */
    bool failed;
};

/* 'text' is the ID,K/N of conjunction(ID,K/N). */
static void add_clause(struct conjunction_job *job, const struct dps_check_rule *rule,
                       struct dps_slice text)
{
    uint64_t id, k, n;
    if (!dps_read_u64(dps_slice_trim(dps_slice_cut(&text, ',')), &id) ||
        !dps_read_u64(dps_slice_trim(dps_slice_cut(&text, '/')), &k) ||
        !dps_read_u64(dps_slice_trim(text), &n) || id > UINT32_MAX || !k || k > n ||
        n > MAX_CLAUSES) {
        job->unsure = true;
        return;
    }
    const uint32_t key[] = { (uint32_t)id, rule->flow->priority };
    struct conjunction *sum = dps_map_add(&job->conjunctions, DPS_BYTES_OF(key),
                                          (struct conjunction){ key[0], MAX_CLAUSES });
    job->failed |= !sum || dps_intern(&job->defined, DPS_BYTES_OF(key[0])) == DPS_NO_ID;
    if (!sum)
        return;
    sum->present |= UINT64_C(1) << (k - 1);
    sum->n_clauses = DPS_MIN(sum->n_clauses, (unsigned)n);
    if (!sum->flow && rule->selected)
        sum->flow = rule->flow;
}

static void add_rule(struct conjunction_job *job, const struct dps_check_rule *rule)
{
    if (rule->conj_id)
        job->failed |= dps_intern(&job->matched, DPS_BYTES_OF(rule->conj_id)) == DPS_NO_ID;
    else if (rule->partial && dps_slice_find(dps_flow_match(rule->flow), "conj_id"))
        job->unsure = true;

    struct dps_slice rest = dps_flow_actions(rule->flow);
    for (struct dps_kv pair; rule->is_clause && dps_kv_next(&rest, &pair);) {
        if (dps_word_in(pair.key, "conjunction"))
            add_clause(job, rule, pair.value);
    }
}

bool dps_check_conjunctions(const struct dps_check_rule *rules, size_t n_rules,
                            dps_check_problems *findings)
{
    struct conjunction_job job = { 0 };
    for (size_t i = 0; i < n_rules; i++)
        add_rule(&job, &rules[i]);
    DPS_EACH (sum, &job.conjunctions) {
        struct dps_check_problem finding = { sum->flow, .id = sum->id };
        finding.missing_clauses = ~sum->present & UINT64_MAX >> (MAX_CLAUSES - sum->n_clauses);
        /* Every flow that wildcards conj_id matches the id 0. */
        finding.lacks_conj_id =
            sum->id && dps_intern_find(&job.matched, DPS_BYTES_OF(sum->id)) == DPS_NO_ID;
        if (!job.unsure && sum->flow && (finding.missing_clauses || finding.lacks_conj_id))
            job.failed |= !dps_array_push(findings, finding);
    }
    for (const struct dps_check_rule *rule = rules; !job.unsure && rule < rules + n_rules; rule++) {
        struct dps_check_problem finding = { rule->flow, .id = rule->conj_id,
                                             .lacks_clauses = true };
        if (rule->selected && rule->conj_id &&
            dps_intern_find(&job.defined, DPS_BYTES_OF(rule->conj_id)) == DPS_NO_ID)
            job.failed |= !dps_array_push(findings, finding);
    }
    dps_map_free(&job.conjunctions);
    dps_intern_free(&job.matched);
    dps_intern_free(&job.defined);
    return !job.failed;
}
