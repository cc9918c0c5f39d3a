/* Conjunctions that can never match.  One needs all its clauses at one priority, and a flow in the
 * same table, at any priority, that matches its id. */
#include "base/map.h"
#include "ovs/flow/analysis/check_rules.h"
#include "ovs/flow/model/action.h"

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
    struct dps_action_decoder decoder;
    bool failed;
};

static void add_clause(struct conjunction_job *job, const struct dps_check_rule *rule,
                       const struct dps_action *action)
{
    if (action->is_garbled) {
        job->unsure = true;
        return;
    }
    const uint32_t key[] = { action->conjunction.id, rule->flow->priority };
    struct conjunction *sum = dps_map_add(&job->conjunctions, DPS_BYTES_OF(key),
                                          (struct conjunction){ key[0], DPS_MAX_CLAUSES });
    job->failed |= !sum || dps_intern(&job->defined, DPS_BYTES_OF(key[0])) == DPS_NO_ID;
    if (!sum)
        return;
    sum->present |= UINT64_C(1) << (action->conjunction.clause - 1);
    sum->n_clauses = DPS_MIN(sum->n_clauses, action->conjunction.n_clauses);
    if (!sum->flow && rule->selected)
        sum->flow = rule->flow;
}

static void add_rule(struct conjunction_job *job, const struct dps_check_rule *rule)
{
    if (rule->conj_id)
        job->failed |= dps_intern(&job->matched, DPS_BYTES_OF(rule->conj_id)) == DPS_NO_ID;
    else if (rule->partial && dps_slice_find(dps_flow_match(rule->flow), "conj_id"))
        job->unsure = true;

    if (!rule->is_clause)
        return;
    dps_arena_clear(&job->decoder.arena);
    struct dps_actions actions = dps_decode_actions(&job->decoder, rule->flow);
    DPS_EACH (action, &actions) {
        if (action->type == DPS_ACTION_CONJUNCTION)
            add_clause(job, rule, action);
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
        finding.missing_clauses = ~sum->present & UINT64_MAX >> (DPS_MAX_CLAUSES - sum->n_clauses);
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
    job.failed |= job.decoder.failed;
    dps_action_decoder_free(&job.decoder);
    dps_map_free(&job.conjunctions);
    dps_intern_free(&job.matched);
    dps_intern_free(&job.defined);
    return !job.failed;
}
