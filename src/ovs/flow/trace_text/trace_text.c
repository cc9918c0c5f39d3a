/* Divides the lines into packets and their passes, and holds each pass against its datapath
 * actions, which have the last word on what leaves the switch. */
#include "ovs/flow/trace_text/trace_text.h"

#include "ovs/flow/explain/effects.h"
#include "ovs/flow/model/match.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/trace/packet_text.h"
#include "ovs/flow/trace_text/replay.h"

#define MOST_BRIDGES 256

static bool add_bridge(struct dps_trace_text *text, struct dps_slice name)
{
    uint32_t index = dps_intern(&text->bridge_names, name);
    if (index != text->dumps.n)
        return index != DPS_NO_ID;
    if (!dps_array_push(&text->dumps, (struct dps_dump){ 0 }))
        return false;
    return !name.len || (text->dumps.at[index].bridge = strndup(name.at, name.len));
}

int dps_trace_text_open(struct dps_trace_text *text, struct dps_loaded *loaded,
                        struct dps_error *err)
{
    *text = (struct dps_trace_text){ 0 };
    /* The first bridge has no name, and takes the lookups that precede any heading. */
    bool ok = dps_split_trace_lines(&text->lines, loaded) && add_bridge(text, DPS_SLICE(""));
    DPS_EACH (line, &text->lines) {
        ok = ok && (line->kind != DPS_LINE_BRIDGE || add_bridge(text, line->text));
        if (text->dumps.n > 1 + MOST_BRIDGES)
            return dps_reject(err, -E2BIG, "line %u: the trace has more than %d bridges",
                              line->number, MOST_BRIDGES);
    }
    return ok ? dps_switch_make(&text->model, text->dumps.at, text->dumps.n, err)
              : dps_no_memory(err);
}

void dps_trace_text_free(struct dps_trace_text *text)
{
    dps_trace_free(&text->trace);
    dps_buf_free(&text->packet);
    dps_switch_free(&text->model);
    DPS_EACH (dump, &text->dumps)
        dps_dump_free(dump);
    dps_array_free(&text->dumps);
    dps_array_free(&text->lines);
    dps_intern_free(&text->bridge_names);
}

/* The bridge whose heading follows the line of a packet. */
static struct dps_bridge *bridge_after(const struct dps_text_replay *replay,
                                       const struct dps_trace_text *text,
                                       const struct dps_trace_line *line)
{
    const struct dps_trace_line *end = text->lines.at + text->lines.n;
    for (line += line->kind == DPS_LINE_FLOW; line < end && line->kind == DPS_LINE_OTHER;)
        line++;
    return dps_replay_bridge(replay, line < end && line->kind == DPS_LINE_BRIDGE ? line->text
                                                                                 : DPS_SLICE(""));
}

static void read_fields(struct dps_match *fields, struct dps_slice text, struct dps_bridge *bridge)
{
    fields->n = 0;
    for (struct dps_kv pair; dps_kv_next(&text, &pair);)
        dps_match_add(fields, &pair, dps_keyword_find(DPS_OPENFLOW_FIELDS, pair.key),
                      &bridge->port_reader);
}

static void resume(struct dps_text_replay *replay, const struct dps_match *fields)
{
    struct dps_walk *walk = &replay->walk;
    if (!dps_array_push(&replay->ct_next, dps_match_terms(fields))) {
        walk->failed = true;
        return;
    }
    replay->query.ct_next = replay->ct_next.at;
    replay->query.n_ct_next = replay->ct_next.n;
    dps_walk_resume(walk, walk->recirculations.at[walk->pass++]);
}

/* 'line' is that of the packet, unless the text lacks that. */
static void begin_pass(struct dps_text_replay *replay, struct dps_trace_text *text,
                       const struct dps_trace_line *line)
{
    struct dps_walk *walk = &replay->walk;
    const bool resumes = walk->pass < walk->recirculations.n;
    struct dps_bridge *bridge = resumes ? walk->recirculations.at[walk->pass].state->bridge
                                        : bridge_after(replay, text, line);
    struct dps_match fields;
    read_fields(&fields, line->kind == DPS_LINE_FLOW ? line->text : DPS_SLICE(""), bridge);
    dps_match_forget(&fields, DPS_SLOT_RECIRC_ID, DPS_SLOT_RECIRC_ID + 1);
    replay->first_step = walk->path->steps.n;
    walk->last_step = DPS_NO_ID;
    if (resumes) {
        resume(replay, &fields);
    } else {
        replay->n_unfollowed -= replay->n_unfollowed > 0;
        walk->state = (struct dps_packet_state){ bridge };
        dps_packet_apply(&walk->state.packet, dps_match_terms(&fields));
        dps_packet_copy(&walk->shown, &walk->state.packet);
    }
    if (!replay->n_passes++) {
        replay->query.bridge = bridge;
        dps_put_packet(&text->packet, bridge, &walk->state.packet);
        replay->has_packet = text->packet.len > 0;
    }
    replay->n_waiting = walk->recirculations.n;
    replay->is_in_lookups = true;
    replay->has_datapath_actions = replay->enters_underlay = false;
    replay->is_under_way = replay->has_failed = false;
    replay->action = DPS_ACTION_UNKNOWN;
    replay->output = replay->switched = replay->empty_group = DPS_NO_ID;
}

static size_t count_outputs(const struct dps_text_replay *replay)
{
    const struct dps_trace_path *path = replay->walk.path;
    size_t n = 0;
    for (size_t i = replay->first_step; i < path->steps.n; i++)
        n += path->steps.at[i].kind == DPS_STEP_OUTPUT && !path->steps.at[i].is_void;
    return n;
}

static void void_steps(struct dps_text_replay *replay, enum dps_step_kind kind)
{
    for (size_t i = replay->first_step; i < replay->walk.path->steps.n; i++)
        replay->walk.path->steps.at[i].is_void |= replay->walk.path->steps.at[i].kind == kind;
}

/* Makes remarks of the outputs so far. */
static void demote_outputs(struct dps_text_replay *replay)
{
    struct dps_walk *walk = &replay->walk;
    for (size_t i = replay->first_step; i < walk->path->steps.n; i++) {
        if (walk->path->steps.at[i].kind != DPS_STEP_OUTPUT)
            continue;
        replay->output = (uint32_t)i;
        dps_buf_puts(&walk->words, "outputs to ");
        dps_put_port_name(&walk->words, walk->path->steps.at[i].bridge,
                          walk->path->steps.at[i].output.port);
        dps_replay_recast_output(replay, DPS_STEP_REMARK);
    }
}

/* The steps name no port for NORMAL or a flood, so all outputs then come from the datapath actions.
 * The numbers there are the datapath's own, and cannot be tied to those in the steps. */
static void add_switched_outputs(struct dps_text_replay *replay, const struct dps_effects *effects)
{
    struct dps_walk *walk = &replay->walk;
    const struct dps_step *cause = dps_replay_step(replay, replay->switched);
    demote_outputs(replay);
    walk->lookup = cause ? cause->parent : walk->latest_lookup;
    if (cause)
        walk->state.bridge = dps_replay_bridge(replay, dps_slice_of(cause->bridge->name ?: ""));
    DPS_EACH (effect, &effects->list) {
        if (effect->kind != DPS_EFFECT_OUTPUT)
            continue;
        uint64_t port;
        dps_buf_puts(&walk->words, dps_slice_is_digits(effect->text) ? "datapath port " : "");
        dps_buf_put_slice(&walk->words, effect->text);
        if (!dps_read_port(&walk->state.bridge->port_reader, dps_buf_slice(&walk->words), &port))
            port = DPS_PORT_NONE;
        dps_buf_clear(&walk->words);
        dps_walk_add(walk, DPS_STEP_OUTPUT, port)->output.port = port;
    }
}

/* A switch prints the tunnel's other end only where it builds the outer headers itself. */
static void name_remote(struct dps_text_replay *replay, const struct dps_effect *effect,
                        size_t *next)
{
    struct dps_walk *walk = &replay->walk;
    while (*next < walk->path->steps.n && walk->path->steps.at[*next].kind != DPS_STEP_OUTPUT)
        ++*next;
    struct dps_step *step = dps_replay_step(replay, (uint32_t)(*next)++);
    const struct dps_bridge_port *port =
        step ? dps_bridge_port_at(step->bridge, step->output.port) : NULL;
    if (!port || !port->remote_ip || step->output.remote)
        return;
    dps_put_tunnel_remote(&walk->words, effect);
    struct dps_slice remote = dps_buf_slice(&walk->words);
    step->output.remote = remote.len ? dps_slices_join(&walk->trace->arena, &remote, 1).at : NULL;
    dps_buf_clear(&walk->words);
}

static void take_datapath_actions(struct dps_text_replay *replay, struct dps_slice actions)
{
    struct dps_walk *walk = &replay->walk;
    struct dps_effects effects = { 0 };
    size_t counts[DPS_EFFECT_UNKNOWN + 1] = { 0 }, next_output = replay->first_step;
    dps_read_effects(&effects, actions, (struct dps_terms){ 0 }, NULL);
    DPS_EACH (effect, &effects.list) {
        counts[effect->kind]++;
        replay->awaits_hash |= effect->is_hashed;
    }
    const size_t n_named = count_outputs(replay), n_all = counts[DPS_EFFECT_OUTPUT];
    DPS_EACH (effect, &effects.list) {
        if (effect->kind == DPS_EFFECT_OUTPUT && n_all == n_named)
            name_remote(replay, effect, &next_output);
    }
    if (n_all > n_named)
        add_switched_outputs(replay, &effects);
    replay->n_unfollowed += counts[DPS_EFFECT_RECIRCULATE];
    walk->lookup = walk->latest_lookup;
    struct dps_step *group = dps_replay_step(replay, replay->empty_group);
    if (group && replay->awaits_hash) {
        /* The switch says so of any select group, as long as the packet has no hash. */
        group->kind = DPS_STEP_REMARK;
        group->text = "a select group needs the packet's hash";
        group->is_last = false;
    }
    if (counts[DPS_EFFECT_UNKNOWN] && !n_all && !n_named) {
        dps_walk_say(walk, DPS_STEP_DOUBT, "dpscope does not understand its datapath actions");
    } else if (counts[DPS_EFFECT_DECAPSULATE]) {
        dps_walk_say(walk, DPS_STEP_DOUBT, "it is taken out of a tunnel, where the trace stops");
    } else if (n_named && !n_all && !counts[DPS_EFFECT_UNKNOWN]) {
        void_steps(replay, DPS_STEP_OUTPUT);
        dps_walk_say(walk, DPS_STEP_DEAD_END, "its datapath actions have no output");
        dps_walk_end_copy(walk);
    }
    replay->has_datapath_actions = true;
    walk->failed |= effects.failed;
    dps_effects_free(&effects);
}

static void take_failure(struct dps_text_replay *replay, struct dps_slice reason)
{
    struct dps_walk *walk = &replay->walk;
    replay->has_failed = true;
    void_steps(replay, DPS_STEP_OUTPUT);
    void_steps(replay, DPS_STEP_CONTROLLER);
    walk->recirculations.n = replay->n_waiting;
    walk->lookup = walk->latest_lookup;
    dps_walk_say(walk, DPS_STEP_FAULT, "the switch gives up (%.*s)",
                 DPS_SLICE_ARGS(dps_slice_take(dps_slice_cut(&reason, ')'), 200)));
}

/* Whether nothing can follow the last line of the lookups: it is the drop of a flow that no other
 * flow waits for. */
static bool ends_in_drop(const struct dps_text_replay *replay)
{
    const struct dps_replay_frame *frames = replay->frames.at;
    return replay->action == DPS_ACTION_DROP && replay->is_indented && replay->frames.n &&
           frames[replay->frames.n - 1].action_column <= frames->action_column;
}

static void end_lookups(struct dps_text_replay *replay, bool is_cut)
{
    struct dps_walk *walk = &replay->walk;
    if (!replay->is_in_lookups)
        return;
    bool lacks_table =
        replay->action == DPS_ACTION_RESUBMIT || replay->action == DPS_ACTION_GOTO_TABLE;
    bool is_open = is_cut ? !ends_in_drop(replay) : lacks_table && !replay->has_error;
    dps_replay_end_lookups(replay);
    walk->lookup = walk->latest_lookup;
    if (is_open && (lacks_table || !count_outputs(replay)))
        dps_walk_say(walk, DPS_STEP_DOUBT, "the text %s",
                     is_cut ? "ends before the packet does" : "lacks some of its lookups");
}

static void end_pass(struct dps_text_replay *replay, struct dps_trace_text *text)
{
    end_lookups(replay, true);
    if (!replay->n_passes || replay->has_datapath_actions)
        return;
    text->lacks_end = true;
    if (replay->switched != DPS_NO_ID || replay->empty_group != DPS_NO_ID)
        dps_walk_say(&replay->walk, DPS_STEP_DOUBT, "the text lacks the datapath actions");
}

static bool continues_packet(const struct dps_text_replay *replay,
                             const struct dps_trace_line *line)
{
    if (line->kind != DPS_LINE_FLOW)
        return replay->recirculates;
    return dps_kv_find(line->text, "recirc_id").at &&
           (replay->recirculates || replay->n_unfollowed ||
            replay->walk.pass < replay->walk.recirculations.n);
}

/* False if the line is the first of another packet. */
static bool take_line(struct dps_text_replay *replay, struct dps_trace_text *text,
                      const struct dps_trace_line *line)
{
    bool starts_pass = line->kind == DPS_LINE_FLOW ||
                       (!replay->is_in_lookups &&
                        (line->kind == DPS_LINE_BRIDGE || line->kind == DPS_LINE_LOOKUP));
    if (starts_pass) {
        if (replay->n_passes && !continues_packet(replay, line))
            return false;
        end_pass(replay, text);
        begin_pass(replay, text, line);
        replay->recirculates = false;
    }
    if (line->kind == DPS_LINE_FLOW || !replay->n_passes)
        return true;
    if (line->kind == DPS_LINE_RECIRCULATION) {
        end_lookups(replay, true);
        replay->recirculates = true;
    } else if (line->kind == DPS_LINE_FINAL_FLOW) {
        end_lookups(replay, false);
    } else if (line->kind == DPS_LINE_DATAPATH_ACTIONS) {
        end_lookups(replay, false);
        if (line->text.len && !replay->has_datapath_actions)
            take_datapath_actions(replay, line->text);
    } else if (line->kind == DPS_LINE_FAILURE && !replay->has_failed) {
        end_lookups(replay, false);
        take_failure(replay, line->text);
    } else if (replay->is_in_lookups) {
        replay->has_error = line->kind == DPS_LINE_ERROR;
        dps_replay_line(replay, line);
    }
    return true;
}

static void end_packet(struct dps_text_replay *replay, struct dps_trace_text *text)
{
    struct dps_walk *walk = &replay->walk;
    end_pass(replay, text);
    if (walk->pass < walk->recirculations.n)
        dps_walk_say(walk, DPS_STEP_DOUBT, "the text ends before it returns from conntrack");
    if (replay->n_unfollowed)
        dps_walk_say(walk, DPS_STEP_DOUBT, "%s",
                     replay->awaits_hash
                         ? "it goes on by its hash, which ofproto/trace takes as dp_hash=N"
                         : "it recirculates, where the trace stops");
    DPS_EACH (made, &replay->flows) {
        struct dps_slice whole = dps_buf_slice(&made->text);
        made->flow->text = dps_slices_join(&walk->trace->arena, &whole, 1).at;
        made->flow->len = made->flow->actions_end = (uint32_t)whole.len;
        walk->failed |= made->text.failed || !made->flow->text;
        dps_buf_free(&made->text);
    }
    walk->trace->lacks_paths = !walk->steps_left;
}

int dps_trace_text_next(struct dps_trace_text *text, struct dps_error *err)
{
    struct dps_trace *trace = &text->trace;
    dps_trace_free(trace);
    *trace = (struct dps_trace){ 0 };
    dps_buf_clear(&text->packet);
    text->lacks_end = false;
    if (!dps_array_push(&trace->paths, (struct dps_trace_path){ 0 }))
        return dps_no_memory(err);
    trace->n_allocated_paths = 1;

    struct dps_text_replay replay = { &text->bridge_names, .query.wants_changes = true };
    struct dps_walk *walk = &replay.walk;
    *walk = (struct dps_walk){ &text->model, &replay.query, trace, trace->paths.at,
                               .steps_left = DPS_MAX_STEPS };
    walk->lookup = walk->latest_lookup = DPS_NO_ID;
    while (text->n_read < text->lines.n && !walk->failed && walk->steps_left &&
           take_line(&replay, text, &text->lines.at[text->n_read]))
        text->n_read++;
    text->n_read = walk->steps_left ? text->n_read : text->lines.n;
    end_packet(&replay, text);

    bool failed = walk->failed || text->packet.failed || dps_switch_failed(&text->model);
    dps_array_free(&replay.ct_next);
    dps_array_free(&replay.flows);
    dps_array_free(&replay.frames);
    dps_array_free(&walk->recirculations);
    dps_buf_free(&walk->words);
    return failed ? dps_no_memory(err) : replay.n_passes > 0;
}
