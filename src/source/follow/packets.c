#include "source/follow/packets.h"

#include "base/clock.h"
#include "metric/causes.h"

#define MAX_LIVE 65536
#define INDEX_BITS 16
#define DELIVERY_BITS 14

/* Packets that GRO merges were taken on at most so many apart. */
#define MAX_RIDER_DISTANCE 2048

/* How long a journey is kept after its last sighting.  A buffer that has ended may yet have a copy,
 * a socket may yet be read, and a neighbour has three seconds to answer. */
#define ENDED_NS (20 * DPS_MS)
#define ARRIVED_NS (200 * DPS_MS)
#define WAITING_NS (5 * DPS_SECOND)
#define QUEUED_NS (60 * DPS_SECOND)

/* A packet that comes out of a veth this soon after the start has gone in before it. */
#define HALFWAY_NS (5 * DPS_MS)

struct dps_followed_buffer {
    struct dps_journey journey;
    uint32_t id, slot, parent;
    int64_t inspected_ns;
    struct dps_followed_buffer *next_by_id;
    TAILQ_ENTRY(dps_followed_buffer) link;

    /* GRO has merged these into it.  A rider's journey goes on with its carrier's from 'boarded'.
     */
    struct dps_followed_buffer *riders;
    size_t boarded;
};

/* TCP merges packets in a socket's backlog, and frees them without a tracepoint.  A packet that has
 * come in and was not dropped has then gone where others of its flow were seen to go. */
struct dps_delivery {
    uint64_t key;
    const struct dps_follow_device *device;
    struct dps_packet_flow flow;
};

static size_t index_of(uint64_t key, unsigned bits)
{
    return key * GOLDEN >> (64 - bits);
}

static struct dps_followed_buffer *find(const struct dps_follow_packets *packets, uint32_t id)
{
    struct dps_followed_buffer *buffer = packets->by_id[index_of(id, INDEX_BITS)];
    while (buffer && buffer->id != id)
        buffer = buffer->next_by_id;
    return buffer;
}

static void unlist(struct dps_follow_packets *packets, struct dps_followed_buffer *buffer)
{
    struct dps_followed_buffer **at = &packets->by_id[index_of(buffer->id, INDEX_BITS)];
    while (*at != buffer)
        at = &(*at)->next_by_id;
    *at = buffer->next_by_id;
    TAILQ_REMOVE(&packets->live, buffer, link);
}

static void free_buffer(struct dps_followed_buffer *buffer)
{
    dps_journey_free(&buffer->journey);
    free(buffer);
}

/* Finishes the journey of a buffer that is in no list, and those of its riders. */
static void finish(struct dps_follow_packets *packets, struct dps_followed_buffer *buffer)
{
    packets->finish(packets->context, &buffer->journey);
    while (buffer->riders) {
        struct dps_followed_buffer *rider = buffer->riders;
        buffer->riders = rider->next_by_id;

        /* A carrier that is segmented again lives on in as many segments as it had packets. */
        if (buffer->journey.n_heirs <= 1 &&
            dps_journey_ride(&rider->journey, &buffer->journey, rider->boarded))
            packets->finish(packets->context, &rider->journey);
        free_buffer(rider);
        packets->n_live--;
    }
    free_buffer(buffer);
    packets->n_live--;
}

static const struct dps_journey_step *last_timed(const struct dps_journey *journey)
{
    const struct dps_journey_step *step = dps_journey_last(journey);
    while (step && !step->time_ns && step > journey->steps.at)
        step--;
    return step;
}

static uint64_t hash_flow(const struct dps_packet_flow *flow)
{
    return mix(flow->protocol, (uint64_t)hash_endpoint(flow->source, flow->source_port) << 32 |
                                   hash_endpoint(flow->destination, flow->destination_port));
}

static struct dps_delivery *find_delivery(const struct dps_follow_packets *packets,
                                          const struct dps_journey *journey, uint64_t *key)
{
    const struct dps_journey_step *step = last_timed(journey);
    *key = step ? mix(step->device->hash, hash_flow(&journey->layers.at[step->layers].inner)) : 0;
    return &packets->deliveries[index_of(*key, DELIVERY_BITS)];
}

static void note_delivery(struct dps_follow_packets *packets, const struct dps_journey *journey,
                          bool is_exact)
{
    uint64_t key;
    struct dps_delivery *delivery = find_delivery(packets, journey, &key);
    if (key && (is_exact || delivery->key != key))
        *delivery = (struct dps_delivery){ key, dps_journey_last(journey)->device,
                                           dps_journey_layers(journey)->inner };
}

/* Returns whether others of its flow were delivered from where it was last seen. */
static bool deliver_alike(const struct dps_follow_packets *packets, struct dps_journey *journey)
{
    uint64_t key;
    const struct dps_delivery *delivery = find_delivery(packets, journey, &key);
    struct dps_layers layers = *dps_journey_layers(journey);
    if (!key || delivery->key != key || layers.fragment != DPS_WHOLE || layers.tunnel)
        return false;
    if (delivery->device != dps_journey_last(journey)->device)
        dps_journey_add_step(journey, (struct dps_journey_step){ .device = delivery->device });
    layers.inner = delivery->flow;
    dps_journey_set_layers(journey, &layers);
    journey->hook = DPS_HOOK_STATE;
    return true;
}

/* The original of a flood goes last, so a copy comes from the latest sender that still has it. */
static struct dps_followed_buffer *find_sender(const struct dps_follow_packets *packets,
                                               struct dps_followed_buffer *parent)
{
    for (struct dps_followed_buffer *each = parent; each; each = find(packets, each->parent)) {
        const struct dps_journey *journey = &each->journey;
        if (journey->hook == DPS_HOOK_TRANSMIT && !journey->fate &&
            !dps_journey_last(journey)->device->is_exit &&
            strcmp(dps_journey_last(journey)->device->kind, "veth") != 0)
            return each;
    }
    return parent;
}

/* A copy of a received packet may turn up when the original has gone on, and so may a duplicate of
 * netem.  Returns how many of the parent's steps are also the copy's. */
static size_t count_shared_steps(const struct dps_journey *parent,
                                 const struct dps_sighting *sighting)
{
    size_t n = parent->steps.n;
    if (sighting->lineage == DPS_COPY_OF_RECEIVED) {
        while (n > 1 && parent->steps.at[n - 1].queued_ns)
            n--;
    } else if (sighting->lineage == DPS_CLONE && sighting->hook == DPS_HOOK_TRANSMIT) {
        while (n > 1 && !dps_matches_any("netem*", parent->steps.at[n - 1].device->qdisc))
            n--;
    }
    return n;
}

static bool descend(struct dps_follow_packets *packets, struct dps_followed_buffer *child,
                    const struct dps_sighting *sighting)
{
    struct dps_followed_buffer *source = find(packets, sighting->parent);
    if (source && sighting->lineage == DPS_COPY_OF_SENT)
        source = find_sender(packets, source);
    if (!source)
        return false;
    struct dps_journey *parent = &source->journey, *journey = &child->journey;
    size_t n_steps = count_shared_steps(parent, sighting);
    if (!dps_journey_branch(journey, parent, n_steps))
        return false;
    child->parent = source->id;

    if (sighting->lineage == DPS_HEIR) {
        if (!parent->n_heirs_left)
            return false;
        parent->n_heirs_left--;
        parent->data_bytes_taken += sighting->data_bytes;
        journey->marks |= parent->n_heirs > 1 ? DPS_MARK_SEGMENTED : 0;
        return true;
    }
    bool is_for_socket = sighting->hook > DPS_HOOK_UPCALL && sighting->hook != DPS_HOOK_DROP;
    bool is_replacement = parent->fate && !parent->has_copies;
    journey->is_copy = true;
    journey->marks = is_for_socket || is_replacement ? 0 : DPS_MARK_COPIED;
    if (n_steps == parent->steps.n && sighting->hook != DPS_HOOK_DROP &&
        sighting->hook != DPS_HOOK_TRANSMIT)
        parent->has_copies = true;
    return true;
}

static bool is_halfway(const struct dps_follow_packets *packets,
                       const struct dps_sighting *sighting)
{
    if (sighting->hook != DPS_HOOK_RECEIVE ||
        (int64_t)sighting->time_ns > packets->start_ns + HALFWAY_NS)
        return false;
    const struct dps_follow_device *device =
        dps_follow_names_device(packets->names, sighting->device);
    return device && !device->is_exit;
}

static struct dps_followed_buffer *take_on(struct dps_follow_packets *packets,
                                           const struct dps_sighting *sighting)
{
    if (sighting->lineage == DPS_MATCHED && is_halfway(packets, sighting)) {
        packets->n_under_way++;
        return NULL;
    }
    struct dps_followed_buffer *buffer =
        packets->n_live < MAX_LIVE ? calloc(1, sizeof *buffer) : NULL;
    if (!buffer) {
        packets->n_no_room++;
        return NULL;
    }
    buffer->id = sighting->id;
    buffer->journey.start_ns = (int64_t)sighting->time_ns;
    if ((sighting->lineage != DPS_MATCHED && !descend(packets, buffer, sighting)) ||
        !dps_journey_set_layers(&buffer->journey, &sighting->layers)) {
        free_buffer(buffer);
        return NULL;
    }
    struct dps_followed_buffer **first = &packets->by_id[index_of(buffer->id, INDEX_BITS)];
    buffer->next_by_id = *first;
    *first = buffer;
    TAILQ_INSERT_TAIL(&packets->live, buffer, link);
    packets->n_live++;
    return buffer;
}

static bool may_ride(const struct dps_journey *journey, const struct dps_journey *carrier,
                     uint32_t offset)
{
    const struct dps_packet_flow *flow = &dps_journey_layers(carrier)->inner;
    return journey->hook == carrier->hook && (!journey->fate || journey->fate == DPS_HOOK_GONE) &&
           journey->steps.n && journey->data_bytes &&
           dps_journey_last(journey)->device == dps_journey_last(carrier)->device &&
           (flow->protocol != IPPROTO_TCP || journey->sequence == carrier->sequence + offset) &&
           hash_flow(&dps_journey_layers(journey)->inner) == hash_flow(flow);
}

/* A packet that has grown to 'data_bytes' has had the next ones of its flow merged into it. */
static void board_riders(struct dps_follow_packets *packets, struct dps_followed_buffer *carrier,
                         uint32_t data_bytes)
{
    struct dps_journey *journey = &carrier->journey;
    uint32_t found = journey->data_bytes;
    struct dps_followed_buffer *next = TAILQ_NEXT(carrier, link);
    for (size_t i = 0; next && found < data_bytes && i < MAX_RIDER_DISTANCE; i++) {
        struct dps_followed_buffer *rider = next;
        next = TAILQ_NEXT(rider, link);
        if (rider->riders || !may_ride(&rider->journey, journey, found))
            continue;
        found += rider->journey.data_bytes;
        unlist(packets, rider);
        rider->boarded = journey->steps.n;
        rider->next_by_id = carrier->riders;
        carrier->riders = rider;
        journey->marks |= DPS_MARK_MERGED;
        journey->riding_bytes += rider->journey.data_bytes;
        journey->riding_segments += rider->journey.segments;
    }
}

static void note_socket(struct dps_follow_packets *packets, struct dps_journey *journey,
                        const struct dps_sighting *sighting)
{
    uint8_t hook = sighting->hook;
    if (sighting->reader.socket_inode)
        dps_follow_readers_seek(packets->readers, sighting->reader.socket_inode,
                                dps_journey_last(journey)->device->netns_inode);
    bool is_taken_by_tcp = hook == DPS_HOOK_CONSUME && sighting->flags & DPS_SIGHTING_PAST_IP &&
                           dps_journey_layers(journey)->inner.protocol == IPPROTO_TCP;

    /* A sighting of a change of state has no headers, which NAT may have changed. */
    if (hook == DPS_HOOK_STATE && !deliver_alike(packets, journey))
        note_delivery(packets, journey, false);
    else if (hook == DPS_HOOK_TCP || hook == DPS_HOOK_SOCKET || is_taken_by_tcp)
        note_delivery(packets, journey, true);
}

void dps_follow_packets_add(struct dps_follow_packets *packets, const struct dps_sighting *sighting,
                            bool has_layers)
{
    packets->latest_ns = (int64_t)sighting->time_ns ?: packets->latest_ns;
    struct dps_followed_buffer *buffer =
        sighting->lineage ? take_on(packets, sighting) : find(packets, sighting->id);
    if (!buffer || buffer->journey.fate)
        return;
    struct dps_journey *journey = &buffer->journey;
    if (sighting->hook == DPS_HOOK_RECEIVE && journey->steps.n && journey->data_bytes &&
        sighting->data_bytes > journey->data_bytes)
        board_riders(packets, buffer, sighting->data_bytes);

    /* Segmentation leaves only a part of the headers in what it consumes. */
    if (has_layers && (sighting->n_heirs <= 1 || journey->hook == DPS_HOOK_RECEIVE))
        dps_journey_set_layers(journey, &sighting->layers);
    dps_journey_add(journey, sighting, packets->names);
    if (sighting->time_ns)
        buffer->slot = sighting->slot;
    if (sighting->hook > DPS_HOOK_UPCALL && journey->steps.n && !journey->has_gap)
        note_socket(packets, journey, sighting);
}

static bool may_wait_in_socket(const struct dps_journey *journey)
{
    return !journey->fate && journey->hook >= DPS_HOOK_RECEIVE &&
           !(journey->marks & DPS_MARK_UPCALL) &&
           dps_journey_layers(journey)->inner.protocol == IPPROTO_UDP;
}

/* Finding a socket is slow, so that is done for the first packet of each in a sweep. */
static void inspect(struct dps_follow_packets *packets, struct dps_followed_buffer *buffer,
                    uint32_t sought[256])
{
    struct dps_journey *journey = &buffer->journey;
    const struct dps_packet_flow *flow = &dps_journey_layers(journey)->inner;
    uint32_t socket = hash_endpoint(flow->destination, flow->destination_port) ^
                      dps_journey_last(journey)->device->netns_inode;
    bool seeks = !journey->reader.socket_inode && sought[socket % 256] != socket;
    sought[socket % 256] = socket;
    journey->is_waiting = false;
    packets->inspect(packets->context, buffer->slot, buffer->id,
                     seeks ? flow->destination_port : 0);
}

/* How long after its last sighting nothing more is expected of a buffer. */
static int64_t patience_ns(const struct dps_journey *journey)
{
    const struct dps_journey_step *last = dps_journey_last(journey);
    if (!last || journey->has_gap)
        return ENDED_NS;
    if (journey->n_heirs_left && !(journey->has_copies && journey->n_heirs == 1))
        return journey->hook == DPS_HOOK_QUEUE && *last->device->qdisc ? QUEUED_NS : WAITING_NS;
    if (journey->fate)
        return journey->awaits_duplicate ? WAITING_NS
               : journey->flags & DPS_SIGHTING_PAST_IP && journey->fate != DPS_HOOK_READ &&
                       !(journey->flags & DPS_SIGHTING_UDP_QUEUED)
                   ? ARRIVED_NS
                   : ENDED_NS;
    if (journey->hook == DPS_HOOK_QUEUE)
        return QUEUED_NS;
    if (journey->is_waiting)
        return WAITING_NS;
    return dps_journey_is_at_socket(journey) ||
                   (journey->hook == DPS_HOOK_TRANSMIT && last->device->is_exit)
               ? ARRIVED_NS
               : WAITING_NS;
}

/* Whether it is worth waiting for at the end of a run. */
static bool is_on_its_way(const struct dps_journey *journey, int64_t age_ns)
{
    const struct dps_journey_step *last = dps_journey_last(journey);
    if (age_ns < ENDED_NS)
        return true;
    if (!last || journey->has_gap || journey->is_waiting || dps_journey_is_at_socket(journey))
        return false;
    if (journey->fate)
        return journey->n_heirs_left && (journey->hook == DPS_HOOK_QUEUE ||
                                         (journey->marks & DPS_MARK_UPCALL && age_ns < ARRIVED_NS));
    return journey->hook == DPS_HOOK_TRANSMIT
               ? !last->device->is_exit
               : dps_journey_layers(journey)->fragment != DPS_LATER_FRAGMENT;
}

static void settle(const struct dps_follow_packets *packets, struct dps_journey *journey)
{
    if (journey->hook == DPS_HOOK_RECEIVE && (!journey->fate || journey->fate == DPS_HOOK_GONE) &&
        !(journey->marks & DPS_MARK_UPCALL))
        deliver_alike(packets, journey);
}

size_t dps_follow_packets_expire(struct dps_follow_packets *packets, int64_t now_ns)
{
    size_t n_on_their_way = 0;
    uint32_t sought[256] = { 0 };
    struct dps_followed_buffer *next = TAILQ_FIRST(&packets->live);
    for (struct dps_followed_buffer *buffer; (buffer = next);) {
        next = TAILQ_NEXT(buffer, link);
        struct dps_journey *journey = &buffer->journey;
        int64_t age_ns = now_ns - journey->seen_ns;
        bool is_due = age_ns >= (buffer->inspected_ns ? WAITING_NS : ENDED_NS);
        if (is_due && buffer->inspected_ns < journey->seen_ns + WAITING_NS && journey->steps.n &&
            may_wait_in_socket(journey)) {
            /* The answer comes through the ring, so the journey is judged in the next sweep. */
            inspect(packets, buffer, sought);
            buffer->inspected_ns = now_ns;
            n_on_their_way++;
            continue;
        }
        if (age_ns >= ENDED_NS)
            settle(packets, journey);
        if (age_ns < patience_ns(journey)) {
            n_on_their_way += is_on_its_way(journey, age_ns);
            continue;
        }
        unlist(packets, buffer);
        finish(packets, buffer);
    }
    return n_on_their_way;
}

void dps_follow_packets_inspect_all(struct dps_follow_packets *packets)
{
    uint32_t sought[256] = { 0 };
    struct dps_followed_buffer *buffer;
    TAILQ_FOREACH (buffer, &packets->live, link) {
        if (buffer->journey.steps.n && may_wait_in_socket(&buffer->journey))
            inspect(packets, buffer, sought);
    }
}

void dps_follow_packets_finish_all(struct dps_follow_packets *packets)
{
    struct dps_followed_buffer *next = TAILQ_FIRST(&packets->live);
    for (struct dps_followed_buffer *buffer; (buffer = next);) {
        next = TAILQ_NEXT(buffer, link);
        settle(packets, &buffer->journey);
        unlist(packets, buffer);
        finish(packets, buffer);
    }
}

bool dps_follow_packets_init(struct dps_follow_packets *packets)
{
    TAILQ_INIT(&packets->live);
    packets->by_id = calloc(1 << INDEX_BITS, sizeof(void *));
    packets->deliveries = calloc(1 << DELIVERY_BITS, sizeof *packets->deliveries);
    return packets->by_id && packets->deliveries;
}

static void ignore(void *context, const struct dps_journey *journey)
{
}

void dps_follow_packets_free(struct dps_follow_packets *packets)
{
    packets->finish = ignore;
    dps_follow_packets_finish_all(packets);
    free(packets->by_id);
    free(packets->deliveries);
}
