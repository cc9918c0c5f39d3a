/* Records the steps of a walk, its choices, and what it changes in the packet. */
#include <stdarg.h>
#include <stdio.h>

#include "ovs/flow/trace/packet_text.h"
#include "ovs/flow/trace/walk.h"

/* What other work costs, in the time of a plain action. */
#define COMPARISONS_PER_ACTION 16
#define ACTIONS_PER_COPY 16

uint64_t dps_mix_position(uint64_t position, uint64_t more)
{
    uint64_t mixed = (position ^ position >> 31) * UINT64_C(0x9e3779b97f4a7c15) + more + 1;
    return (mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

void *dps_walk_alloc(struct dps_walk *walk, size_t size)
{
    walk->n_bytes += size;
    if (walk->n_bytes > DPS_MAX_TRACE_BYTES) {
        dps_walk_spend(walk, SIZE_MAX);
        return NULL;
    }
    void *memory = dps_arena_alloc(&walk->trace->arena, size);
    walk->failed |= !memory;
    walk->has_fault |= !memory;
    return memory;
}

const struct dps_packet *dps_walk_keep_packet(struct dps_walk *walk)
{
    struct dps_packet *packet =
        walk->query->wants_changes ? dps_walk_alloc(walk, sizeof *packet) : NULL;
    if (packet)
        dps_packet_copy(packet, &walk->state.packet);
    return packet;
}

static bool moves_packet(enum dps_step_kind kind)
{
    return kind == DPS_STEP_LOOKUP || kind == DPS_STEP_OUTPUT || kind == DPS_STEP_DEAD_END;
}

static struct dps_step *append(struct dps_walk *walk, enum dps_step_kind kind, uint64_t identity)
{
    struct dps_trace_path *path = walk->path;
    walk->failed |= walk->steps_left && !dps_array_reserve(&path->steps, path->steps.n + 1);
    if (!walk->steps_left || walk->failed) {
        walk->has_fault = true;
        return &walk->spare;
    }
    walk->steps_left--;
    if (moves_packet(kind))
        walk->last_step = (uint32_t)path->steps.n;
    struct dps_step *step = &path->steps.at[path->steps.n++];
    *step = (struct dps_step){ kind, walk->pass, walk->lookup,
                               .position = dps_mix_position(walk->position + kind, identity),
                               .bridge = walk->state.bridge };
    return step;
}

struct dps_step *dps_walk_add(struct dps_walk *walk, enum dps_step_kind kind, uint64_t identity)
{
    dps_walk_show_changes(walk);
    return append(walk, kind, identity);
}

/* Moves the walk's words into the trace's memory. */
static struct dps_slice take_words(struct dps_walk *walk)
{
    struct dps_slice words = dps_buf_slice(&walk->words);
    walk->n_bytes += words.len;
    dps_walk_spend(walk, walk->n_bytes > DPS_MAX_TRACE_BYTES ? SIZE_MAX : 0);
    words = dps_slices_join(&walk->trace->arena, &words, 1);
    walk->failed |= !words.at || walk->words.failed;
    dps_buf_clear(&walk->words);
    return words;
}

struct dps_step *dps_walk_add_words(struct dps_walk *walk, enum dps_step_kind kind)
{
    struct dps_slice words = take_words(walk);
    struct dps_step *step = dps_walk_add(walk, kind, dps_hash_name(words));
    step->text = words.at;
    return step;
}

struct dps_step *dps_walk_say(struct dps_walk *walk, enum dps_step_kind kind, const char *format,
                              ...)
{
    char text[sizeof(struct dps_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dps_buf_puts(&walk->words, text);
    return dps_walk_add_words(walk, kind);
}

uint32_t dps_walk_choose(struct dps_walk *walk, uint64_t subject, uint32_t n_ways)
{
    size_t i = 0;
    while (i < walk->choices.n && walk->choices.at[i].subject != subject)
        i++;
    /* Each choice adds a path, so that so many are past the limit already. */
    dps_walk_spend(walk, i < DPS_MAX_PATHS ? i / COMPARISONS_PER_ACTION : SIZE_MAX);
    if (n_ways < 2 || i == DPS_MAX_PATHS)
        return 0;
    if (i == walk->choices.n &&
        !dps_array_push(&walk->choices, (struct dps_open_choice){ subject, n_ways })) {
        walk->failed = true;
        return 0;
    }
    return DPS_MIN(walk->choices.at[i].taken, n_ways - 1);
}

static void show_change(void *arg, struct dps_subfield field, const struct dps_masked *bits)
{
    struct dps_walk *walk = arg;
    dps_put_packet_field(&walk->words, walk->state.bridge, field, bits);
    struct dps_slice words = take_words(walk);
    struct dps_step *step = append(walk, DPS_STEP_CHANGE, dps_hash_name(words));
    step->text = words.at;
    step->changed = field;
}

void dps_walk_show_changes(struct dps_walk *walk)
{
    if (!walk->query->wants_changes)
        return;
    dps_packet_each_change(&walk->shown, &walk->state.packet, show_change, walk);
    dps_packet_copy(&walk->shown, &walk->state.packet);
}

struct dps_packet_state *dps_walk_save(struct dps_walk *walk)
{
    dps_walk_show_changes(walk);
    dps_walk_spend(walk, ACTIONS_PER_COPY);
    struct dps_packet_state *saved = malloc(sizeof *saved);
    walk->failed |= !saved;
    walk->has_fault |= !saved;
    if (saved)
        *saved = walk->state;
    /* What the original has done so far is no longer its last step: it has made a copy. */
    walk->last_step = DPS_NO_ID;
    return saved;
}

void dps_walk_end_copy(struct dps_walk *walk)
{
    dps_walk_show_changes(walk);
    if (walk->last_step != DPS_NO_ID)
        walk->path->steps.at[walk->last_step].is_last = true;
    walk->last_step = DPS_NO_ID;
}

void dps_walk_restore(struct dps_walk *walk, struct dps_packet_state *saved)
{
    dps_walk_end_copy(walk);
    if (saved)
        walk->state = *saved;
    free(saved);
    if (walk->query->wants_changes)
        dps_packet_copy(&walk->shown, &walk->state.packet);
}
