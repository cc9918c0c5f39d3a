/* The action set of OpenFlow 1.1 and later.  The actions of a group's bucket are such a set too. */
#include "ovs/flow/trace/walk.h"

/* Of each of these types only the last in the set counts, and they run in this order. */
static const enum dps_action_type single_types[] = {
    DPS_ACTION_POP_VLAN, DPS_ACTION_POP_MPLS,     DPS_ACTION_DECAP,
    DPS_ACTION_ENCAP,    DPS_ACTION_PUSH_MPLS,    DPS_ACTION_PUSH_VLAN,
    DPS_ACTION_DEC_TTL,  DPS_ACTION_DEC_MPLS_TTL, DPS_ACTION_DEC_NSH_TTL,
};

/* One action ends a set: that of the highest rank, and the last of equals.  0 for other actions. */
static int final_rank(const struct dps_action *action)
{
    switch (action->type) {
    case DPS_ACTION_UNKNOWN:
        return 6;
    case DPS_ACTION_GROUP:
        return 5;
    case DPS_ACTION_OUTPUT:
    case DPS_ACTION_CONTROLLER:
        return 4;
    case DPS_ACTION_RESUBMIT:
        return 3;
    case DPS_ACTION_CT_CLEAR:
        return 2;
    default:
        return action->type == DPS_ACTION_CT;
    }
}

static bool sets_field(const struct dps_action *action)
{
    return action->type == DPS_ACTION_SET || action->type == DPS_ACTION_MOVE ||
           action->type == DPS_ACTION_SET_QUEUE;
}

const struct dps_written_actions *dps_walk_write_actions(struct dps_walk *walk,
                                                         const struct dps_written_actions *set,
                                                         struct dps_actions actions)
{
    struct dps_written_actions *more = dps_walk_alloc(walk, sizeof *more);
    if (!more)
        return set;
    *more = (struct dps_written_actions){ set, actions, set && set->has_group };
    dps_walk_spend(walk, actions.n);
    DPS_EACH (action, &actions) {
        more->has_group |= action->type == DPS_ACTION_GROUP;
        if (more->has_group || final_rank(action) == 4)
            dps_packet_set(&walk->state.packet, DPS_SLOT_ACTSET_OUTPUT,
                           more->has_group                         ? DPS_PORT_UNSET
                           : action->type == DPS_ACTION_CONTROLLER ? DPS_PORT_CONTROLLER
                                                                   : action->output.port.number);
    }
    return more;
}

struct dps_actions dps_walk_order_set(struct dps_walk *walk, const struct dps_written_actions *set)
{
    size_t room = 0;
    for (const struct dps_written_actions *part = set; part; part = part->earlier)
        room += part->actions.n;
    struct dps_action *list = room ? dps_walk_alloc(walk, room * sizeof *list) : NULL;
    if (!list)
        return (struct dps_actions){ 0 };

    /* The set is read from its end, and the list is filled from its end. */
    const struct dps_action *singles[DPS_COUNT(single_types)] = { 0 }, *final = NULL;
    struct dps_action *first = list + room - 1;
    for (const struct dps_written_actions *part = set; part; part = part->earlier) {
        for (size_t i = part->actions.n; i--;) {
            const struct dps_action *action = &part->actions.at[i];
            if (final_rank(action) > (final ? final_rank(final) : 0))
                final = action;
            if (sets_field(action) && first > list)
                *--first = *action;
            for (size_t k = 0; k < DPS_COUNT(singles); k++)
                singles[k] = singles[k] ?: action->type == single_types[k] ? action : NULL;
        }
    }
    if (!final)
        return (struct dps_actions){ 0 };
    list[room - 1] = *final;
    for (size_t k = DPS_COUNT(singles); k--;) {
        if (singles[k])
            *--first = *singles[k];
    }
    return (struct dps_actions){ first, (size_t)(list + room - first) };
}
