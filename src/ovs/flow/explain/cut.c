#include "ovs/flow/explain/cut.h"

/* Groups may refer to each other in circles. */
#define DEEPEST_GROUP 2

/* A flow's actions, or a bucket's, with the bridge that has their groups. */
struct bridge_actions {
    struct dps_bridge *bridge;
    struct dps_actions actions;
    unsigned depth; /* The groups that they are in. */
};

static struct bridge_actions actions_of(const struct dps_switch *model, const struct dps_step *step)
{
    struct dps_bridge *bridge = &model->bridges.at[step->bridge - model->bridges.at];
    bool has_flow = step->kind == DPS_STEP_LOOKUP && step->lookup.flow;
    return (struct bridge_actions){ bridge, has_flow ? dps_bridge_actions(bridge, step->lookup.flow)
                                                     : (struct dps_actions){ 0 } };
}

struct action_counts {
    size_t n_groups, n_hashes, n_pops;
};

static void count_actions(struct action_counts *counts, struct bridge_actions list)
{
    DPS_EACH (action, &list.actions) {
        counts->n_pops += action->type == DPS_ACTION_POP_MPLS || action->type == DPS_ACTION_DECAP;
        count_actions(
            counts, (struct bridge_actions){ list.bridge, dps_nested_actions(action), list.depth });
        if (action->type != DPS_ACTION_GROUP)
            continue;
        struct dps_group group = { 0 };
        bool is_known = dps_bridge_group(list.bridge, action->number, &group);
        counts->n_groups++;
        counts->n_hashes += !is_known || (group.type == DPS_GROUP_SELECT && group.buckets.n);
        for (size_t i = 0; list.depth < DEEPEST_GROUP && i < group.buckets.n; i++)
            count_actions(counts, (struct bridge_actions){ list.bridge, group.buckets.at[i].actions,
                                                           list.depth + 1 });
    }
}

uint32_t dps_find_cut(const struct dps_switch *model, struct dps_step_range steps, bool is_hashed)
{
    for (uint32_t i = steps.first; i < steps.end; i++) {
        struct action_counts counts = { 0 };
        count_actions(&counts, actions_of(model, &steps.path->steps.at[i]));
        if (is_hashed ? counts.n_hashes : counts.n_pops)
            return i;
    }
    return DPS_NO_ID;
}

bool dps_meets_several_groups(const struct dps_switch *model, struct dps_step_range steps)
{
    struct action_counts counts = { 0 };
    for (uint32_t i = steps.first; i < steps.end && counts.n_groups < 2; i++)
        count_actions(&counts, actions_of(model, &steps.path->steps.at[i]));
    return counts.n_groups > 1;
}
