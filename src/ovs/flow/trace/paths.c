/* Follows a packet along each of its paths, pass after pass. */
#include "ovs/flow/trace/walk.h"

/* A datapath stops a packet well before this. */
#define MOST_RECIRCULATIONS 64

/* Enough to show how it starts. */
#define STEPS_KEPT_OF_ENDLESS_PATH 200

/* The next path, with the memory of an earlier packet's.  NULL if memory ran out. */
static struct dps_trace_path *add_path(struct dps_trace *trace)
{
    if (trace->paths.n < trace->n_allocated_paths)
        trace->paths.at[trace->paths.n++].steps.n = 0;
    else if (dps_array_push(&trace->paths, (struct dps_trace_path){ 0 }))
        trace->n_allocated_paths++;
    else
        return NULL;
    return &trace->paths.at[trace->paths.n - 1];
}

static void start_path(struct dps_walk *walk)
{
    const struct dps_trace_query *query = walk->query;
    walk->shortest = query->length;
    walk->longest = query->length ?: UINT16_MAX;
    walk->recirculations.n = walk->learned.n = 0;
    walk->pass = walk->n_passes_before = 0;
    walk->lookup = walk->latest_lookup = walk->last_step = DPS_NO_ID;
    walk->position = 0;
    walk->is_tracked = dps_packet_get(&query->packet, DPS_SLOT_CT_STATE) & DPS_CT_TRK;
    walk->state.bridge = query->bridge;
    walk->state.stack = NULL;
    walk->state.is_reply = false;
    walk->state.action_set = NULL;
    dps_packet_copy(&walk->state.packet, &query->packet);
    dps_packet_set(&walk->state.packet, DPS_SLOT_ACTSET_OUTPUT, DPS_PORT_UNSET);
    dps_packet_copy(&walk->shown, &walk->state.packet);
}

static bool is_exhausted(const struct dps_walk *walk)
{
    return walk->failed || !walk->steps_left || walk->n_actions == DPS_MAX_ACTIONS;
}

static void walk_path(struct dps_walk *walk)
{
    start_path(walk);
    struct dps_bridge *bridge = walk->query->bridge;
    const struct dps_bridge_port *port =
        dps_bridge_port_at(bridge, dps_packet_get(&walk->state.packet, DPS_SLOT_IN_PORT));
    if (bridge->dump->is_excerpt)
        dps_walk_say(walk, DPS_STEP_DOUBT, "the dump is filtered, and lacks flows that may match")
            ->is_tentative = true;
    if (port && port->no_receive) {
        dps_walk_say(walk, DPS_STEP_DEAD_END, "port %.200s is set to no-receive", port->name);
        dps_walk_end_copy(walk);
        return;
    }
    dps_walk_pass(walk, bridge->entry);
    while (walk->pass < walk->recirculations.n && !is_exhausted(walk)) {
        struct dps_recirculation next = walk->recirculations.at[walk->pass++];
        dps_walk_resume(walk, next);
        if (next.n_passes_before > MOST_RECIRCULATIONS) {
            dps_walk_say(walk, DPS_STEP_DOUBT, "it still recirculates after %d passes",
                         MOST_RECIRCULATIONS);
            return;
        }
        if (next.table != DPS_NO_ID) {
            dps_walk_pass(walk, next.table);
        } else {
            dps_walk_miss_named_table(walk,
                                      walk->path->steps.at[next.ct_step].ct.action->table.text);
            dps_walk_end_copy(walk);
        }
    }
}

/* Moves on to the next combination of choices.  False after the last. */
static bool choose_otherwise(struct dps_walk *walk)
{
    while (walk->choices.n) {
        struct dps_open_choice *last = &walk->choices.at[walk->choices.n - 1];
        if (++last->taken < last->n_ways)
            return true;
        walk->choices.n--;
    }
    return false;
}

int dps_trace_run(struct dps_trace *trace, struct dps_switch *model,
                  const struct dps_trace_query *query, struct dps_error *err)
{
    struct dps_walk walk = { model, query, trace, .steps_left = DPS_MAX_STEPS };
    trace->paths.n = 0;
    dps_arena_clear(&trace->arena);
    bool has_more = true;
    while (has_more && trace->paths.n < DPS_MAX_PATHS && !is_exhausted(&walk)) {
        walk.path = add_path(trace);
        walk.failed |= !walk.path;
        if (walk.path)
            walk_path(&walk);
        has_more = choose_otherwise(&walk);
    }
    trace->lacks_paths = has_more || is_exhausted(&walk);
    if (is_exhausted(&walk) && walk.path)
        walk.path->steps.n = DPS_MIN(walk.path->steps.n, STEPS_KEPT_OF_ENDLESS_PATH);
    dps_array_free(&walk.choices);
    dps_array_free(&walk.recirculations);
    dps_array_free(&walk.learned);
    dps_buf_free(&walk.words);
    return walk.failed ? dps_no_memory(err) : dps_switch_check(model, err);
}

void dps_trace_free(struct dps_trace *trace)
{
    trace->paths.n = trace->n_allocated_paths;
    DPS_EACH (path, &trace->paths)
        dps_array_free(&path->steps);
    dps_array_free(&trace->paths);
    dps_arena_free(&trace->arena);
}
