#include "ovs/flow/analysis/recirc_path.h"

/* To try every way for every drop could take quadratic time.  When the spare tries are used up, a
 * path ends if none of the busiest few fits. */
#define FREE_TRIES 64
#define SPARE_TRIES 20000000

static int compare_ways(const void *left, const void *right)
{
    const struct dps_recirc_path *a = left, *b = right;
    return DPS_COMPARE(a->to, b->to) ?: dps_flow_compare_busy(a->flow, b->flow);
}

bool dps_ways_make(struct dps_recirc_paths *ways, const struct dps_recirc *recirc)
{
    *ways = (struct dps_recirc_paths){ .spare_tries = SPARE_TRIES };
    DPS_EACH (block, &recirc->blocks) {
        for (size_t i = 0; block->n_edges && i < block->n_flows; i++) {
            struct dps_recirc_path way = { block->flows[i], block->node,
                                           .flow_index = ways->flows.n };
            if (!dps_array_push(&ways->flows, (struct dps_way_flow){ 0 }))
                return false;
            for (uint32_t edge = 0; edge < block->n_edges; edge++) {
                way.to = recirc->edges.at[block->first_edge + edge];
                if (way.to != way.from && !dps_array_push(&ways->list, way))
                    return false;
            }
        }
    }
    dps_array_sort(&ways->list, compare_ways);
    return true;
}

void dps_ways_free(struct dps_recirc_paths *ways)
{
    dps_array_free(&ways->list);
    dps_array_free(&ways->flows);
    dps_arena_free(&ways->terms);
    dps_dissector_free(&ways->dissector);
}

void dps_ways_start(struct dps_recirc_paths *ways, const struct dps_flow *goal)
{
    ways->headers.n = 0;
    dps_dissector_start(&ways->dissector, goal);
    dps_headers_learn(&ways->headers, &ways->dissector);
}

/* NULL if memory ran out. */
static const struct dps_way_flow *read_flow(struct dps_recirc_paths *ways,
                                            const struct dps_recirc_path *way)
{
    struct dps_way_flow *flow = &ways->flows.at[way->flow_index];
    if (flow->left)
        return flow;
    struct dps_match headers = { 0 };
    dps_dissector_start(&ways->dissector, way->flow);
    dps_headers_learn(&headers, &ways->dissector);
    flow->matched = dps_match_copy(&headers, &ways->terms);
    flow->n_matched = headers.n;
    if (flow->matched && dps_header_changes_read(&flow->changes, &ways->dissector, &ways->terms)) {
        dps_headers_forget(&headers, &flow->changes);
        flow->left = dps_match_copy(&headers, &ways->terms);
        flow->n_left = headers.n;
    }
    ways->dissector.failed |= !flow->left;
    return flow->left ? flow : NULL;
}

static size_t find_first(const struct dps_recirc_paths *ways, uint32_t node)
{
    size_t first = 0;
    for (size_t step = (size_t)1 << (8 * sizeof step - 2); step; step /= 2) {
        if (first + step <= ways->list.n && ways->list.at[first + step - 1].to < node)
            first += step;
    }
    return first;
}

const struct dps_recirc_path *dps_ways_step_back(struct dps_recirc_paths *ways, uint32_t node)
{
    size_t first = find_first(ways, node);
    for (size_t i = first; i < ways->list.n && ways->list.at[i].to == node; i++) {
        if (i - first >= FREE_TRIES) {
            if (!ways->spare_tries)
                return NULL;
            ways->spare_tries--;
        }
        const struct dps_recirc_path *way = &ways->list.at[i];
        const struct dps_way_flow *flow = read_flow(ways, way);
        if (flow && !dps_headers_contradict(&ways->headers, flow->left, flow->n_left)) {
            dps_headers_forget(&ways->headers, &flow->changes);
            for (size_t k = 0; k < flow->n_matched; k++)
                dps_match_set_term(&ways->headers, flow->matched[k]);
            return way;
        }
    }
    return NULL;
}
