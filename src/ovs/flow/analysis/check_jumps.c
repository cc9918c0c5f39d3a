/* Jumps to tables that have no flow, and that no learn() fills. */
#include "ovs/flow/analysis/check_rules.h"
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/analysis/jumps.h"
#include "ovs/flow/model/group.h"
#include "ovs/flow/recent_actions.h"

/* The flows of table 254 are hidden, and 255 stands for the current table. */
#define N_TABLES 254

struct jump_job {
    bool filled[N_TABLES];
    struct dps_intern filled_names;
    bool has_numbers;

    const struct dps_flow *flow;
    struct dps_intern targets; /* The empty tables that 'flow' jumps to. */
    dps_check_problems *findings;
    struct dps_action_decoder decoder;
    bool failed;
};

static void fill(struct jump_job *job, struct dps_slice table)
{
    uint64_t number;
    if (!dps_read_u64(table, &number)) {
        job->failed |= dps_intern(&job->filled_names, dps_unquote(table)) == DPS_NO_ID;
    } else if (number < N_TABLES) {
        job->filled[number] = true;
        job->has_numbers = true;
    }
}

static void fill_learned(struct jump_job *job, struct dps_actions actions)
{
    DPS_EACH (action, &actions) {
        if (action->type == DPS_ACTION_LEARN)
            fill(job, action->learn.table.text);
        fill_learned(job, dps_nested_actions(action));
    }
}

/* A name may stand for any number, so a dump that has both cannot show a table to be empty. */
static bool is_empty(const struct jump_job *job, struct dps_slice table)
{
    uint64_t number;
    if (dps_read_u64(table, &number))
        return number < N_TABLES && !job->filled[number] && !job->filled_names.keys.n;
    return !job->has_numbers && dps_is_identifier(table) &&
           dps_intern_find(&job->filled_names, table) == DPS_NO_ID;
}

static void check_jump(void *job_, const struct dps_action *action, struct dps_table_ref table)
{
    struct jump_job *job = job_;
    struct dps_check_problem finding = { job->flow, .table = dps_unquote(table.text),
                                         .by_group = action->type == DPS_ACTION_GROUP };
    finding.id = finding.by_group ? (uint32_t)action->number : 0;
    if (finding.table.len && is_empty(job, finding.table) &&
        dps_is_first_sight(&job->targets, finding.table, &job->failed))
        job->failed |= !dps_array_push(job->findings, finding);
}

static void find_filled(struct jump_job *job, const struct dps_dump *dump)
{
    struct dps_recent_actions recent = { 0 };
    DPS_EACH (flow, &dump->flows) {
        if (dps_recent_actions_repeat(&recent, flow))
            continue;
        struct dps_table_digits digits;
        fill(job, dps_dump_table_name(dump, flow->table, &digits));
        dps_arena_clear(&job->decoder.arena);
        fill_learned(job, dps_decode_actions(&job->decoder, flow));
    }
    DPS_EACH (text, &dump->config.groups) {
        dps_arena_clear(&job->decoder.arena);
        struct dps_group group = dps_decode_group(&job->decoder, text);
        DPS_EACH (bucket, &group.buckets)
            fill_learned(job, bucket->actions);
    }
}

bool dps_check_jumps(const struct dps_dump *dump, dps_check_problems *findings)
{
    struct jump_job job = { .findings = findings };
    struct dps_jump_finder finder = { dump };
    find_filled(&job, dump);

    struct dps_recent_actions recent = { 0 };
    bool has_finding[DPS_RECENT_ACTIONS] = { 0 };
    DPS_EACH (flow, &dump->selected) {
        size_t index = dps_recent_actions_index(*flow);
        if (dps_recent_actions_repeat(&recent, *flow) && !has_finding[index])
            continue;
        job.flow = *flow;
        job.targets = (struct dps_intern){ .borrows = true };
        dps_each_jump(&finder, *flow, check_jump, &job);
        has_finding[index] = job.targets.keys.n;
        dps_intern_free(&job.targets);
    }
    bool ok = !job.failed && !job.decoder.failed && !finder.decoder.failed;
    dps_jump_finder_free(&finder);
    dps_action_decoder_free(&job.decoder);
    dps_intern_free(&job.filled_names);
    return ok;
}
