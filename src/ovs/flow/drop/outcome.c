#include "ovs/flow/drop/outcome.h"

#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/parse/dissect.h"

struct outcome_reader {
    struct dps_outcome *outcome;
    const struct dps_dump *dump;
    const struct dps_flow *flow;
};

static void add_jump(const struct outcome_reader *reader, struct dps_slice name)
{
    struct dps_jumps *jumps = &reader->outcome->jumps;
    /* A resubmit without a table searches its own table again. */
    uint32_t table = name.len ? dps_dump_find_table(reader->dump, name) : reader->flow->table;
    uint32_t i = 0;
    while (i < jumps->n && jumps->to[i] != table)
        i++;
    if (i == jumps->n && i < DPS_MOST_JUMPS && table != DPS_NO_ID)
        jumps->to[jumps->n++] = table;
    jumps->last = table;
    jumps->n_all++;
}

static void add_group(const struct outcome_reader *reader, struct dps_slice id)
{
    const struct dps_switch_statistics *statistics = &reader->dump->statistics;
    const struct dps_dead_group *dead = NULL;
    uint64_t number;
    if (statistics->dead_groups.n && dps_read_u64(id, &number) && number <= UINT32_MAX)
        dead = bsearch(&(struct dps_dead_group){ (uint32_t)number }, statistics->dead_groups.at,
                       statistics->dead_groups.n, sizeof *dead, dps_dead_groups_compare);
    if (dead)
        reader->outcome->dead_group = dead;
    else
        reader->outcome->outputs = true;
}

static void add_meter(struct dps_outcome *outcome, struct dps_slice id)
{
    uint64_t number = 0;
    dps_read_u64(id, &number);
    outcome->has_meter = true;
    outcome->meter = (uint32_t)number;
}

static void add_controller(struct dps_outcome *outcome, const struct dps_kv *action)
{
    unsigned marks = dps_ovn_marks_of_controller(action->value);
    outcome->ovn_marks |= marks;
    outcome->to_controller |= !(marks & DPS_OVN_LOGS);
    if (marks & DPS_OVN_LOGS || !outcome->controller.len)
        outcome->controller = action->value;
}

static void read_actions(const struct outcome_reader *reader, struct dps_slice actions);

static void read_openflow_action(const struct outcome_reader *reader, const struct dps_kv *action,
                                 const struct dps_flow_key *key)
{
    struct dps_outcome *outcome = reader->outcome;
    struct dps_slice value = action->value;
    if (key->role == DPS_FLOW_ROLE_RESUBMIT) {
        dps_slice_cut(&value, ',');
        add_jump(reader, dps_slice_cut(&value, ','));
    } else if (key->role == DPS_FLOW_ROLE_GOTO) {
        add_jump(reader, value);
    } else if (key->role == DPS_FLOW_ROLE_CT) {
        struct dps_slice table = dps_kv_find(value, "table");
        if (table.len)
            add_jump(reader, table);
        else
            outcome->ovn_marks |= dps_ovn_marks_of_commit(dps_kv_find(value, "exec"));
        outcome->changes = true;
    } else if (key->role == DPS_FLOW_ROLE_UPCALL) {
        add_controller(outcome, action);
    } else if (key->type == DPS_FORM_ACTIONS) {
        bool has_output = outcome->outputs;
        read_actions(reader, value);
        outcome->writes_output |=
            outcome->outputs > has_output && !dps_slice_is(action->key, "clone");
    } else if (key->role == DPS_FLOW_ROLE_GROUP && key->type == DPS_INT) {
        add_group(reader, value);
    } else if (key->role == DPS_FLOW_ROLE_OUTPUT || key->role == DPS_FLOW_ROLE_RESERVED_PORT ||
               (key->role == DPS_FLOW_ROLE_GROUP && !dps_slice_ends(action->key, "_load"))) {
        outcome->outputs = true;
    } else if (dps_slice_is(action->key, "meter")) {
        add_meter(outcome, value);
    } else if (dps_slice_is(action->key, "clear_actions")) {
        outcome->clears_action_set = true;
    } else if (dps_slice_is(action->key, "conjunction")) {
        outcome->is_unknown = true;
    } else if (key->role != DPS_FLOW_ROLE_DROP && !dps_slice_is(action->key, "sample") &&
               !dps_slice_is(action->key, "note")) {
        outcome->changes = true;
    }
}

/* An upcall either hands a copy to a collector or a controller, or has ovs-vswitchd run the
 * actions that the datapath lacks. */
static void read_upcall(struct dps_outcome *outcome, struct dps_slice arguments)
{
    struct dps_slice controller = dps_kv_find(arguments, "controller");
    struct dps_slice sample = dps_kv_find(arguments, "flow_sample");
    if (controller.at) {
        /* A paused packet comes back from the controller, and goes on. */
        outcome->outputs |= dps_slice_is(dps_kv_find(controller, "continuation"), "1");
        outcome->to_controller |= !dps_slice_is(dps_kv_find(controller, "dont_send"), "1");
        outcome->controller = controller;
    } else if (sample.at) {
        outcome->sample = sample;
    } else if (!dps_kv_find(arguments, "sFlow").at && !dps_kv_find(arguments, "ipfix").at) {
        outcome->is_unknown = true;
    }
}

static void read_datapath_action(const struct outcome_reader *reader, const struct dps_kv *action,
                                 const struct dps_flow_key *key)
{
    struct dps_outcome *outcome = reader->outcome;
    if (key->role == DPS_FLOW_ROLE_RECIRC || key->role == DPS_FLOW_ROLE_GROUP) {
        outcome->outputs = true;
    } else if (key->role == DPS_FLOW_ROLE_UPCALL) {
        read_upcall(outcome, action->value);
    } else if (key->type == DPS_FORM_ACTIONS) {
        read_actions(reader, action->value);
    } else if (dps_slice_is(action->key, "meter")) {
        add_meter(outcome, action->value);
    } else if (dps_slice_is(action->key, "psample")) {
        outcome->sample = action->value;
    } else if (key->members) {
        /* These are sample(), check_pkt_len() and dec_ttl(), which hold lists of actions. */
        struct dps_slice members = action->value;
        for (struct dps_kv member; dps_kv_next(&members, &member);) {
            const struct dps_flow_key *known = dps_member_find(key->members, member.key);
            if (known && known->type == DPS_FORM_ACTIONS)
                read_actions(reader, member.value);
        }
    }
}

/* The reader of flows has limited their nesting, and a pair that nests deeper is broken. */
static void read_actions(const struct outcome_reader *reader, struct dps_slice actions)
{
    const struct dps_flow *flow = reader->flow;
    struct dps_outcome *outcome = reader->outcome;
    for (struct dps_kv action; dps_next_action(flow->kind, &actions, &action);) {
        /* These two are most of a dump, so they are spared the search for their names. */
        if (flow->kind == DPS_OPENFLOW &&
            (dps_slice_is(action.key, "load") || dps_slice_is(action.key, "set_field"))) {
            outcome->ovn_marks |= dps_ovn_marks_of_write(action.value);
            outcome->changes = true;
            continue;
        }
        const struct dps_keyword *name = dps_keyword_find(dps_actions_of(flow->kind), action.key);
        if (!name && dps_is_bare_port(flow, &action, name))
            outcome->outputs = true;
        else if (!name || action.broken)
            outcome->is_unknown = true;
        else if (flow->kind == DPS_OPENFLOW)
            read_openflow_action(reader, &action, name->key);
        else
            read_datapath_action(reader, &action, name->key);
        if (outcome->outputs && outcome->ovn_marks & DPS_OVN_SETS_TUNNEL &&
            dps_flow_role_of(name) == DPS_FLOW_ROLE_RESUBMIT)
            outcome->ovn_marks |= DPS_OVN_GOES_ON_AFTER_TUNNEL;
    }
}

void dps_outcome_read(struct dps_outcome *outcome, const struct dps_dump *dump,
                      const struct dps_flow *flow)
{
    *outcome = (struct dps_outcome){ .jumps.from = flow->table };
    read_actions(&(struct outcome_reader){ outcome, dump, flow }, dps_flow_actions(flow));
}
