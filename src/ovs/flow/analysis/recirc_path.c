#include "ovs/flow/analysis/recirc_path.h"

/* To try every hop for every drop could take quadratic time.  When the spare tries are used up, a
 * path ends if none of the busiest few hops fits. */
#define FREE_TRIES 64
#define SPARE_TRIES 20000000

static int compare_hops(const void *left, const void *right)
{
    const struct dps_recirc_hop *a = left, *b = right;
    return DPS_COMPARE(a->to, b->to) ?: dps_flow_compare_busy(a->flow, b->flow);
}

bool dps_recirc_paths_make(struct dps_recirc_paths *paths, const struct dps_recirc *recirc)
{
    *paths = (struct dps_recirc_paths){ .spare_tries = SPARE_TRIES };
    DPS_EACH (block, &recirc->blocks) {
        for (size_t i = 0; block->n_edges && i < block->n_flows; i++) {
            struct dps_recirc_hop hop = { block->flows[i], block->node,
                                          .flow_index = paths->flows.n };
            if (!dps_array_push(&paths->flows, (struct dps_hop_headers){ 0 }))
                return false;
            for (uint32_t edge = 0; edge < block->n_edges; edge++) {
                hop.to = recirc->edges.at[block->first_edge + edge];
                if (hop.to != hop.from && !dps_array_push(&paths->hops, hop))
                    return false;
            }
        }
    }
    dps_array_sort(&paths->hops, compare_hops);
    return true;
}

void dps_recirc_paths_free(struct dps_recirc_paths *paths)
{
    dps_array_free(&paths->hops);
    dps_array_free(&paths->flows);
    dps_arena_free(&paths->terms);
    dps_dissector_free(&paths->dissector);
}

void dps_recirc_paths_start(struct dps_recirc_paths *paths, const struct dps_flow *goal)
{
    paths->headers.n = 0;
    dps_dissector_start(&paths->dissector, goal);
    dps_headers_learn(&paths->headers, &paths->dissector);
}

/* NULL if memory ran out. */
static const struct dps_hop_headers *read_flow(struct dps_recirc_paths *paths,
                                               const struct dps_recirc_hop *hop)
{
    struct dps_hop_headers *flow = &paths->flows.at[hop->flow_index];
    if (flow->after.at)
        return flow;
    struct dps_match headers = { 0 };
    dps_dissector_start(&paths->dissector, hop->flow);
    dps_headers_learn(&headers, &paths->dissector);
    flow->before = dps_terms_copy(dps_match_terms(&headers), &paths->terms);
    if (flow->before.at &&
        dps_header_changes_read(&flow->changes, &paths->dissector, &paths->terms)) {
        dps_headers_forget(&headers, &flow->changes);
        flow->after = dps_terms_copy(dps_match_terms(&headers), &paths->terms);
    }
    paths->dissector.failed |= !flow->after.at;
    return flow->after.at ? flow : NULL;
}

const struct dps_recirc_hop *dps_recirc_paths_step_back(struct dps_recirc_paths *paths,
                                                        uint32_t node)
{
    size_t first = DPS_LOWER_BOUND(hop, &paths->hops, hop->to < node);
    for (size_t i = first; i < paths->hops.n && paths->hops.at[i].to == node; i++) {
        if (i - first >= FREE_TRIES) {
            if (!paths->spare_tries)
                return NULL;
            paths->spare_tries--;
        }
        const struct dps_recirc_hop *hop = &paths->hops.at[i];
        const struct dps_hop_headers *flow = read_flow(paths, hop);
        if (flow && dps_terms_overlap(dps_match_terms(&paths->headers), flow->after)) {
            dps_headers_forget(&paths->headers, &flow->changes);
            DPS_EACH (term, &flow->before)
                dps_match_set_term(&paths->headers, *term);
            return hop;
        }
    }
    return NULL;
}
