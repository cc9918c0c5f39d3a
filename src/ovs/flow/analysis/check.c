#include "ovs/flow/analysis/check.h"

#include "ovs/flow/analysis/canonical_actions.h"
#include "ovs/flow/analysis/check_rules.h"
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/recent_actions.h"

struct check_job {
    struct dps_check *check;
    const struct dps_dump *dump;
    struct dps_action_decoder decoder;
    struct dps_buf key;
    struct dps_check_budget budget;

    /* These are of the table that is being checked. */
    struct dps_arena terms;
    struct dps_intern actions, state_masks;
    DPS_MAP(uint32_t) masks; /* The state_mask_id of each. */
    struct dps_recent_actions recent;

    /* The rules of the recent flows, or NULL where the actions' key depends on the match. */
    const struct dps_check_rule *recent_rules[DPS_RECENT_ACTIONS];
};

/* Writes the masks of all fields, or of those that hold state, to 'words', and returns those. */
static struct dps_slice mask_key(struct dps_terms match, bool only_state, uint64_t *words)
{
    size_t n = 0;
    DPS_EACH (term, &match) {
        if (!only_state || dps_slot_is_state(term->slot)) {
            words[n++] = term->slot;
            words[n++] = term->mask;
        }
    }
    return (struct dps_slice){ (const char *)words, n * sizeof *words };
}

static bool number_masks(struct check_job *job, struct dps_check_rule *rule)
{
    uint64_t words[2 * DPS_MAX_TERMS];
    const uint32_t *state_mask_id =
        dps_map_add(&job->masks, mask_key(rule->match, false, words),
                    dps_intern(&job->state_masks, mask_key(rule->match, true, words)));
    if (!state_mask_id)
        return false;
    rule->mask_id = (uint32_t)(state_mask_id - job->masks.at);
    rule->state_mask_id = *state_mask_id;
    return rule->state_mask_id != DPS_NO_ID;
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
    dps_arena_clear(&job->decoder.arena);
    struct dps_actions actions = dps_decode_actions(&job->decoder, flow);
    rule->is_clause = dps_is_clause(actions);
    rule->references = (uint8_t)dps_put_effect_key(flow, actions, &job->key);
    rule->actions = dps_intern(&job->actions, dps_buf_slice(&job->key));
    *recent = dps_actions_depend_on_match(flow) ? NULL : rule;
}

static bool read_rule(struct check_job *job, const struct dps_flow *flow,
                      struct dps_check_rule *rule)
{
    struct dps_match match;
    dps_match_read(&match, flow, NULL, NULL);
    *rule = (struct dps_check_rule){
        .flow = flow,
        .match = dps_terms_copy(dps_match_terms(&match), &job->terms),
        .conj_id = (uint32_t)dps_match_get(&match, DPS_SLOT_CONJ_ID).value,
        .selected = dps_dump_selects(job->dump, flow),
        .partial = match.partial,
    };
    read_actions(job, rule);
    return rule->match.at && rule->actions != DPS_NO_ID && !job->key.failed &&
           !job->decoder.failed && number_masks(job, rule);
}

static void find_shadow(const struct dps_rule_tree *tree, struct dps_check_rule *rule)
{
    if (!rule->selected)
        return;
    dps_budget_grant(tree->budget, 1);
    rule->shadow = dps_rule_tree_find_cover(tree, rule->match, rule->flow->priority);
    rule->shadow_unchecked = !rule->shadow && dps_budget_is_spent(tree->budget);
}

static bool report_unchecked(struct dps_check *check, const struct dps_check_rule *rule)
{
    const bool is_unchecked[DPS_N_FAULTS] = {
        [DPS_SHADOWED] = rule->shadow_unchecked,
        [DPS_OVERLAP] = rule->overlap_unchecked,
        [DPS_POSSIBLE_OVERLAP] = rule->overlap_unchecked && !rule->overlapping,
    };
    check->n_unchecked += rule->shadow_unchecked || rule->overlap_unchecked;
    for (enum dps_fault fault = 0; fault < DPS_N_FAULTS; fault++) {
        if (!is_unchecked[fault])
            continue;
        struct dps_unchecked own = { rule->flow->table };
        struct dps_unchecked *sum =
            dps_map_add(&check->unchecked[fault], DPS_BYTES_OF(own.table), own);
        if (!sum)
            return false;
        sum->n_flows++;
    }
    return true;
}

static bool report(struct dps_check *check, const struct dps_check_rule *rule)
{
    const struct dps_check_rule *other = rule->shadow ?: rule->overlapping;
    /* Two flows that name each other are one finding. */
    if (!other || (other->overlapping == rule && other < rule))
        return true;
    enum dps_fault fault = rule->shadow               ? DPS_SHADOWED
                           : rule->overlap_is_certain ? DPS_OVERLAP
                                                      : DPS_POSSIBLE_OVERLAP;
    struct dps_check_problem finding = {
        rule->flow,
        other->flow,
        .mask_ids = { other->mask_id, rule->shadow ? other->mask_id : rule->mask_id },
    };
    return dps_array_push(&check->findings[fault], finding);
}

static bool check_table(struct check_job *job, const struct dps_flow_group *table)
{
    struct dps_check *check = job->check;
    struct dps_rule_tree tree = { 0 };
    size_t n_rules = table->n_flows;
    struct dps_check_rule *rules = calloc(n_rules, sizeof *rules);
    bool ok = rules;
    for (size_t i = 0; ok && i < n_rules; i++)
        ok = read_rule(job, table->flows[i], &rules[i]);
    ok = ok && dps_rule_tree_make(&tree, rules, n_rules, &job->budget);
    for (size_t i = 0; ok && i < n_rules; i++)
        find_shadow(&tree, &rules[i]);
    ok = ok && dps_find_overlaps(rules, n_rules, &tree);
    for (size_t i = 0; ok && i < n_rules; i++)
        ok = report(check, &rules[i]) && report_unchecked(check, &rules[i]);
    if (ok && !check->skipped[DPS_INCOMPLETE_CONJUNCTION])
        ok = dps_check_conjunctions(rules, n_rules, &check->findings[DPS_INCOMPLETE_CONJUNCTION]);

    free(rules);
    job->recent = (struct dps_recent_actions){ 0 };
    dps_rule_tree_free(&tree);
    dps_arena_clear(&job->terms);
    dps_intern_free(&job->actions);
    dps_intern_free(&job->state_masks);
    dps_map_free(&job->masks);
    return ok;
}

/* Whether a flow states no table, but has an unknown key that could be one. */
static bool may_hide_its_table(struct dps_dissector *dissector, const struct dps_flow *flow)
{
    dps_dissector_start(dissector, flow);
    const dps_items *head = dps_dissect_head(dissector);
    bool has_unknown = false;
    DPS_EACH (item, head) {
        if (dps_flow_role_of(item->name) == DPS_FLOW_ROLE_TABLE)
            return false;
        has_unknown |= item->section == DPS_SECTION_UNKNOWN;
    }
    return has_unknown;
}

int dps_check_make(struct dps_check *check, const struct dps_dump *dump, struct dps_error *err)
{
    *check = (struct dps_check){ 0 };
    struct check_job job = { check, dump,
                             .budget = { .steps_per_flow = DPS_CHECK_STEPS_PER_FLOW,
                                         .steps = DPS_CHECK_SPARE_STEPS } };
    check->skipped[DPS_EMPTY_TABLE] = check->skipped[DPS_INCOMPLETE_CONJUNCTION] = dump->damages.n;
    struct dps_dissector dissector = { 0 };
    DPS_EACH (flow, &dump->flows)
        check->skipped[DPS_EMPTY_TABLE] |=
            flow->has_odd_keys && may_hide_its_table(&dissector, flow);
    job.decoder.failed = dissector.failed;
    dps_dissector_free(&dissector);

    struct dps_groups tables;
    bool ok = !dps_groups_of_dump(&tables, dump, dps_key_table, NULL, err);
    DPS_EACH (table, &tables.list)
        ok = ok && check_table(&job, table);
    dps_groups_free(&tables);
    if (!check->skipped[DPS_EMPTY_TABLE])
        ok = ok && dps_check_jumps(dump, &check->findings[DPS_EMPTY_TABLE]);
    for (enum dps_fault fault = 0; ok && fault < DPS_N_FAULTS; fault++)
        ok = dps_fold_findings(&check->findings[fault], fault, &check->n_folded[fault]);
    dps_action_decoder_free(&job.decoder);
    dps_buf_free(&job.key);
    dps_arena_free(&job.terms);
    return ok ? 0 : dps_no_memory(err);
}

void dps_check_free(struct dps_check *check)
{
    for (size_t i = 0; i < DPS_N_FAULTS; i++) {
        dps_array_free(&check->findings[i]);
        dps_map_free(&check->unchecked[i]);
    }
}
