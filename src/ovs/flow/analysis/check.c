#include "ovs/flow/analysis/check.h"

#include "ovs/flow/analysis/canonical_actions.h"
#include "ovs/flow/analysis/check_rules.h"
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/parse/odd_keys.h"
#include "ovs/flow/recent_actions.h"

struct check_job {
    struct dps_check *check;
    const struct dps_dump *dump;
    bool *selected; /* By the index of a flow. */
    struct dps_dissector dissector;
    struct dps_buf key;
    struct dps_check_budget budget;

    /* Of the table at hand. */
    struct dps_arena terms;
    struct dps_intern actions, shapes, state_shapes;
    DPS_ARRAY(uint32_t) state_shape_of; /* By shape. */
    struct dps_recent_actions recent;
    const struct dps_check_rule
        *recent_rules[DPS_RECENT_ACTIONS]; /* NULL if of no use to another. */
};

static bool is_clause(const struct dps_flow *flow)
{
    /* Only notes may stand beside a conjunction. */
    struct dps_slice rest = dps_flow_actions(flow);
    struct dps_pair pair;
    while (dps_pair_next(&rest, &pair)) {
        if (!dps_slice_equal_nocase(pair.key, DPS_SLICE("note")))
            return dps_slice_equal_nocase(pair.key, DPS_SLICE("conjunction"));
    }
    return false;
}

/* Numbers the bits that a match has in all fields, or in those that hold state. */
static uint32_t number_masks(struct dps_intern *ids, struct dps_terms match, bool only_state)
{
    uint64_t key[2 * DPS_MAX_TERMS + 1];
    size_t n = 0;
    key[n++] = 0;
    for (const struct dps_match_term *term = match.at; term < match.at + match.n; term++) {
        if (!only_state || dps_slot_is_state(term->slot)) {
            key[n++] = term->slot;
            key[n++] = term->mask;
        }
    }
    return dps_intern(ids, (struct dps_slice){ (const char *)key, n * sizeof *key });
}

static bool find_shapes(struct check_job *job, struct dps_check_rule *rule)
{
    rule->shape = number_masks(&job->shapes, rule->match, false);
    if (rule->shape == DPS_NO_ID ||
        (rule->shape == job->state_shape_of.n &&
         !dps_array_push(&job->state_shape_of,
                         number_masks(&job->state_shapes, rule->match, true))))
        return false;
    rule->state_shape = job->state_shape_of.at[rule->shape];
    return rule->state_shape != DPS_NO_ID;
}

static void read_actions(struct check_job *job, struct dps_check_rule *rule)
{
    const struct dps_flow *flow = rule->flow;
    const struct dps_check_rule **recent = &job->recent_rules[dps_recent_actions_index(flow)];
    if (dps_recent_actions_repeat(&job->recent, flow) && *recent) {
        rule->is_clause = (*recent)->is_clause;
        rule->references = (*recent)->references;
        rule->actions = (*recent)->actions;
        return;
    }
    dps_buf_clear(&job->key);
    rule->is_clause = is_clause(flow);
    rule->references = (uint8_t)dps_put_effect_key(&job->dissector, &job->key);
    rule->actions = dps_intern(&job->actions, dps_buf_slice(&job->key));
    *recent = dps_actions_depend_on_match(flow) ? NULL : rule;
}

static bool read_rule(struct check_job *job, const struct dps_flow *flow,
                      struct dps_check_rule *rule)
{
    struct dps_match match;
    dps_dissector_start(&job->dissector, flow);
    dps_match_read(&match, &job->dissector);
    const struct dps_match_term *terms = dps_match_copy(&match, &job->terms);
    if (!terms)
        return false;
    *rule = (struct dps_check_rule){
        .flow = flow,
        .match = { terms, match.n },
        .conj_id = (uint32_t)dps_match_get(&match, DPS_FIELD_CONJ_ID).value,
        .selected = job->selected[flow - job->dump->flows.at],
        .partial = match.partial,
    };
    read_actions(job, rule);
    return rule->actions != DPS_NO_ID && !job->key.failed && !job->dissector.failed &&
           find_shapes(job, rule);
}

static void find_shadow(const struct dps_cover *cover, struct dps_check_rule *rule)
{
    if (!rule->selected)
        return;
    dps_budget_grant(cover->budget, 1);
    rule->shadow = dps_cover_find(cover, rule->match, rule->flow->priority);
    rule->shadow_unchecked = !rule->shadow && dps_budget_is_spent(cover->budget);
}

/* Tables are reported one after the other. */
static bool add_unchecked(dps_unchecked_tables *tables, const struct dps_flow *flow)
{
    if ((!tables->n || tables->at[tables->n - 1].table != flow->table) &&
        !dps_array_push(tables, (struct dps_unchecked){ flow->table }))
        return false;
    tables->at[tables->n - 1].n_flows++;
    return true;
}

static bool report_unchecked(struct dps_check *check, const struct dps_check_rule *rule)
{
    const bool is_unchecked[DPS_N_FAULTS] = {
        [DPS_SHADOWED] = rule->shadow_unchecked,
        [DPS_OVERLAP] = rule->rival_unchecked,
        [DPS_POSSIBLE_OVERLAP] = rule->rival_unchecked && !rule->rival,
    };
    check->n_unchecked += rule->shadow_unchecked || rule->rival_unchecked;
    for (enum dps_fault fault = 0; fault < DPS_N_FAULTS; fault++) {
        if (is_unchecked[fault] && !add_unchecked(&check->unchecked[fault], rule->flow))
            return false;
    }
    return true;
}

static bool report(struct dps_check *check, const struct dps_check_rule *rule)
{
    const struct dps_check_rule *other = rule->shadow ?: rule->rival;
    /* Two flows that name each other are one finding. */
    if (!other || (other->rival == rule && other < rule))
        return true;
    enum dps_fault fault = rule->shadow             ? DPS_SHADOWED
                           : rule->rival_is_certain ? DPS_OVERLAP
                                                    : DPS_POSSIBLE_OVERLAP;
    struct dps_check_problem finding = {
        rule->flow,
        other->flow,
        .shapes = { other->shape, rule->shadow ? other->shape : rule->shape },
    };
    return dps_array_push(&check->findings[fault], finding);
}

static bool check_table(struct check_job *job, const struct dps_group *table)
{
    struct dps_check *check = job->check;
    struct dps_cover cover = { 0 };
    size_t n_rules = table->n_flows;
    struct dps_check_rule *rules = calloc(n_rules, sizeof *rules);
    bool ok = rules;
    for (size_t i = 0; ok && i < n_rules; i++)
        ok = read_rule(job, table->flows[i], &rules[i]);
    ok = ok && dps_cover_make(&cover, rules, n_rules, &job->budget);
    for (size_t i = 0; ok && i < n_rules; i++)
        find_shadow(&cover, &rules[i]);
    ok = ok && dps_find_rivals(rules, n_rules, &cover);
    for (size_t i = 0; ok && i < n_rules; i++)
        ok = report(check, &rules[i]) && report_unchecked(check, &rules[i]);
    if (ok && !check->skipped[DPS_INCOMPLETE_CONJUNCTION])
        ok = dps_check_conjunctions(rules, n_rules, &check->findings[DPS_INCOMPLETE_CONJUNCTION]);

    free(rules);
    job->recent = (struct dps_recent_actions){ 0 };
    dps_cover_free(&cover);
    dps_arena_clear(&job->terms);
    dps_intern_free(&job->actions);
    dps_intern_free(&job->shapes);
    dps_intern_free(&job->state_shapes);
    job->actions = job->shapes = job->state_shapes = (struct dps_intern){ 0 };
    dps_array_free(&job->state_shape_of);
    return ok;
}

static int check_tables(struct check_job *job, struct dps_error *err)
{
    dps_flow_list flows = { 0 };
    struct dps_groups tables = { 0 };
    int rc = dps_dump_list_all(job->dump, &flows, err);
    rc = rc ?: dps_groups_make(&tables, flows.at, flows.n, dps_key_table, NULL, err);
    for (size_t i = 0; !rc && i < tables.list.n; i++)
        rc = check_table(job, &tables.list.at[i]) ? 0 : dps_no_memory(err);
    dps_groups_free(&tables);
    dps_array_free(&flows);
    return rc;
}

int dps_check_make(struct dps_check *check, const struct dps_dump *dump, struct dps_error *err)
{
    *check = (struct dps_check){ 0 };
    check->skipped[DPS_EMPTY_TABLE] =
        dump->damages.n || dps_may_hide_tables(dump->flows.at, dump->flows.n);
    check->skipped[DPS_INCOMPLETE_CONJUNCTION] = dump->damages.n;
    struct check_job job = { check, dump, calloc(dump->flows.n + 1, sizeof *job.selected),
                             .budget = { DPS_CHECK_SPARE_STEPS } };
    if (!job.selected)
        return dps_no_memory(err);
    DPS_EACH (flow, &dump->selected)
        job.selected[*flow - dump->flows.at] = true;

    int rc = check_tables(&job, err);
    if (!rc && !check->skipped[DPS_EMPTY_TABLE] &&
        !dps_check_jumps(dump, &check->findings[DPS_EMPTY_TABLE]))
        rc = dps_no_memory(err);
    for (enum dps_fault fault = 0; !rc && fault < DPS_N_FAULTS; fault++) {
        if (!dps_fold_findings(&check->findings[fault], fault, &check->n_folded[fault]))
            rc = dps_no_memory(err);
    }
    free(job.selected);
    dps_dissector_free(&job.dissector);
    dps_buf_free(&job.key);
    dps_arena_free(&job.terms);
    return rc;
}

void dps_check_free(struct dps_check *check)
{
    for (size_t i = 0; i < DPS_N_FAULTS; i++) {
        dps_array_free(&check->findings[i]);
        dps_array_free(&check->unchecked[i]);
    }
}
