#include "ovs/flow/analysis/recirc_path.h"

#include "ovs/flow/analysis/headers.h"
#include "ovs/flow/analysis/recirc.h"

/* To try every hop for every drop could take quadratic time.  When the spare tries are used up, a
 * path ends if none of the busiest few hops fits. */
#define FREE_TRIES 64
#define SPARE_TRIES 20000000

/* What a flow that recirculates does to headers.  It is read once, when it is first needed, since
 * it may lead to thousands of nodes. */
struct hop_headers {
    struct dps_terms before, after; /* What is known of the headers, around the flow's actions. */
    struct dps_header_changes changes;
};

/* A flow that recirculates from one node to another. */
struct recirc_hop {
    const struct dps_flow *flow;
    uint32_t from, to;
    size_t flow_index; /* In 'flows' of struct path_search. */
};

struct path_search {
    struct dps_recirc recirc;
    DPS_ARRAY(struct recirc_hop) hops; /* By where they lead, and then the busiest first. */
    DPS_ARRAY(struct hop_headers) flows;
    size_t spare_tries;
    struct dps_arena terms;
    struct dps_dissector dissector; /* Its 'failed' stands for the whole search. */
    struct dps_buf key;
    struct dps_match headers;     /* What is known of the packet that is being followed. */
    struct dps_intern long_flows; /* The addresses of the long flows that are on a path so far. */
};

static int compare_hops(const void *left, const void *right)
{
    const struct recirc_hop *a = left, *b = right;
    return DPS_COMPARE(a->to, b->to) ?: dps_flow_compare_busy(a->flow, b->flow);
}

static bool list_hops(struct path_search *paths)
{
    const struct dps_recirc *recirc = &paths->recirc;
    DPS_EACH (block, &recirc->blocks) {
        for (size_t i = 0; block->n_edges && i < block->n_flows; i++) {
            struct recirc_hop hop = { block->flows[i], block->node, .flow_index = paths->flows.n };
            if (!dps_array_push(&paths->flows, (struct hop_headers){ 0 }))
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

/* NULL if memory ran out. */
static const struct hop_headers *read_flow(struct path_search *paths, const struct recirc_hop *hop)
{
    struct hop_headers *flow = &paths->flows.at[hop->flow_index];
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

/* Goes back from 'node' by the busiest flow that fits the headers so far; NULL if none does. */
static const struct recirc_hop *step_back(struct path_search *paths, uint32_t node)
{
    size_t first = DPS_LOWER_BOUND(hop, &paths->hops, hop->to < node);
    for (size_t i = first; i < paths->hops.n && paths->hops.at[i].to == node; i++) {
        if (i - first >= FREE_TRIES) {
            if (!paths->spare_tries)
                return NULL;
            paths->spare_tries--;
        }
        const struct recirc_hop *hop = &paths->hops.at[i];
        const struct hop_headers *flow = read_flow(paths, hop);
        if (flow && dps_terms_overlap(dps_match_terms(&paths->headers), flow->after)) {
            dps_headers_forget(&paths->headers, &flow->changes);
            DPS_EACH (term, &flow->before)
                dps_match_set_term(&paths->headers, *term);
            return hop;
        }
    }
    return NULL;
}

static bool is_long_repeat(struct path_search *paths, const struct dps_flow *flow)
{
    uintptr_t address = (uintptr_t)flow;
    return flow->len > DPS_LONGEST_REPEATED_FLOW &&
           !dps_is_first_sight(&paths->long_flows, DPS_BYTES_OF(address), &paths->dissector.failed);
}

static void trace_back(struct path_search *paths, struct dps_drop_cause *cause)
{
    const struct dps_flow *goal = cause->drop->flow;
    dps_dissector_start(&paths->dissector, goal);
    uint32_t node = dps_recirc_find(&paths->recirc, goal->recirc_id,
                                    dps_dissect_text(&paths->dissector, "in_port"), &paths->key);
    paths->dissector.failed |= node == DPS_NO_ID;
    paths->headers.n = 0;
    dps_headers_learn(&paths->headers, &paths->dissector);
    while (!paths->dissector.failed && paths->recirc.nodes.at[node].recirc_id &&
           cause->n_path < DPS_LONGEST_DROP_PATH) {
        const struct recirc_hop *hop = step_back(paths, node);
        /* A flow that is on the path already would start a cycle. */
        for (size_t i = 0; hop && i < cause->n_path; i++)
            hop = cause->path[i] == hop->flow ? NULL : hop;
        if (!hop)
            return;
        cause->is_long_repeat[cause->n_path] = is_long_repeat(paths, hop->flow);
        cause->path[cause->n_path++] = hop->flow;
        node = hop->from;
    }
}

int dps_drops_add_with_paths(struct dps_drops *drops, const struct dps_drop_context *context,
                             struct dps_error *err)
{
    const struct dps_dump *dump = context->dump;
    size_t first = drops->causes.n;
    int rc = dps_drops_add(drops, context, err);
    if (rc || first == drops->causes.n || !dump->flows.n || dump->flows.at->kind != DPS_DATAPATH)
        return rc;

    struct path_search paths = { .spare_tries = SPARE_TRIES };
    rc = dps_recirc_make(&paths.recirc, dump, NULL, NULL, err);
    paths.dissector.failed = rc || !list_hops(&paths);
    for (size_t i = first; !paths.dissector.failed && i < drops->causes.n; i++)
        trace_back(&paths, &drops->causes.at[i]);
    rc = paths.dissector.failed ? dps_no_memory(err) : 0;
    dps_recirc_free(&paths.recirc);
    dps_array_free(&paths.hops);
    dps_array_free(&paths.flows);
    dps_arena_free(&paths.terms);
    dps_dissector_free(&paths.dissector);
    dps_buf_free(&paths.key);
    dps_intern_free(&paths.long_flows);
    return rc;
}
