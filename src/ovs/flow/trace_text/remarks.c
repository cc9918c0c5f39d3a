/* The lines in which the switch says what has come of an action: "->", ">>" and ">>>>". */
#include "ovs/flow/trace_text/replay.h"

#define LONGEST_REMARK 300
#define QUOTED(slice) DPS_SLICE_ARGS(dps_slice_take(slice, LONGEST_REMARK))

static void take_tunnel(struct dps_text_replay *replay, struct dps_slice remote)
{
    struct dps_walk *walk = &replay->walk;
    struct dps_step *step = dps_replay_step(replay, replay->output);
    struct dps_bridge *bridge = walk->state.bridge;
    struct dps_bridge_port *port = dps_arena_alloc(&bridge->decoder.arena, sizeof *port);
    walk->failed |= !port;
    if (!step || !port)
        return;
    dps_put_port_name(&walk->words, bridge, step->output.port);
    struct dps_slice name = dps_buf_slice(&walk->words);
    *port = (struct dps_bridge_port){ dps_slices_join(&bridge->decoder.arena, &name, 1).at,
                                      (uint32_t)step->output.port, DPS_NO_ID, .remote_ip = "flow" };
    dps_buf_clear(&walk->words);
    walk->failed |=
        !port->name || !dps_map_set(&bridge->ports_by_number, DPS_BYTES_OF(port->number), port);
    if (remote.len)
        step->output.remote = dps_slices_join(&walk->trace->arena, &remote, 1).at;
}

/* A line that says why an action has not sent the packet on. */
static void take_refusal(struct dps_text_replay *replay, struct dps_slice text)
{
    struct dps_walk *walk = &replay->walk;
    const struct dps_step *step = dps_replay_step(replay, replay->output);
    bool is_loop = dps_slice_ends(text, "skipping output to input port");
    if (step) {
        dps_buf_puts(&walk->words, is_loop
                                       ? "a switch does not send a packet back out of its in_port, "
                                       : "port ");
        dps_put_port_name(&walk->words, step->bridge, step->output.port);
    }
    if (step && dps_slice_is(text, "Nonexistent output port"))
        dps_buf_puts(&walk->words, " does not exist");
    else if (!step || !is_loop)
        dps_buf_printf(&walk->words, "%s%.*s", step ? ": " : "", QUOTED(text));
    if (!dps_replay_recast_output(replay, DPS_STEP_DEAD_END))
        dps_walk_add_words(walk, DPS_STEP_DEAD_END);
}

static bool is_refusal(struct dps_slice text)
{
    static const char *const words[] = { "dropping",       "Dropping",       "skipping output",
                                         "onexistent",     "out of range",   "against output",
                                         "Not tunneling",  "routing failed", "cache miss",
                                         "lacks Ethernet", "build failed" };
    for (size_t i = 0; i < DPS_COUNT(words); i++) {
        if (dps_slice_find(text, words[i]))
            return true;
    }
    return false;
}

void dps_replay_remark(struct dps_text_replay *replay, const struct dps_trace_line *line)
{
    struct dps_walk *walk = &replay->walk;
    struct dps_slice text = dps_slice_strip_right(line->text, "< "), rest = text;
    uint64_t port;
    if (replay->is_indented)
        dps_replay_return_to(replay, line->column);
    if (dps_slice_eat(&rest, "output port is ")) {
        if (dps_read_port(&walk->state.bridge->port_reader, rest, &port))
            dps_replay_output(replay, port);
    } else if (dps_slice_starts(text, "output to ") && dps_slice_ends(text, " tunnel")) {
        take_tunnel(replay, (struct dps_slice){ 0 });
    } else if (dps_slice_eat(&rest, "tunneling to ")) {
        take_tunnel(replay, dps_slice_cut(&rest, ' '));
    } else if (dps_slice_starts(text, "tunneling from ")) {
        replay->enters_underlay = true;
    } else if (dps_slice_ends(text, "decrement TTL exception")) {
        dps_walk_say(walk, DPS_STEP_CONTROLLER, "its TTL runs out")->controller = NULL;
    } else if (dps_slice_is(text, "no live bucket")) {
        dps_walk_say(walk, DPS_STEP_DEAD_END, "group %.*s has no live bucket",
                     QUOTED(dps_slice_after_last(replay->action_text, ':')));
        replay->empty_group = walk->last_step;
    } else if (dps_slice_eat(&rest, "using bucket ")) {
        dps_walk_say(walk, DPS_STEP_REMARK, "group %.*s selects bucket %.*s",
                     QUOTED(dps_slice_after_last(replay->action_text, ':')), QUOTED(rest));
    } else if (dps_slice_eat(&rest, "conj. ")) {
        dps_walk_say(walk, DPS_STEP_REMARK, "by the clause %.*s", QUOTED(rest));
    } else if (is_refusal(text)) {
        take_refusal(replay, text);
    } else if (line->kind != DPS_LINE_DETAIL || replay->action == DPS_ACTION_OUTPUT) {
        dps_walk_say(walk, DPS_STEP_REMARK, "%.*s", QUOTED(text));
    }
}
