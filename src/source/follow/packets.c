#include "source/follow/packets.h"

#include "base/clock.h"
#include "source/follow/lineage.h"

/* How long a journey is kept after its last sighting.  A buffer that has ended may yet have a copy,
 * a socket may yet be read, and a neighbour has three seconds to answer. */
#define ENDED_NS (20 * DPS_MS)
#define ARRIVED_NS (200 * DPS_MS)
#define WAITING_NS (5 * DPS_SECOND)
#define QUEUED_NS (60 * DPS_SECOND)

/* A packet that comes out of a veth this soon after the start has gone in before it. */
#define HALFWAY_NS (5 * DPS_MS)

static void finish(struct dps_follow_packets *packets, struct dps_followed_buffer *buffer)
{
    packets->finish(packets->context, &buffer->journey);

    /* A carrier that is segmented again lives on in as many segments as it had packets. */
    for (struct dps_followed_buffer *rider = buffer->riders; rider && buffer->journey.n_heirs <= 1;
         rider = rider->riders) {
        if (dps_journey_ride(&rider->journey, &buffer->journey, rider->boarded))
            packets->finish(packets->context, &rider->journey);
    }
    dps_followed_buffers_remove(&packets->buffers, buffer);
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
    struct dps_followed_buffer *buffer = dps_followed_buffers_add(&packets->buffers, sighting->id);
    if (!buffer) {
        if (sighting->lineage == DPS_MATCHED)
            packets->n_sampled_out++;
        else
            packets->n_no_room++;
        return NULL;
    }
    buffer->journey.start_ns = (int64_t)sighting->time_ns;
    if ((sighting->lineage == DPS_MATCHED ||
         dps_lineage_descend(&packets->buffers, buffer, sighting)) &&
        dps_journey_set_layers(&buffer->journey, &sighting->layers))
        return buffer;
    dps_followed_buffers_remove(&packets->buffers, buffer);
    return NULL;
}

static bool is_consumed_by_tcp(const struct dps_journey *journey)
{
    const struct dps_layers *layers = dps_journey_layers(journey);
    return journey->fate == DPS_HOOK_CONSUME && journey->flags & DPS_SIGHTING_PAST_IP &&
           layers->inner.protocol == IPPROTO_TCP && !layers->tunnel;
}

static void note_socket(struct dps_follow_packets *packets, struct dps_journey *journey,
                        const struct dps_sighting *sighting)
{
    uint8_t hook = sighting->hook;
    if (sighting->reader.socket_inode)
        dps_follow_readers_seek(packets->readers, sighting->reader.socket_inode,
                                dps_journey_last(journey)->device->netns_inode);

    /* A sighting of a change of state has no headers, which NAT may have changed. */
    if (hook == DPS_HOOK_STATE)
        dps_deliveries_apply(&packets->deliveries, journey);
    if (hook == DPS_HOOK_STATE || hook == DPS_HOOK_TCP || hook == DPS_HOOK_SOCKET ||
        is_consumed_by_tcp(journey))
        dps_deliveries_note(&packets->deliveries, journey);
}

void dps_follow_packets_add(struct dps_follow_packets *packets, const struct dps_sighting *sighting,
                            bool has_layers)
{
    packets->latest_ns = (int64_t)sighting->time_ns ?: packets->latest_ns;
    struct dps_followed_buffer *buffer =
        sighting->lineage ? take_on(packets, sighting)
                          : dps_followed_buffers_find(&packets->buffers, sighting->id);
    if (!buffer || buffer->journey.fate)
        return;
    struct dps_journey *journey = &buffer->journey;
    if (sighting->hook == DPS_HOOK_RECEIVE && journey->steps.n && journey->data_bytes &&
        sighting->data_bytes > journey->data_bytes)
        dps_lineage_merge(&packets->buffers, buffer, sighting->data_bytes);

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
    if (journey->awaits_duplicate && journey->fate)
        return ARRIVED_NS + DPS_MIN(journey->seen_ns - journey->start_ns, WAITING_NS);

    /* A clone of what the kernel itself has taken may be waiting in a raw socket. */
    bool is_read = journey->fate == DPS_HOOK_READ || journey->flags & DPS_SIGHTING_UDP_QUEUED;
    if (journey->fate)
        return journey->flags & DPS_SIGHTING_PAST_IP && !is_read ? ARRIVED_NS : ENDED_NS;
    if (journey->hook == DPS_HOOK_QUEUE)
        return QUEUED_NS;

    /* A packet that is only presumed to have arrived may yet be in a queue of netfilter. */
    if (journey->is_waiting || journey->is_presumed)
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
    if (journey->hook == DPS_HOOK_TRANSMIT)
        return last->device->is_stacking || (!last->device->is_exit && age_ns < ARRIVED_NS);
    return dps_journey_layers(journey)->fragment != DPS_LATER_FRAGMENT;
}

static void settle(const struct dps_follow_packets *packets, struct dps_journey *journey)
{
    if (journey->hook != DPS_HOOK_RECEIVE || journey->marks & DPS_MARK_UPCALL)
        return;
    if (!journey->fate || journey->fate == DPS_HOOK_GONE) {
        journey->is_presumed = dps_deliveries_apply(&packets->deliveries, journey);
        journey->hook = journey->is_presumed ? DPS_HOOK_STATE : journey->hook;
    } else if (is_consumed_by_tcp(journey)) {
        /* Such a sighting tells no namespace, which bpf_redirect_peer() may have changed. */
        dps_deliveries_apply(&packets->deliveries, journey);
    }
}

size_t dps_follow_packets_expire(struct dps_follow_packets *packets, int64_t now_ns)
{
    size_t n_on_their_way = 0;
    uint32_t sought[256] = { 0 };
    struct dps_followed_buffer *next = TAILQ_FIRST(&packets->buffers.all);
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
        finish(packets, buffer);
    }
    return n_on_their_way;
}

void dps_follow_packets_inspect_all(struct dps_follow_packets *packets)
{
    uint32_t sought[256] = { 0 };
    struct dps_followed_buffer *buffer;
    TAILQ_FOREACH (buffer, &packets->buffers.all, link) {
        if (buffer->journey.steps.n && may_wait_in_socket(&buffer->journey))
            inspect(packets, buffer, sought);
    }
}

void dps_follow_packets_finish_all(struct dps_follow_packets *packets)
{
    struct dps_followed_buffer *next = TAILQ_FIRST(&packets->buffers.all);
    for (struct dps_followed_buffer *buffer; (buffer = next);) {
        next = TAILQ_NEXT(buffer, link);
        settle(packets, &buffer->journey);
        finish(packets, buffer);
    }
}
