#include "source/ovs/ingress.h"

void dps_ingress_add(struct dps_ingress *ingress, const char *port, uint64_t rx_packets)
{
    size_t n_before = ingress->current.n;
    if (!dps_map_add(&ingress->current, dps_slice_of(port), rx_packets) ||
        ingress->current.n == n_before)
        ingress->is_incomplete = true;
}

bool dps_ingress_finish(struct dps_ingress *ingress)
{
    bool is_complete = !ingress->is_incomplete;
    if (is_complete) {
        for (size_t i = 0; i < ingress->current.n; i++) {
            const uint64_t *before = dps_map_find(&ingress->last, ingress->current.keys.keys.at[i]);
            if (before && ingress->current.at[i] > *before)
                ingress->packets += ingress->current.at[i] - *before;
        }
        __typeof__(ingress->last) outdated = ingress->last;
        ingress->last = ingress->current;
        ingress->current = outdated;
    }
    dps_map_free(&ingress->current);
    ingress->is_incomplete = false;
    return is_complete;
}

void dps_ingress_free(struct dps_ingress *ingress)
{
    dps_map_free(&ingress->last);
    dps_map_free(&ingress->current);
}
