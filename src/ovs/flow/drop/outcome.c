#include "ovs/flow/drop/outcome.h"

#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/parse/dissect.h"

struct outcome_reader {
    struct dps_outcome *outcome;
    const struct dps_dump *dump;
    const struct dps_flow *flow;
};

static void note_table(struct dps_jumps *jumps, uint32_t table)
{
    uint32_t i = 0;
    while (i < jumps->n && jumps->to[i] != table)
        i++;
    if (i == jumps->n && i < DPS_MOST_JUMPS && table != DPS_NO_ID)
        jumps->to[jumps->n++] = table;
    jumps->last = table;
}

static void add_jump(const struct outcome_reader *reader, struct dps_table_ref target)
{
    struct dps_jumps *jumps = &reader->outcome->jumps;
    note_table(jumps, dps_dump_resolve_table(reader->dump, target, reader->flow->table));
    jumps->n_all++;
}

static void add_exits(struct dps_outcome *outcome, const struct dps_group_exits *exits)
{
    outcome->changes = true;
    outcome->outputs |= exits->outputs || exits->is_unknown;
    outcome->to_controller |= exits->to_controller;
    if (exits->n_jumps)
        outcome->jumps.last = DPS_NO_ID;
    for (uint32_t i = 0; i < exits->n_tables; i++)
        note_table(&outcome->jumps, exits->tables[i]);
    outcome->jumps.n_all += exits->n_jumps;
}

/* Without a group's buckets, its statistics still show whether it has any. */
static void add_group(const struct outcome_reader *reader, const struct dps_action *action)
{
    if (action->is_garbled) {
        reader->outcome->outputs = true;
        return;
    }
    uint32_t id = (uint32_t)action->number;
    const struct dps_switch_statistics *statistics = &reader->dump->statistics;
    const struct dps_group_exits *exits = dps_find_exits(&reader->dump->config, id);
    struct dps_outcome *outcome = reader->outcome;
    struct dps_dead_group group = { id, exits && exits->n_buckets };
    if (exits ? dps_group_is_dead(exits)
              : statistics->dead_groups.n &&
                    bsearch(&group, statistics->dead_groups.at, statistics->dead_groups.n,
                            sizeof group, dps_dead_groups_compare)) {
        outcome->has_dead_group = true;
        outcome->dead_group = group;
    } else if (exits) {
        add_exits(outcome, exits);
    } else {
        outcome->outputs = true;
    }
}

static void add_output(const struct outcome_reader *reader, const struct dps_action *action)
{
    const struct dps_bridge_port *port =
        action->is_garbled || action->type == DPS_ACTION_OUTPUT_FIELD
            ? NULL
            : dps_find_port(&reader->dump->config, action->output.port.number);
    reader->outcome->outputs = true;
    if (port && port->remote_ip)
        reader->outcome->tunnel = port;
}

static void add_meter(struct dps_outcome *outcome, uint64_t id)
{
    outcome->has_meter = true;
    outcome->meter = (uint32_t)id;
}

static void add_controller(struct dps_outcome *outcome, const struct dps_action *action)
{
    unsigned marks = dps_ovn_marks_of_controller(action->controller);
    outcome->ovn_marks |= marks;
    outcome->to_controller |= !(marks & DPS_OVN_LOGS);
}

static void add_ct(const struct outcome_reader *reader, const struct dps_ct_action *ct)
{
    if (ct->table.text.len)
        add_jump(reader, ct->table);
    else
        reader->outcome->ovn_marks |= dps_ovn_marks_of_commit(ct->exec);
    reader->outcome->changes = true;
}

static void read_openflow_actions(const struct outcome_reader *reader, struct dps_actions actions);

static void read_openflow_action(const struct outcome_reader *reader,
                                 const struct dps_action *action)
{
    struct dps_outcome *outcome = reader->outcome;
    bool had_output = outcome->outputs;
    switch (action->type) {
    case DPS_ACTION_RESUBMIT:
        if (outcome->outputs && outcome->ovn_marks & DPS_OVN_SETS_TUNNEL)
            outcome->ovn_marks |= DPS_OVN_GOES_ON_AFTER_TUNNEL;
        add_jump(reader, action->jump.table);
        break;
    case DPS_ACTION_GOTO_TABLE:
        add_jump(reader, action->jump.table);
        break;
    case DPS_ACTION_CT:
        add_ct(reader, action->ct);
        break;
    case DPS_ACTION_CONTROLLER:
        add_controller(outcome, action);
        break;
    case DPS_ACTION_CLONE:
    case DPS_ACTION_WRITE_ACTIONS:
        read_openflow_actions(reader, action->nested);
        outcome->writes_output |=
            outcome->outputs > had_output && action->type == DPS_ACTION_WRITE_ACTIONS;
        break;
    case DPS_ACTION_GROUP:
        add_group(reader, action);
        break;
    case DPS_ACTION_BUNDLE:
        outcome->changes |= action->bundle->to.bits > 0;
        outcome->outputs |= !action->bundle->to.bits;
        break;
    case DPS_ACTION_OUTPUT:
    case DPS_ACTION_OUTPUT_FIELD:
    case DPS_ACTION_ENQUEUE:
        add_output(reader, action);
        break;
    case DPS_ACTION_METER:
        add_meter(outcome, action->is_garbled ? 0 : action->number);
        break;
    case DPS_ACTION_CLEAR_ACTIONS:
        outcome->clears_action_set = true;
        break;
    case DPS_ACTION_UNKNOWN:
    case DPS_ACTION_CONJUNCTION:
        outcome->is_unknown = true;
        break;
    case DPS_ACTION_SET:
        outcome->ovn_marks |= dps_ovn_marks_of_write(action->set.bits);
        outcome->changes = true;
        break;
    case DPS_ACTION_DROP:
    case DPS_ACTION_SAMPLE:
    case DPS_ACTION_NOTE:
        break;
    default:
        outcome->changes = true;
    }
}

static void read_openflow_actions(const struct outcome_reader *reader, struct dps_actions actions)
{
    DPS_EACH (action, &actions)
        read_openflow_action(reader, action);
}

static void read_datapath_actions(const struct outcome_reader *reader, struct dps_slice actions);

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
        read_datapath_actions(reader, action->value);
    } else if (dps_slice_is(action->key, "meter")) {
        uint64_t id = 0;
        dps_read_u64(action->value, &id);
        add_meter(outcome, id);
    } else if (dps_slice_is(action->key, "psample")) {
        outcome->sample = action->value;
    } else if (key->members) {
        /* These are sample(), check_pkt_len() and dec_ttl(), which hold lists of actions. */
        struct dps_slice members = action->value;
        for (struct dps_kv member; dps_kv_next(&members, &member);) {
            const struct dps_flow_key *known = dps_member_find(key->members, member.key);
            if (known && known->type == DPS_FORM_ACTIONS)
                read_datapath_actions(reader, member.value);
        }
    }
}

/* The reader of flows has limited their nesting, and a pair that nests deeper is broken. */
static void read_datapath_actions(const struct outcome_reader *reader, struct dps_slice actions)
{
    for (struct dps_kv action; dps_kv_next_datapath_action(&actions, &action);) {
        const struct dps_keyword *name = dps_keyword_find(DPS_DATAPATH_ACTIONS, action.key);
        if (!name && dps_is_bare_port(reader->flow, &action, name))
            reader->outcome->outputs = true;
        else if (!name || action.broken)
            reader->outcome->is_unknown = true;
        else
            read_datapath_action(reader, &action, name->key);
    }
}

void dps_outcome_of_actions(struct dps_outcome *outcome, const struct dps_dump *dump,
                            const struct dps_flow *flow, struct dps_actions actions)
{
    *outcome = (struct dps_outcome){ .jumps.from = flow->table };
    read_openflow_actions(&(struct outcome_reader){ outcome, dump, flow }, actions);
}

void dps_outcome_read(struct dps_outcome *outcome, const struct dps_dump *dump,
                      const struct dps_flow *flow)
{
    if (flow->kind == DPS_DATAPATH) {
        *outcome = (struct dps_outcome){ .jumps.from = flow->table };
        read_datapath_actions(&(struct outcome_reader){ outcome, dump, flow },
                              dps_flow_actions(flow));
        return;
    }
    struct dps_action_decoder decoder = { 0 };
    dps_outcome_of_actions(outcome, dump, flow, dps_decode_actions(&decoder, flow));
    /* Actions that there was no memory for must not pass for a drop. */
    outcome->is_unknown |= decoder.failed;
    dps_action_decoder_free(&decoder);
}
