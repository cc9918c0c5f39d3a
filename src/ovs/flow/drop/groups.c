#include "ovs/flow/drop/groups.h"

#include "ovs/flow/drop/outcome.h"
#include "ovs/flow/model/group.h"

/* Open vSwitch follows no longer chain of groups either. */
#define LONGEST_CHAIN 64

struct group_job {
    struct dps_dump *dump;
    struct dps_action_decoder decoder;
    bool *is_visited; /* By the index of a group. */
};

static void visit_group(struct group_job *job, size_t index, int depth);

static void visit_chained(struct group_job *job, struct dps_actions actions, int depth)
{
    const dps_numbered_texts *groups = &job->dump->config.groups;
    DPS_EACH (action, &actions) {
        const struct dps_numbered_text *next =
            action->type == DPS_ACTION_GROUP && !action->is_garbled
                ? dps_find_numbered(groups, action->number)
                : NULL;
        if (next)
            visit_group(job, (size_t)(next - groups->at), depth + 1);
        else if (depth < LONGEST_CHAIN)
            visit_chained(job, dps_nested_actions(action), depth + 1);
    }
}

static void add_bucket(struct dps_group_exits *exits, enum dps_group_type type,
                       const struct dps_outcome *bucket)
{
    exits->outputs |= bucket->outputs;
    exits->to_controller |= bucket->to_controller;
    exits->is_unknown |= bucket->is_unknown;
    /* A packet takes all buckets of a group of the type "all", and one of any other. */
    uint32_t n_before = type == DPS_GROUP_ALL ? exits->n_jumps : 0;
    exits->n_jumps =
        DPS_MAX(exits->n_jumps, DPS_MIN(n_before + bucket->jumps.n_all, DPS_MOST_JUMPS));
    for (uint32_t i = 0; i < bucket->jumps.n; i++) {
        uint32_t k = 0;
        while (k < exits->n_tables && exits->tables[k] != bucket->jumps.to[i])
            k++;
        if (k == DPS_MOST_JUMPS)
            exits->is_unknown = true;
        else if (k == exits->n_tables)
            exits->tables[exits->n_tables++] = bucket->jumps.to[i];
    }
}

/* A group stays unknown until it has been worked out, which also ends a loop of groups. */
static void visit_group(struct group_job *job, size_t index, int depth)
{
    struct dps_bridge_config *config = &job->dump->config;
    if (job->is_visited[index] || depth > LONGEST_CHAIN)
        return;
    job->is_visited[index] = true;
    struct dps_group group = dps_decode_group(&job->decoder, &config->groups.at[index]);
    struct dps_group_exits exits = { .n_buckets = group.buckets.n, .is_unknown = group.is_garbled };
    DPS_EACH (bucket, &group.buckets) {
        struct dps_outcome outcome;
        visit_chained(job, bucket->actions, depth);
        dps_outcome_of_actions(&outcome, job->dump, &(struct dps_flow){ .table = DPS_NO_ID },
                               bucket->actions);
        add_bucket(&exits, group.type, &outcome);
    }
    config->group_exits.at[index] = exits;
}

bool dps_find_group_exits(struct dps_dump *dump)
{
    struct dps_bridge_config *config = &dump->config;
    struct group_job job = { dump, .is_visited = calloc(config->groups.n + 1, sizeof(bool)) };
    bool ok = job.is_visited;
    for (size_t i = 0; ok && i < config->groups.n; i++)
        ok = dps_array_push(&config->group_exits, (struct dps_group_exits){ .is_unknown = true });
    for (size_t i = 0; ok && i < config->groups.n; i++) {
        dps_arena_clear(&job.decoder.arena);
        visit_group(&job, i, 0);
    }
    ok &= !job.decoder.failed;
    dps_action_decoder_free(&job.decoder);
    free(job.is_visited);
    return ok;
}

void dps_put_dead_group(struct dps_buf *out, uint32_t id, bool has_buckets)
{
    dps_buf_printf(out, "group %u has no bucket%s", id, has_buckets ? " that outputs" : "");
}
