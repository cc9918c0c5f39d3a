/* The lookups and actions of one pass.  Indentation tells which flow an action belongs to: it is
 * eight columns deeper in a table that returns to its caller, and the same in one that does not. */
#include "ovs/flow/trace_text/replay.h"

#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/model/match.h"

/* A copy of the packet takes kilobytes, and a line that outputs it only a few bytes. */
#define MOST_STEPS_WITH_PACKETS 20000

#define LEVEL 4

struct dps_bridge *dps_replay_bridge(const struct dps_text_replay *replay, struct dps_slice name)
{
    uint32_t index = dps_intern_find(replay->bridge_names, name);
    return index == DPS_NO_ID ? NULL : &replay->walk.model->bridges.at[index];
}

static struct dps_replay_frame *top_frame(struct dps_text_replay *replay)
{
    return replay->frames.n ? &replay->frames.at[replay->frames.n - 1] : NULL;
}

static bool is_in_underlay(struct dps_text_replay *replay)
{
    return replay->frames.n && top_frame(replay)->is_underlay;
}

static void open_frame(struct dps_text_replay *replay, uint32_t column, uint32_t flow, bool is_copy)
{
    struct dps_walk *walk = &replay->walk;
    struct dps_replay_frame frame = { walk->lookup, flow, DPS_NO_ID, column,
                                      .is_underlay = is_in_underlay(replay) };
    if (!dps_array_push(&replay->frames, frame))
        walk->failed = true;
    else if (is_copy)
        top_frame(replay)->saved = dps_walk_save(walk);
}

static void end_clone(struct dps_text_replay *replay, struct dps_replay_frame *frame)
{
    if (frame->before_clone)
        dps_walk_restore(&replay->walk, frame->before_clone);
    frame->before_clone = NULL;
}

static void close_frame(struct dps_text_replay *replay)
{
    struct dps_replay_frame *frame = &replay->frames.at[--replay->frames.n];
    dps_walk_show_changes(&replay->walk);
    end_clone(replay, frame);
    if (frame->saved)
        dps_walk_restore(&replay->walk, frame->saved);
    replay->walk.lookup = replay->frames.n ? top_frame(replay)->lookup : DPS_NO_ID;
}

void dps_replay_return_to(struct dps_text_replay *replay, uint32_t column)
{
    for (const struct dps_replay_frame *top;
         (top = top_frame(replay)) &&
         (top->action_column == DPS_NO_ID ? top->column : top->action_column) > column;)
        close_frame(replay);
}

void dps_replay_end_lookups(struct dps_text_replay *replay)
{
    while (replay->frames.n)
        close_frame(replay);
    dps_walk_end_copy(&replay->walk);
    replay->is_in_lookups = false;
}

/* What a flow matches is known of the packet, even if the text lacks the lines that have set it. */
static void learn_registers(struct dps_walk *walk, const struct dps_flow *flow)
{
    struct dps_match match;
    dps_match_read(&match, flow, NULL, NULL);
    for (const struct dps_match_term *term = match.terms; term < match.terms + match.n; term++) {
        if (term->slot >= DPS_FIRST_PIPELINE_SLOT && term->slot < DPS_FIRST_CT_SLOT) {
            dps_packet_apply(&walk->state.packet, (struct dps_terms){ term, 1 });
            dps_packet_apply(&walk->shown, (struct dps_terms){ term, 1 });
        }
    }
}

/* NULL if memory ran out. */
static struct dps_flow *add_flow(struct dps_text_replay *replay, const struct dps_trace_line *line)
{
    struct dps_replayed_flow made = { dps_walk_alloc(&replay->walk, sizeof *made.flow) };
    dps_buf_printf(&made.text, "priority=%u%s", line->priority, line->text.len ? "," : "");
    dps_buf_put_slice(&made.text, line->text);
    const uint32_t match_end = (uint32_t)made.text.len;
    dps_buf_puts(&made.text, " actions=");
    if (!made.flow || made.text.failed || !dps_array_push(&replay->flows, made)) {
        dps_buf_free(&made.text);
        replay->walk.failed = true;
        return NULL;
    }
    *made.flow = (struct dps_flow){ made.text.data,
                                    .cookie = line->cookie,
                                    .match_end = match_end,
                                    .actions = (uint32_t)made.text.len,
                                    .line = line->number,
                                    .table = line->table,
                                    .priority = line->priority,
                                    .kind = DPS_OPENFLOW,
                                    .dumped = true };
    return made.flow;
}

/* A switch handles a miss by a hidden flow, and takes care to print "No match" for that only in
 * the packet's first bridge. */
static bool is_hidden_miss(const struct dps_text_replay *replay, const struct dps_trace_line *line)
{
    return replay->walk.state.bridge != replay->query.bridge && !line->priority && !line->cookie &&
           dps_word_in(line->text, "reg0=0x1 reg0=0x2") &&
           dps_packet_register(&replay->walk.state.packet, 0) !=
               (uint32_t)(dps_slice_last(line->text) - '0');
}

static void look_up(struct dps_text_replay *replay, const struct dps_trace_line *line)
{
    struct dps_walk *walk = &replay->walk;
    const struct dps_packet *packet = &walk->state.packet;
    const uint32_t table = line->table;
    dps_replay_return_to(replay, line->column + LEVEL);
    dps_walk_show_changes(walk);
    const struct dps_flow *flow =
        line->has_flow && !is_hidden_miss(replay, line) ? add_flow(replay, line) : NULL;
    if (flow)
        learn_registers(walk, flow);
    /* The text does not tell that a table is empty, only that none of its flows matches. */
    walk->failed |= !dps_map_add(&walk->state.bridge->tables, DPS_BYTES_OF(table),
                                 (struct dps_switch_table){ 0 });
    struct dps_step *step = dps_walk_add(walk, DPS_STEP_LOOKUP, line->number);
    step->lookup.flow = flow;
    step->lookup.table = walk->table = table;
    step->lookup.datapath = dps_packet_get(packet, DPS_SLOT_METADATA);
    step->lookup.in_port = dps_packet_register(packet, DPS_OVN_IN_PORT_REG);
    step->lookup.out_port = dps_packet_register(packet, DPS_OVN_OUT_PORT_REG);
    walk->lookup = walk->latest_lookup = step == &walk->spare ? DPS_NO_ID : walk->last_step;
    open_frame(replay, line->column, flow ? (uint32_t)replay->flows.n - 1 : DPS_NO_ID, false);
    if (dps_slice_starts(line->text, "Packets are"))
        dps_walk_say(walk, DPS_STEP_DEAD_END, "the bridge is set to drop fragments");
    replay->is_under_way = true;
    replay->action = DPS_ACTION_UNKNOWN;
    replay->output = DPS_NO_ID;
}

bool dps_replay_recast_output(struct dps_text_replay *replay, enum dps_step_kind kind)
{
    struct dps_walk *walk = &replay->walk;
    struct dps_step *step = dps_replay_step(replay, replay->output);
    replay->output = DPS_NO_ID;
    if (!step)
        return false;
    struct dps_slice words = dps_buf_slice(&walk->words);
    step->kind = kind;
    step->text = dps_slices_join(&walk->trace->arena, &words, 1).at;
    walk->failed |= !step->text;
    dps_buf_clear(&walk->words);
    return true;
}

static void enter_bridge(struct dps_text_replay *replay, const struct dps_trace_line *line)
{
    struct dps_walk *walk = &replay->walk;
    struct dps_bridge *bridge = dps_replay_bridge(replay, line->text);
    /* Each pass is headed by the packet's first bridge, wherever it has recirculated. */
    if (!replay->is_under_way)
        return;
    dps_replay_return_to(replay, line->column + LEVEL);
    const struct dps_step *output = dps_replay_step(replay, replay->output);
    const bool is_underlay = replay->enters_underlay;
    if (!is_underlay) {
        dps_buf_puts(&walk->words, output ? "takes the patch port " : "takes a patch port");
        if (output)
            dps_put_port_name(&walk->words, output->bridge, output->output.port);
        dps_buf_printf(&walk->words, " to %.*s", DPS_SLICE_ARGS(line->text));
        if (!dps_replay_recast_output(replay, DPS_STEP_PATCH))
            dps_walk_add_words(walk, DPS_STEP_PATCH);
    }
    const bool returns = replay->frames.n && top_frame(replay)->action_column == line->column;
    open_frame(replay, line->column, DPS_NO_ID, true);
    if (walk->failed)
        return;
    top_frame(replay)->action_column =
        line->column + replay->is_indented * (returns ? 2 * LEVEL : LEVEL);
    top_frame(replay)->is_underlay |= is_underlay;
    replay->enters_underlay = false;
    walk->state.bridge = bridge;
    dps_packet_clear(&walk->state.packet, DPS_FIRST_PIPELINE_SLOT, DPS_FIRST_CT_SLOT);
    dps_packet_clear(&walk->state.packet, DPS_FIRST_TUNNEL_SLOT, DPS_N_SLOTS);
    dps_walk_clear_conntrack(walk);
    dps_packet_copy(&walk->shown, &walk->state.packet);
}

static void add_output(struct dps_text_replay *replay, uint64_t port)
{
    struct dps_walk *walk = &replay->walk;
    const bool keeps_packet = replay->has_packet && walk->path->steps.n < MOST_STEPS_WITH_PACKETS;
    struct dps_packet *packet = keeps_packet ? dps_walk_alloc(walk, sizeof *packet) : NULL;
    if (packet)
        dps_packet_copy(packet, &walk->state.packet);
    struct dps_step *step = dps_walk_add(walk, DPS_STEP_OUTPUT, port);
    step->output.port = port;
    step->output.packet = packet;
    replay->output = walk->last_step;
}

void dps_replay_output(struct dps_text_replay *replay, uint64_t port)
{
    static const struct dps_controller_action plain_controller = { UINT16_MAX };
    struct dps_walk *walk = &replay->walk;
    const uint64_t in_port = dps_packet_get(&walk->state.packet, DPS_SLOT_IN_PORT);
    if (port == DPS_PORT_CONTROLLER) {
        dps_walk_controller(walk, &plain_controller);
    } else if (port == DPS_PORT_NORMAL || port == DPS_PORT_FLOOD || port == DPS_PORT_ALL) {
        dps_walk_say(walk, DPS_STEP_REMARK, "%s %s it", dps_reserved_port_name(port),
                     port == DPS_PORT_NORMAL ? "switches" : "floods");
        if (!is_in_underlay(replay))
            replay->switched = (uint32_t)walk->path->steps.n - 1;
    } else if (port == DPS_PORT_NONE) {
        dps_walk_say(walk, DPS_STEP_DEAD_END, "it is sent to no port");
    } else if (is_in_underlay(replay)) {
        dps_buf_puts(&walk->words, "the tunnel's packet leaves by ");
        dps_put_port_name(&walk->words, walk->state.bridge, port);
        dps_walk_add_words(walk, DPS_STEP_REMARK);
    } else if (port != DPS_PORT_TABLE) {
        bool is_entry = replay->query.bridge == walk->state.bridge && in_port;
        add_output(replay, port == DPS_PORT_IN_PORT && is_entry ? in_port : port);
    }
}

/* The lines that the actions within 'action' take, but for that of a nat. */
static size_t count_nested(const struct dps_action *action)
{
    if (action->type == DPS_ACTION_WRITE_ACTIONS)
        return 0;
    struct dps_actions nested = dps_nested_actions(action);
    size_t n = 0;
    DPS_EACH (inner, &nested)
        n += !dps_slice_starts(inner->text, "nat") + count_nested(inner);
    return n;
}

static void run_action(struct dps_text_replay *replay, struct dps_replay_frame *frame,
                       const struct dps_action *action)
{
    struct dps_walk *walk = &replay->walk;
    const struct dps_packet *packet = &walk->state.packet;
    uint64_t ttl;
    switch (action->is_garbled && action->type != DPS_ACTION_SET ? DPS_ACTION_NOTE : action->type) {
    case DPS_ACTION_OUTPUT:
    case DPS_ACTION_ENQUEUE:
        dps_replay_output(replay, action->output.port.number);
        break;
    case DPS_ACTION_CONTROLLER:
        dps_walk_controller(walk, action->controller);
        break;
    case DPS_ACTION_CT:
        frame->n_in_ct = count_nested(action);
        dps_walk_ct(walk, action->ct);
        break;
    case DPS_ACTION_CT_CLEAR:
        dps_walk_clear_conntrack(walk);
        break;
    case DPS_ACTION_CLONE:
        if (!frame->before_clone) {
            frame->n_in_clone = count_nested(action);
            frame->before_clone = dps_walk_save(walk);
            walk->last_step = frame->lookup;
        }
        break;
    case DPS_ACTION_DEC_TTL:
        /* A warning follows if the TTL runs out. */
        if (dps_packet_read_number(packet, dps_field_called("nw_ttl"), &ttl) && ttl > 1)
            dps_walk_edit(walk, action);
        break;
    case DPS_ACTION_SET:
        if (action->set.to.bits || !action->is_garbled)
            dps_walk_edit(walk, action);
        break;
    case DPS_ACTION_MOVE:
    case DPS_ACTION_PUSH:
    case DPS_ACTION_POP:
    case DPS_ACTION_PUSH_VLAN:
    case DPS_ACTION_POP_VLAN:
    case DPS_ACTION_PUSH_MPLS:
    case DPS_ACTION_POP_MPLS:
        dps_walk_edit(walk, action);
        break;
    default:
        break;
    }
}

static void take_action(struct dps_text_replay *replay, const struct dps_trace_line *line)
{
    /* Prompts, comments and the notes of ovn-detrace are no actions, and a nat is part of its ct.
     */
    const struct dps_slice word = dps_first_word(line->text);
    if (dps_slice_is(word, "nat") || !dps_keyword_find_any_case(DPS_OPENFLOW_ACTIONS, word))
        return;
    dps_replay_return_to(replay, line->column);
    if (!replay->frames.n)
        open_frame(replay, 0, DPS_NO_ID, false);
    struct dps_replay_frame *frame = top_frame(replay);
    if (!frame)
        return;
    replay->is_indented |= line->column > frame->column + 1;
    replay->is_under_way = true;
    frame->action_column = DPS_MIN(frame->action_column, line->column);
    const bool is_nested = frame->n_in_clone;
    if (!is_nested)
        end_clone(replay, frame);
    frame->n_in_clone -= is_nested;
    if (frame->n_in_ct) {
        frame->n_in_ct--;
        return;
    }
    if (frame->flow != DPS_NO_ID && !is_nested) {
        struct dps_replayed_flow *made = &replay->flows.at[frame->flow];
        dps_buf_puts(&made->text, made->text.len > made->flow->actions ? "," : "");
        dps_buf_put_slice(&made->text, line->text);
    }
    struct dps_flow flow = dps_flow_of_actions(line->text);
    struct dps_actions actions = dps_decode_actions(&replay->walk.state.bridge->decoder, &flow);
    replay->output = DPS_NO_ID;
    replay->action = actions.n ? actions.at->type : DPS_ACTION_DROP;
    replay->action_text = line->text;
    if (actions.n)
        run_action(replay, frame, actions.at);
    /* Without indentation, at least this is known to be the last action of its table. */
    if (!replay->is_indented && replay->action == DPS_ACTION_DROP && replay->frames.n > 1)
        close_frame(replay);
}

void dps_replay_line(struct dps_text_replay *replay, const struct dps_trace_line *line)
{
    switch (line->kind) {
    case DPS_LINE_BRIDGE:
        enter_bridge(replay, line);
        break;
    case DPS_LINE_LOOKUP:
        look_up(replay, line);
        break;
    case DPS_LINE_ACTION_SET:
        dps_replay_return_to(replay, line->column + LEVEL);
        dps_walk_show_changes(&replay->walk);
        replay->walk.lookup = replay->walk.latest_lookup;
        open_frame(replay, line->column, DPS_NO_ID, false);
        break;
    case DPS_LINE_BUCKET:
        dps_replay_return_to(replay, line->column);
        open_frame(replay, line->column + replay->is_indented, DPS_NO_ID, true);
        replay->walk.last_step = replay->walk.lookup;
        break;
    case DPS_LINE_DETAIL:
    case DPS_LINE_WARNING:
    case DPS_LINE_ERROR:
        dps_replay_remark(replay, line);
        break;
    default:
        take_action(replay, line);
    }
}
