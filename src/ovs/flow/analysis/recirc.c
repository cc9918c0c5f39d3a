#include "ovs/flow/analysis/recirc.h"

struct recirc_builder {
    struct dps_recirc *recirc;
    struct dps_dissector dissector; /* Its 'failed' stands for the whole builder. */
    struct dps_buf key;
    struct dps_slice port; /* The input port of the block that is being added. */
};

void dps_key_block(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    dps_key_cookie(arg, dissector, key);
    dps_buf_put_slice(key, dps_dissect_text(dissector, "in_port"));
    dps_buf_putc(key, '\n');
    dps_buf_put_slice(key, dps_slice_trim(dps_flow_actions(dissector->flow)));
}

static struct dps_slice node_key(struct dps_buf *key, uint64_t recirc_id, struct dps_slice port)
{
    dps_buf_clear(key);
    dps_buf_put_slice(key, DPS_BYTES_OF(recirc_id));
    dps_buf_put_slice(key, port);
    return dps_buf_slice(key);
}

uint32_t dps_recirc_find(const struct dps_recirc *recirc, uint64_t recirc_id, struct dps_slice port,
                         struct dps_buf *key)
{
    return dps_intern_find(&recirc->nodes.keys, node_key(key, recirc_id, port));
}

uint32_t dps_recirc_follow(const struct dps_recirc *recirc, const struct dps_recirc_block *block,
                           struct dps_slice id, struct dps_buf *key)
{
    uint64_t recirc_id;
    if (!dps_read_u64(id, &recirc_id))
        return DPS_NO_ID;
    return dps_recirc_find(recirc, recirc_id, recirc->nodes.at[block->node].port, key);
}

/* DPS_NO_ID if memory ran out. */
static uint32_t find_node(struct recirc_builder *builder, uint64_t recirc_id)
{
    struct dps_recirc *recirc = builder->recirc;
    const struct dps_recirc_node *node =
        dps_map_add(&recirc->nodes, node_key(&builder->key, recirc_id, builder->port),
                    (struct dps_recirc_node){ recirc_id, builder->port, .missing = true });
    builder->dissector.failed |= !node || builder->key.failed;
    return builder->dissector.failed ? DPS_NO_ID : (uint32_t)(node - recirc->nodes.at);
}

static void add_edge(void *arg, const struct dps_value *action)
{
    struct recirc_builder *builder = arg;
    uint64_t recirc_id;
    if (dps_value_role(action) != DPS_FLOW_ROLE_RECIRC || !dps_read_u64(action->text, &recirc_id))
        return;
    uint32_t node = find_node(builder, recirc_id);
    builder->dissector.failed |=
        node == DPS_NO_ID || !dps_array_push(&builder->recirc->edges, node);
}

static void add_block(struct recirc_builder *builder, const struct dps_flow_group *group)
{
    struct dps_recirc *recirc = builder->recirc;
    dps_dissector_start(&builder->dissector, group->flows[0]);
    builder->port = dps_dissect_text(&builder->dissector, "in_port");
    struct dps_recirc_block block = { group->flows, group->n_flows,
                                      .node = find_node(builder, group->flows[0]->recirc_id),
                                      .first_edge = (uint32_t)recirc->edges.n };
    dps_dissect_each_action(&builder->dissector, add_edge, builder);
    block.n_edges = (uint32_t)recirc->edges.n - block.first_edge;
    builder->dissector.failed |= !dps_array_push(&recirc->blocks, block);
    if (!builder->dissector.failed)
        recirc->nodes.at[block.node].missing = false;
}

struct incoming_edge {
    uint32_t to;
    struct dps_recirc_block *from;
};

static int compare_incoming(const void *left, const void *right)
{
    const struct incoming_edge *a = left, *b = right;
    return DPS_COMPARE(a->to, b->to);
}

/* Searches backwards from the nodes that have a wanted flow, along each edge once. */
static bool mark_leading_blocks(struct dps_recirc *recirc, const dps_flow_list *wanted)
{
    DPS_ARRAY(struct incoming_edge) edges = { 0 };
    DPS_ARRAY(uint32_t) queue = { 0 };
    bool ok = true;
    DPS_EACH (block, &recirc->blocks) {
        for (uint32_t i = block->first_edge; i < block->first_edge + block->n_edges; i++)
            ok &= dps_array_push(&edges, (struct incoming_edge){ recirc->edges.at[i], block });
        bool has_wanted = false;
        for (size_t i = 0; i < block->n_flows && !has_wanted; i++)
            has_wanted = dps_flow_list_has(wanted, block->flows[i]);
        ok &= !has_wanted || dps_array_push(&queue, block->node);
    }
    dps_array_sort(&edges, compare_incoming);
    while (queue.n) {
        uint32_t node = queue.at[--queue.n];
        /* An edge that has been taken has no block any more. */
        for (size_t i = DPS_LOWER_BOUND(edge, &edges, edge->to < node);
             i < edges.n && edges.at[i].to == node && edges.at[i].from; edges.at[i++].from = NULL) {
            edges.at[i].from->leads_to_wanted = true;
            ok &= dps_array_push(&queue, edges.at[i].from->node);
        }
    }
    dps_array_free(&edges);
    dps_array_free(&queue);
    return ok;
}

static void remove_unwanted(struct dps_recirc *recirc, const dps_flow_list *wanted)
{
    DPS_EACH (block, &recirc->blocks) {
        dps_flow_list flows = { block->flows, block->n_flows };
        dps_array_keep(flow, &flows, block->leads_to_wanted || dps_flow_list_has(wanted, *flow));
        block->n_flows = flows.n;
    }
    dps_array_keep(block, &recirc->blocks, block->n_flows);
}

static int compare_flows(const void *a, const void *b)
{
    return dps_flow_compare_busy(*(const struct dps_flow *const *)a,
                                 *(const struct dps_flow *const *)b);
}

static int compare_blocks(const void *a_, const void *b_)
{
    const struct dps_recirc_block *a = a_, *b = b_;
    int order = DPS_COMPARE(a->node, b->node) ?: DPS_COMPARE(b->packets, a->packets);
    return order ?: DPS_COMPARE(a->flows, b->flows);
}

static int compare_targets(const void *a_, const void *b_, void *nodes_)
{
    const struct dps_recirc_node *nodes = nodes_;
    uint32_t a = *(const uint32_t *)a_, b = *(const uint32_t *)b_;
    return DPS_COMPARE(nodes[b].packets, nodes[a].packets) ?: DPS_COMPARE(a, b);
}

/* Numbers come before names. */
static int compare_ports(struct dps_slice a, struct dps_slice b)
{
    uint64_t first, second;
    bool a_numbered = dps_read_u64(a, &first), b_numbered = dps_read_u64(b, &second);
    if (a_numbered && b_numbered && first != second)
        return DPS_COMPARE(first, second);
    return DPS_COMPARE(b_numbered, a_numbered) ?: dps_slice_compare(a, b);
}

static int compare_starts(const void *a_, const void *b_, void *nodes)
{
    const struct dps_recirc_node *a = (const struct dps_recirc_node *)nodes + *(const uint32_t *)a_;
    const struct dps_recirc_node *b = (const struct dps_recirc_node *)nodes + *(const uint32_t *)b_;
    int a_rank = a->recirc_id ? 1 + a->entered : 0, b_rank = b->recirc_id ? 1 + b->entered : 0;
    int order = DPS_COMPARE(a_rank, b_rank) ?: compare_ports(a->port, b->port);
    return order ?: DPS_COMPARE(a->recirc_id, b->recirc_id);
}

/* Leaves each target once, and none that the filter has emptied. */
static void arrange_edges(struct dps_recirc *recirc, struct dps_recirc_block *block)
{
    if (!block->n_edges)
        return;
    uint32_t *edges = recirc->edges.at + block->first_edge, n_edges = block->n_edges;
    qsort_r(edges, n_edges, sizeof *edges, compare_targets, recirc->nodes.at);
    block->n_edges = 0;
    for (uint32_t i = 0, previous = DPS_NO_ID; i < n_edges; i++) {
        uint32_t id = edges[i];
        struct dps_recirc_node *target = &recirc->nodes.at[id];
        if (id != previous && (target->n_blocks || target->missing))
            edges[block->n_edges++] = id;
        target->entered |= id != block->node;
        previous = id;
    }
}

static bool arrange(struct dps_recirc *recirc)
{
    DPS_EACH (block, &recirc->blocks) {
        qsort(block->flows, block->n_flows, sizeof(const struct dps_flow *), compare_flows);
        block->packets = dps_flow_totals_of(block->flows, block->n_flows).packets;
        recirc->nodes.at[block->node].packets += block->packets;
    }
    dps_array_sort(&recirc->blocks, compare_blocks);
    for (uint32_t i = 0; i < recirc->blocks.n; i++) {
        uint32_t id = recirc->blocks.at[i].node;
        if (recirc->nodes.at[id].n_blocks++)
            continue;
        recirc->nodes.at[id].first_block = i;
        if (!dps_array_push(&recirc->order, id))
            return false;
    }
    for (size_t i = 0; i < recirc->blocks.n; i++)
        arrange_edges(recirc, &recirc->blocks.at[i]);
    if (recirc->order.n)
        qsort_r(recirc->order.at, recirc->order.n, sizeof(uint32_t), compare_starts,
                recirc->nodes.at);
    return true;
}

int dps_recirc_make(struct dps_recirc *recirc, const struct dps_dump *dump,
                    const dps_flow_list *flows, const dps_flow_list *wanted, struct dps_error *err)
{
    *recirc = (struct dps_recirc){ 0 };
    int rc = flows ? dps_groups_make(&recirc->groups, flows->at, flows->n, dps_key_block, NULL, err)
                   : dps_groups_of_dump(&recirc->groups, dump, dps_key_block, NULL, err);
    if (rc)
        return rc;
    struct recirc_builder builder = { recirc };
    for (size_t i = 0; i < recirc->groups.list.n && !builder.dissector.failed; i++)
        add_block(&builder, &recirc->groups.list.at[i]);
    bool ok = !builder.dissector.failed;
    if (ok && wanted) {
        ok = mark_leading_blocks(recirc, wanted);
        remove_unwanted(recirc, wanted);
    }
    ok = ok && arrange(recirc);
    dps_dissector_free(&builder.dissector);
    dps_buf_free(&builder.key);
    return ok ? 0 : dps_no_memory(err);
}

void dps_recirc_free(struct dps_recirc *recirc)
{
    dps_map_free(&recirc->nodes);
    dps_array_free(&recirc->blocks);
    dps_array_free(&recirc->edges);
    dps_array_free(&recirc->order);
    dps_groups_free(&recirc->groups);
}
