#include "source/follow/lineage.h"

#include "metric/causes.h"

/* Packets that GRO merges were taken on at most so many apart. */
#define MAX_RIDER_DISTANCE 2048

/* Whether a bridge, a bond or a tunnel has the packet, and has yet to pass it on. */
static bool is_being_sent(const struct dps_journey *journey)
{
    return journey->hook == DPS_HOOK_TRANSMIT && !journey->fate && !journey->has_gap &&
           dps_journey_last(journey)->device->is_stacking;
}

static bool was_handed_over(const struct dps_journey *journey)
{
    return journey->fate && journey->marks & DPS_MARK_UPCALL;
}

/* The original of a flood goes last, so a copy comes from the latest sender that still has it. */
static struct dps_followed_buffer *find_sender(const struct dps_followed_buffers *buffers,
                                               struct dps_followed_buffer *parent)
{
    for (struct dps_followed_buffer *each = parent; each;
         each = dps_followed_buffers_find(buffers, each->parent)) {
        if (is_being_sent(&each->journey))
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
    if (sighting->lineage == DPS_COPY_OF_RECEIVED && !is_being_sent(parent) &&
        !was_handed_over(parent)) {
        while (n > 1 && parent->steps.at[n - 1].queued_ns)
            n--;
    } else if (sighting->lineage == DPS_CLONE && sighting->hook == DPS_HOOK_TRANSMIT) {
        while (n > 1 && !dps_matches_any("netem*", parent->steps.at[n - 1].device->qdisc))
            n--;
    }
    return n;
}

bool dps_lineage_descend(const struct dps_followed_buffers *buffers,
                         struct dps_followed_buffer *child, const struct dps_sighting *sighting)
{
    struct dps_followed_buffer *source = dps_followed_buffers_find(buffers, sighting->parent);
    if (source && sighting->lineage == DPS_COPY_OF_SENT)
        source = find_sender(buffers, source);
    if (!source)
        return false;
    struct dps_journey *parent = &source->journey, *journey = &child->journey;
    size_t n_steps = count_shared_steps(parent, sighting);
    if (!dps_journey_branch(journey, parent, n_steps))
        return false;
    child->parent = source->id;

    if (sighting->lineage == DPS_HEIR) {
        if (!parent->fate && parent->marks & DPS_MARK_UPCALL)
            parent->n_early_heirs++;
        else if (parent->n_heirs_left)
            parent->n_heirs_left--;
        else
            return false;
        parent->seen_ns = (int64_t)sighting->time_ns;
        parent->data_bytes_taken += sighting->data_bytes;
        if (parent->n_heirs > 1) {
            journey->marks |= DPS_MARK_SEGMENTED;
        } else {
            journey->sequence = parent->sequence;
            journey->data_bytes = parent->data_bytes;
        }
        return true;
    }
    bool is_for_socket = sighting->hook > DPS_HOOK_UPCALL && sighting->hook != DPS_HOOK_DROP;
    bool is_replacement = parent->fate && !parent->has_copies;
    journey->is_copy = true;
    journey->marks = is_for_socket || is_replacement ? 0 : DPS_MARK_COPIED;
    if (was_handed_over(parent))
        journey->marks = DPS_MARK_UPCALL | DPS_MARK_COPIED;
    if (n_steps == parent->steps.n && sighting->hook != DPS_HOOK_DROP &&
        sighting->hook != DPS_HOOK_TRANSMIT)
        parent->has_copies = true;
    return true;
}

static bool may_ride(const struct dps_journey *journey, const struct dps_journey *carrier,
                     uint32_t offset)
{
    const struct dps_packet_flow *flow = &dps_journey_layers(carrier)->inner;
    bool has_vanished = !journey->fate || journey->fate == DPS_HOOK_GONE ||
                        (journey->n_heirs == 1 && journey->n_heirs_left && !journey->has_copies);
    return journey->hook == carrier->hook && has_vanished && journey->steps.n &&
           journey->data_bytes &&
           dps_journey_last(journey)->device == dps_journey_last(carrier)->device &&
           (flow->protocol != IPPROTO_TCP || journey->sequence == carrier->sequence + offset) &&
           dps_hash_flow(&dps_journey_layers(journey)->inner) == dps_hash_flow(flow);
}

void dps_lineage_merge(struct dps_followed_buffers *buffers, struct dps_followed_buffer *carrier,
                       uint32_t data_bytes)
{
    struct dps_journey *journey = &carrier->journey;
    uint32_t found = journey->data_bytes;

    /* A buffer that reassembly has just made is listed after those that it is to carry. */
    struct dps_followed_buffer *first =
        journey->seen_ns ? NULL : dps_followed_buffers_find(buffers, carrier->parent);
    struct dps_followed_buffer *next = TAILQ_NEXT(first ?: carrier, link);
    for (size_t i = 0; next && found < data_bytes && i < MAX_RIDER_DISTANCE; i++) {
        struct dps_followed_buffer *rider = next;
        next = TAILQ_NEXT(rider, link);
        if (rider == carrier || rider->riders || !may_ride(&rider->journey, journey, found))
            continue;
        found += rider->journey.data_bytes;
        dps_followed_buffers_unlist(buffers, rider);
        rider->boarded = journey->steps.n;
        rider->riders = carrier->riders;
        carrier->riders = rider;
        journey->marks |= DPS_MARK_MERGED;
        journey->riding_bytes += rider->journey.data_bytes;
        journey->riding_segments += rider->journey.segments;
    }
}
