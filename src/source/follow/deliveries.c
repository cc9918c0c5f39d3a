#include "source/follow/deliveries.h"

/* The last interface with a tracepoint, and the flow as it was there.  0 if there is none. */
static uint64_t key_of(const struct dps_journey *journey)
{
    const struct dps_journey_step *step = dps_journey_last(journey);
    while (step && !step->time_ns && step > journey->steps.at)
        step--;
    return step ? mix(step->device->hash, dps_hash_flow(&journey->layers.at[step->layers].inner))
                : 0;
}

/* Returns the last way if none has the key. */
static size_t find_way(const struct dps_delivery *bucket, uint64_t key)
{
    size_t way = 0;
    while (way < DPS_DELIVERY_WAYS - 1 && bucket[way].key != key)
        way++;
    return way;
}

void dps_deliveries_note(struct dps_deliveries *deliveries, const struct dps_journey *journey)
{
    uint64_t key = key_of(journey);
    if (!key)
        return;
    struct dps_delivery *bucket = deliveries->at[key >> (64 - DPS_DELIVERY_BITS)];
    size_t way = find_way(bucket, key);

    /* A socket has no inode before it is accepted, and after it is closed. */
    uint32_t inode = journey->reader.socket_inode
                         ?: bucket[way].key == key ? bucket[way].socket_inode
                                                   : 0;
    memmove(bucket + 1, bucket, way * sizeof *bucket);
    *bucket = (struct dps_delivery){ key, dps_journey_last(journey)->device,
                                     dps_journey_layers(journey)->inner, inode };
}

bool dps_deliveries_apply(const struct dps_deliveries *deliveries, struct dps_journey *journey)
{
    uint64_t key = key_of(journey);
    const struct dps_delivery *bucket = deliveries->at[key >> (64 - DPS_DELIVERY_BITS)];
    const struct dps_delivery *delivery = &bucket[find_way(bucket, key)];
    struct dps_layers layers = *dps_journey_layers(journey);
    if (!key || delivery->key != key || layers.fragment != DPS_WHOLE || layers.tunnel)
        return false;

    /* An untimed last step says already where the packet has entered. */
    const struct dps_journey_step *last = dps_journey_last(journey);
    if (last->time_ns && delivery->device != last->device)
        dps_journey_add_step(journey, (struct dps_journey_step){ .device = delivery->device });
    journey->reader.socket_inode = journey->reader.socket_inode ?: delivery->socket_inode;
    layers.inner = delivery->flow;
    dps_journey_set_layers(journey, &layers);
    return true;
}
