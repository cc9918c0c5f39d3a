#include "source/follow/journey.h"

#include "metric/causes.h"

/* A packet whose headers change more often than this has its last changes taken as one. */
#define MAX_LAYERS 12

bool dps_journey_set_layers(struct dps_journey *journey, const struct dps_layers *layers)
{
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): a difference costs only room.
    if (journey->layers.n && !memcmp(dps_journey_layers(journey), layers, sizeof *layers))
        return true;
    if (journey->layers.n == MAX_LAYERS)
        journey->layers.n--;

    /* Most packets have one or two, and an array would begin with room for many. */
    if (journey->layers.n == journey->layers.cap) {
        struct dps_layers *more =
            reallocarray(journey->layers.at, journey->layers.n + 1, sizeof *more);
        journey->has_gap |= !more;
        if (!more)
            return false;
        journey->layers.at = more;
        journey->layers.cap++;
    }
    journey->layers.at[journey->layers.n++] = *layers;
    return true;
}

void dps_journey_add_step(struct dps_journey *journey, struct dps_journey_step step)
{
    step.layers = (uint8_t)(journey->layers.n - 1);
    step.marks = journey->marks;
    if (journey->steps.n == DPS_FOLLOW_MAX_HOPS) {
        journey->steps.n--;
        step.marks = DPS_MARK_MORE_HOPS;
    }
    if (!step.device || !dps_array_push(&journey->steps, step))
        journey->has_gap = true;
    journey->marks = 0;
    journey->has_copies = journey->is_copy = journey->is_presumed = false;
}

static void add_hop(struct dps_journey *journey, const struct dps_sighting *sighting,
                    const struct dps_follow_device *device)
{
    int64_t time_ns = (int64_t)sighting->time_ns;
    struct dps_journey_step *last = dps_journey_last(journey);
    if (sighting->hook == DPS_HOOK_QUEUE) {
        dps_journey_add_step(journey, (struct dps_journey_step){ device, .queued_ns = time_ns });
        journey->awaits_duplicate |= device && !strncmp(device->qdisc, "netem", 5);
    } else if (sighting->hook == DPS_HOOK_RECEIVE) {
        dps_journey_add_step(journey, (struct dps_journey_step){ device, time_ns });
    } else if (last && last->queued_ns) {
        last->time_ns = time_ns;
        last->marks |= journey->marks;
        last->layers = (uint8_t)(journey->layers.n - 1);
        journey->marks = 0;
    } else {
        dps_journey_add_step(journey, (struct dps_journey_step){ device, time_ns, time_ns });
    }
}

static void end(struct dps_journey *journey, const struct dps_sighting *sighting,
                const struct dps_follow_names *names)
{
    journey->fate = sighting->hook;
    journey->flags = sighting->flags;
    journey->freeing = dps_follow_names_freeing(names, sighting->freeing);
    journey->n_heirs = sighting->n_heirs;
    journey->n_heirs_left = sighting->n_heirs - DPS_MIN(journey->n_early_heirs, sighting->n_heirs);
    if (sighting->hook == DPS_HOOK_DROP)
        journey->dropped_at = dps_follow_names_device(names, sighting->device);

    /* A UDP packet that has been read may be freed later, by whatever runs on the sender's CPU. */
    if (sighting->hook == DPS_HOOK_READ || !journey->freeing ||
        dps_matches_any("*consume_udp* udp*_recvmsg __consume_stateless_skb",
                        journey->freeing->function)) {
        memcpy(journey->reader.process, sighting->reader.process, sizeof journey->reader.process);
        journey->reader.pid = sighting->reader.pid;
    }
}

void dps_journey_add(struct dps_journey *journey, const struct dps_sighting *sighting,
                     const struct dps_follow_names *names)
{
    uint8_t hook = sighting->hook;
    journey->has_gap |= sighting->flags & DPS_SIGHTING_AFTER_GAP;
    journey->is_in_sample |= sighting->flags & DPS_SIGHTING_IN_SAMPLE;

    /* A packet does not get from a queue to a socket without passing a tracepoint. */
    journey->has_gap |=
        journey->steps.n && journey->hook == DPS_HOOK_QUEUE &&
        (hook == DPS_HOOK_RECEIVE || (hook > DPS_HOOK_UPCALL && hook <= DPS_HOOK_READ) ||
         hook == DPS_HOOK_WAITING || sighting->flags & DPS_SIGHTING_UDP_QUEUED);
    if (journey->has_gap)
        return;
    journey->seen_ns = sighting->time_ns ? (int64_t)sighting->time_ns : journey->seen_ns;
    journey->reader.socket_inode = sighting->reader.socket_inode ?: journey->reader.socket_inode;

    /* TCP grows a buffer in a socket's queue, and what is read of it is pulled off. */
    if (sighting->len && (hook <= DPS_HOOK_RECEIVE || sighting->lineage || sighting->n_heirs)) {
        journey->len = sighting->len;
        journey->sequence = sighting->sequence;
        journey->data_bytes = sighting->data_bytes;
        journey->segments = sighting->segments;
    }

    if (hook <= DPS_HOOK_RECEIVE) {
        add_hop(journey, sighting, dps_follow_names_device(names, sighting->device));
        journey->hook = hook;
    } else if (hook == DPS_HOOK_ENTERED) {
        dps_journey_add_step(journey, (struct dps_journey_step){ .device = dps_follow_names_device(
                                                                     names, sighting->device) });
    } else if (hook == DPS_HOOK_UPCALL) {
        journey->marks |= DPS_MARK_UPCALL;
    } else if (hook == DPS_HOOK_WAITING) {
        journey->is_waiting = true;
    } else if (hook == DPS_HOOK_GONE) {
        journey->fate = hook;
    } else if (hook == DPS_HOOK_READ || hook == DPS_HOOK_CONSUME || hook == DPS_HOOK_DROP) {
        end(journey, sighting, names);
    } else {
        journey->hook = hook;
    }
}

bool dps_journey_branch(struct dps_journey *journey, const struct dps_journey *parent,
                        size_t n_steps)
{
    if (!n_steps || !dps_array_extend(&journey->steps, &parent->steps) ||
        !dps_array_extend(&journey->layers, &parent->layers))
        return false;
    journey->steps.n = n_steps;
    const struct dps_journey_step *last = dps_journey_last(journey);
    journey->layers.n = last->layers + 1U;
    journey->start_ns = parent->start_ns;
    journey->marks = parent->marks;
    journey->has_gap = parent->has_gap;
    journey->hook = !last->queued_ns ? DPS_HOOK_RECEIVE
                    : last->time_ns  ? DPS_HOOK_TRANSMIT
                                     : DPS_HOOK_QUEUE;
    return true;
}

bool dps_journey_ride(struct dps_journey *journey, const struct dps_journey *carrier, size_t first)
{
    for (size_t i = first; i < carrier->steps.n; i++) {
        struct dps_journey_step step = carrier->steps.at[i];
        dps_journey_set_layers(journey, &carrier->layers.at[step.layers]);
        journey->marks = step.marks;
        dps_journey_add_step(journey, step);
    }
    if (!dps_journey_set_layers(journey, dps_journey_layers(carrier)))
        return false;
    struct dps_journey own = *journey;
    *journey = *carrier;
    journey->start_ns = own.start_ns;
    journey->steps = own.steps;
    journey->layers = own.layers;
    journey->len = carrier->len - carrier->data_bytes + own.data_bytes;
    journey->data_bytes = own.data_bytes;
    journey->segments = own.segments;
    journey->riding_bytes = journey->riding_segments = 0;
    return true;
}

void dps_journey_free(struct dps_journey *journey)
{
    dps_array_free(&journey->steps);
    dps_array_free(&journey->layers);
}
