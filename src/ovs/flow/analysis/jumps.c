#include "ovs/flow/analysis/jumps.h"

#include "ovs/flow/model/group.h"

/* Open vSwitch follows no longer chain of groups, and has no more tables. */
#define MOST_CHAINED_GROUPS 64
#define MOST_TABLES 256

struct jump_walk {
    struct dps_jump_finder *finder;
    dps_jump_visitor *visit;
    void *arg;
    int depth; /* In groups. */
};

struct group_tables {
    dps_table_refs tables;
    bool failed;
};

static void walk_actions(const struct jump_walk *walk, struct dps_actions actions);

static void add_table(void *arg, const struct dps_action *action, struct dps_table_ref table)
{
    struct group_tables *group = arg;
    DPS_EACH (known, &group->tables) {
        if (dps_slice_equal(known->text, table.text))
            return;
    }
    group->failed |= group->tables.n < MOST_TABLES && !dps_array_push(&group->tables, table);
}

/* Each group is decoded once.  While that goes on it has no tables, which ends a loop of groups. */
static dps_table_refs tables_of_group(const struct jump_walk *outer, uint64_t id)
{
    struct dps_jump_finder *finder = outer->finder;
    const dps_table_refs *known = dps_map_find(&finder->groups, DPS_BYTES_OF(id));
    const struct dps_numbered_text *text = dps_find_numbered(&finder->dump->config.groups, id);
    if (known || !text || outer->depth == MOST_CHAINED_GROUPS)
        return known ? *known : (dps_table_refs){ 0 };
    size_t index = finder->groups.n;
    if (!dps_map_add(&finder->groups, DPS_BYTES_OF(id), (dps_table_refs){ 0 })) {
        finder->decoder.failed = true;
        return (dps_table_refs){ 0 };
    }
    struct group_tables found = { 0 };
    const struct jump_walk walk = { finder, add_table, &found, outer->depth + 1 };
    struct dps_group group = dps_decode_group(&finder->decoder, text);
    DPS_EACH (bucket, &group.buckets)
        walk_actions(&walk, bucket->actions);
    finder->decoder.failed |= found.failed;
    return finder->groups.at[index] = found.tables;
}

static void walk_actions(const struct jump_walk *walk, struct dps_actions actions)
{
    DPS_EACH (action, &actions) {
        struct dps_table_ref table = dps_target_table(action);
        if (table.text.len || action->type == DPS_ACTION_RESUBMIT) {
            walk->visit(walk->arg, action, table);
        } else if (action->type == DPS_ACTION_GROUP && !action->is_garbled) {
            dps_table_refs tables = tables_of_group(walk, action->number);
            DPS_EACH (each, &tables)
                walk->visit(walk->arg, action, *each);
        }
        walk_actions(walk, dps_nested_actions(action));
    }
}

void dps_each_jump(struct dps_jump_finder *finder, const struct dps_flow *flow,
                   dps_jump_visitor *visit, void *arg)
{
    dps_arena_clear(&finder->decoder.arena);
    walk_actions(&(struct jump_walk){ finder, visit, arg },
                 dps_decode_actions(&finder->decoder, flow));
}

void dps_jump_finder_free(struct dps_jump_finder *finder)
{
    DPS_EACH (tables, &finder->groups)
        dps_array_free(tables);
    dps_map_free(&finder->groups);
    dps_action_decoder_free(&finder->decoder);
}
