#include "source/drop/places.h"

#include "metric/causes.h"
#include "source/drop/labels.h"

/* A slot that has counted nothing for this long is closed. */
#define SLOT_IDLE_NS (60 * DPS_SECOND)

/* A closed slot is freed after this long.  A program that found it just before has then long
 * finished; if not, its packet still counts, for the slot's next flow. */
#define SLOT_CLOSED_NS (500 * DPS_MS)

#define WEED_PERIOD_NS DPS_SECOND

/* A place keeps its row for longer than its slot, so that a rare drop continues its series. */
#define PLACE_IDLE_NS (900 * DPS_SECOND)

/* What we know of a slot. */
struct dps_slot_reader {
    uint64_t n_read;   /* The sum of its counters at the last read. */
    uint64_t n_recent; /* What it has counted since the last weeding. */
    int64_t active_ns; /* When it was first seen, last counted or was closed; 0 while it is free. */

    bool is_labelled;
    const struct dps_cause *cause;       /* NULL for routine drops, and for those without rows. */
    struct dps_drop_tally *place, *flow; /* NULL if its namespace was not chosen. */
};

int dps_drop_places_open(struct dps_drop_places *places, struct dps_error *err)
{
    places->readers = calloc(DPS_DROP_SLOTS, sizeof *places->readers);
    return places->readers ? 0 : dps_no_memory(err);
}

void dps_drop_places_close(struct dps_drop_places *places)
{
    free(places->readers);
    dps_drop_tallies_free(&places->places);
    dps_drop_tallies_free(&places->flows);
}

static void release_rows(struct dps_slot_reader *reader)
{
    if (reader->place)
        reader->place->n_users--;
    if (reader->flow)
        reader->flow->n_users--;
    *reader = (struct dps_slot_reader){ .n_read = reader->n_read };
}

static bool label_netns(const struct dps_drop_places *places, const struct dps_drop_slot *slot,
                        char label[DPS_NETNS_LABEL_BYTES])
{
    if (slot->netns_inode)
        return dps_netns_label_for(places->netns_finder, slot->netns_inode, slot->netns_cookie,
                                   label);
    strcpy(label, DPS_NETNS_UNKNOWN);
    return true;
}

/* Finds the rows that a slot counts for.  False if memory ran out. */
static bool find_rows(struct dps_drop_places *places, const struct dps_drop_slot *slot,
                      const char *reason, int64_t born_ns, struct dps_slot_reader *reader)
{
    char netns[DPS_NETNS_LABEL_BYTES];
    if (!label_netns(places, slot, netns))
        return true;
    struct dps_drop_labels is;
    dps_drop_labels_make(slot, reason, &is);
    const char *place[] = { netns, is.interface, reason, is.function };
    const char *flow[] = { netns,     is.interface,   is.in_interface, is.out_interface,
                           is.stage,  reason,         is.function,     is.protocol,
                           is.source, is.source_port, is.destination,  is.destination_port,
                           is.message };
    reader->cause = dps_cause_of_drop(reason, is.function);
    reader->place = dps_drop_tally_use(&places->places, places->place_block, place, born_ns);
    reader->flow = dps_drop_tally_use(&places->flows, places->flow_block, flow, born_ns);
    if (!reader->place || !reader->flow) {
        release_rows(reader);
        return false;
    }
    if (reader->cause && !reader->place->packets)
        reader->place->row->flags = DPS_ROW_ALERT;
    if (reader->cause && !reader->flow->packets)
        reader->flow->row->flags = DPS_ROW_ALERT;
    return true;
}

static void add_to_rows(struct dps_slot_reader *reader, uint64_t packets, int64_t now_ns)
{
    reader->place->packets += packets;
    reader->flow->packets += packets;
    reader->place->risen_ns = reader->flow->risen_ns = now_ns;
}

bool dps_drop_places_add_unplaced(struct dps_drop_places *places, struct dps_sample *sample,
                                  const char *reason, uint64_t packets)
{
    if (!places->has_overflowed)
        dps_event_warnf(&sample->events,
                        "drop: the table of %d places is full, so some drops have only a reason",
                        DPS_DROP_PLACES);
    places->has_overflowed = true;

    struct dps_slot_reader reader = { 0 };
    if (!find_rows(places, &(struct dps_drop_slot){ 0 }, reason, sample->previous_ns, &reader))
        return false;
    if (reader.place)
        add_to_rows(&reader, packets, sample->time_ns);
    release_rows(&reader);
    return true;
}

static void take_sizes(struct dps_drop_slot *slot, struct dps_drop_tally *flow)
{
    flow->largest_bytes = DPS_MAX(flow->largest_bytes, slot->largest_bytes);
    flow->mtu_bytes = slot->mtu_bytes ?: flow->mtu_bytes;
    __atomic_store_n(&slot->longest, 0, __ATOMIC_RELAXED);
}

/* If memory runs out, the slot's new counts wait for the next read. */
static bool read_slot(struct dps_drop_places *places, size_t number, struct dps_sample *sample)
{
    const struct dps_drop_program *program = places->program;
    struct dps_slot_reader *reader = &places->readers[number];
    struct dps_drop_slot *slot = &program->slots[number];
    uint64_t total = 0;
    for (size_t i = 0; i < program->n_stripes; i++)
        total += __atomic_load_n(&program->counts[i * DPS_DROP_SLOTS + number], __ATOMIC_ACQUIRE);
    uint64_t packets = total - reader->n_read;
    if (packets || !reader->active_ns)
        reader->active_ns = sample->time_ns;
    if (!packets)
        return true;

    struct dps_drop_reason *reason =
        dps_drop_reasons_find(places->reasons, slot->reason, slot->reason_name);
    if (!reason || (!reader->is_labelled &&
                    !find_rows(places, slot, reason->name, sample->previous_ns, reader)))
        return false;
    if (!reader->is_labelled)
        program->index->is_routine[slot->place] = !reader->cause;
    reader->is_labelled = true;
    reader->n_read = total;
    reader->n_recent += packets;
    reason->n_placed += packets;
    if (!reader->place)
        return true;

    add_to_rows(reader, packets, sample->time_ns);
    take_sizes(slot, reader->flow);
    if (reader->cause && slot->netns_inode) {
        struct dps_dropped_flow flow = dps_drop_slot_flow(slot);
        flow.cause = reader->cause->key;
        dps_trouble_post(sample->trouble, &flow);
    }
    return true;
}

static uint64_t tag_of(const struct dps_drop_places *places, size_t number)
{
    return __atomic_load_n(&places->program->index->tags[number], __ATOMIC_ACQUIRE);
}

/* The place may give a slot to another flow at once, though this one is not free yet. */
static void close_slot(struct dps_drop_places *places, size_t number, int64_t now_ns)
{
    struct dps_drop_index *index = places->program->index;
    const struct dps_drop_slot *slot = &places->program->slots[number];
    __atomic_store_n(&index->tags[number], DPS_DROP_TAG_CLOSED, __ATOMIC_SEQ_CST);
    places->readers[number].active_ns = now_ns;
    if (number >= DPS_DROP_PLACES) {
        __atomic_fetch_sub(&index->n_flows_of[slot->place][slot->detail], 1, __ATOMIC_RELAXED);
        __atomic_fetch_sub(&index->n_flows, 1, __ATOMIC_RELAXED);
    }
}

static bool has_flows(const struct dps_drop_index *index, size_t number)
{
    for (size_t detail = 0; number < DPS_DROP_PLACES && detail < DPS_DROP_PLACE_ONLY; detail++) {
        if (index->n_flows_of[number][detail])
            return true;
    }
    return false;
}

static void age_slot(struct dps_drop_places *places, size_t number, uint64_t tag, int64_t now_ns)
{
    struct dps_drop_index *index = places->program->index;
    int64_t idle_ns = now_ns - places->readers[number].active_ns;
    if (tag == DPS_DROP_TAG_CLOSED && idle_ns >= SLOT_CLOSED_NS) {
        release_rows(&places->readers[number]);
        __atomic_store_n(&index->tags[number], DPS_DROP_TAG_FREE, __ATOMIC_RELEASE);
    } else if (tag != DPS_DROP_TAG_CLOSED && idle_ns >= SLOT_IDLE_NS && !has_flows(index, number)) {
        close_slot(places, number, now_ns);
    }
}

/* Where a place has all the flows that it may, closes the slot of the one that has lately counted
 * least.  The heavier a flow without a slot is, the likelier it gets that one. */
static void weed(struct dps_drop_places *places, int64_t now_ns)
{
    const struct dps_drop_index *index = places->program->index;
    uint16_t lightest[DPS_DROP_PLACES][DPS_DROP_PLACE_ONLY] = { 0 };
    for (size_t number = DPS_DROP_PLACES; number < DPS_DROP_SLOTS; number++) {
        const struct dps_drop_slot *slot = &places->program->slots[number];
        if (!(tag_of(places, number) & DPS_DROP_TAG_HASH) || !places->readers[number].active_ns ||
            index->is_routine[slot->place] ||
            index->n_flows_of[slot->place][slot->detail] <
                2 * dps_drop_quota(index, false, slot->detail))
            continue;
        uint16_t *least = &lightest[slot->place][slot->detail];
        if (!*least || places->readers[number].n_recent < places->readers[*least].n_recent)
            *least = (uint16_t)number;
    }
    for (size_t number = DPS_DROP_PLACES; number < DPS_DROP_SLOTS; number++) {
        const struct dps_drop_slot *slot = &places->program->slots[number];
        if (!(tag_of(places, number) & DPS_DROP_TAG_HASH))
            continue;
        places->readers[number].n_recent = 0;
        if (lightest[slot->place][slot->detail] == number)
            close_slot(places, number, now_ns);
    }
    places->weeded_ns = now_ns;
}

int dps_drop_places_read(struct dps_drop_places *places, struct dps_sample *sample,
                         struct dps_error *err)
{
    int rc = 0;
    int64_t now_ns = sample->time_ns;
    for (size_t number = 0; number < DPS_DROP_SLOTS; number++) {
        uint64_t tag = tag_of(places, number);
        if (tag == DPS_DROP_TAG_FREE || tag == DPS_DROP_TAG_FILLING)
            continue;
        if (read_slot(places, number, sample))
            age_slot(places, number, tag, now_ns);
        else
            rc = dps_no_memory(err);
    }
    if (now_ns - places->weeded_ns >= WEED_PERIOD_NS)
        weed(places, now_ns);

    bool has_room = places->places.all.n < DPS_DROP_PLACES;
    dps_drop_tallies_set_rows(&places->places, places->place_block,
                              now_ns - (has_room ? PLACE_IDLE_NS : 0));
    dps_drop_tallies_set_rows(&places->flows, places->flow_block, now_ns);
    return rc;
}
