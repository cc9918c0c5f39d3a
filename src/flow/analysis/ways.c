#include "flow/analysis/ways.h"

#define OPEN UINT64_MAX        /* The flow does not match on it exactly. */
#define EVERY (UINT64_MAX - 1) /* Stands for all flows, whatever they match. */

static uint64_t matched_number(const struct dps_flow *flow, const char *prefix)
{
    struct dps_slice match = dps_flow_match(flow);
    const char *found = dps_slice_find(match, prefix);
    if (!found)
        return OPEN;
    struct dps_slice rest = dps_slice_span(found + strlen(prefix), dps_slice_end(match));
    rest = dps_slice_cut(&rest, ')');
    uint64_t number;
    return dps_read_u64(dps_slice_cut(&rest, ','), &number) ? number : OPEN;
}

static struct dps_way busier(struct dps_way a, struct dps_way b)
{
    return !a.flow || (b.flow && dps_flow_compare_busy(b.flow, a.flow) < 0) ? b : a;
}

static bool add_way(struct dps_ways *ways, uint32_t node, struct dps_way way)
{
    uint64_t type = matched_number(way.flow, "eth_type(");
    const uint64_t keys[][3] = { { node, type, matched_number(way.flow, "proto=") },
                                 { node, type, EVERY },
                                 { node, EVERY, EVERY } };
    for (size_t i = 0; i < DPS_COUNT(keys); i++) {
        uint32_t id = dps_intern(&ways->keys, DPS_BYTES_OF(keys[i]));
        if (id == DPS_NO_ID || (id == ways->busiest.n && !dps_array_push(&ways->busiest, way)))
            return false;
        ways->busiest.at[id] = busier(ways->busiest.at[id], way);
    }
    return true;
}

bool dps_ways_make(struct dps_ways *ways, const struct dps_recirc *recirc)
{
    *ways = (struct dps_ways){ 0 };
    DPS_EACH (block, &recirc->blocks) {
        for (uint32_t i = 0; i < block->n_edges; i++) {
            uint32_t node = recirc->edges.at[block->first_edge + i];
            for (size_t j = 0; node != block->node && j < block->n_flows; j++) {
                if (!add_way(ways, node, (struct dps_way){ block->flows[j], block->node }))
                    return false;
            }
        }
    }
    return true;
}

void dps_ways_free(struct dps_ways *ways)
{
    dps_intern_free(&ways->keys);
    dps_array_free(&ways->busiest);
}

static struct dps_way find(const struct dps_ways *ways, uint32_t node, uint64_t type,
                           uint64_t protocol)
{
    const uint64_t key[] = { node, type, protocol };
    uint32_t id = dps_intern_find(&ways->keys, DPS_BYTES_OF(key));
    return id == DPS_NO_ID ? (struct dps_way){ 0 } : ways->busiest.at[id];
}

struct dps_way dps_ways_into(const struct dps_ways *ways, uint32_t node,
                             const struct dps_flow *goal)
{
    uint64_t type = matched_number(goal, "eth_type("), protocol = matched_number(goal, "proto=");
    struct dps_way way = find(ways, node, type, protocol == OPEN ? EVERY : protocol);
    way = busier(way, busier(find(ways, node, type, OPEN), find(ways, node, OPEN, OPEN)));
    return way.flow && type != OPEN ? way : find(ways, node, EVERY, EVERY);
}
