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

void dps_deliveries_note(struct dps_deliveries *deliveries, const struct dps_journey *journey)
{
    uint64_t key = key_of(journey);
    if (key)
        deliveries->at[key >> (64 - DPS_DELIVERY_BITS)] =
            (struct dps_delivery){ key, dps_journey_last(journey)->device,
                                   dps_journey_layers(journey)->inner };
}

bool dps_deliveries_apply(const struct dps_deliveries *deliveries, struct dps_journey *journey)
{
    uint64_t key = key_of(journey);
    const struct dps_delivery *delivery = &deliveries->at[key >> (64 - DPS_DELIVERY_BITS)];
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
