#include "ovs/flow/analysis/passes.h"

#include "ovs/flow/analysis/exits.h"
#include "ovs/flow/analysis/match_key.h"
#include "ovs/flow/analysis/recirc.h"

/* The box of the last pass also holds all later ones. */
#define MOST_PASSES 6

/* Stands for the pass of the flows that no flow with recirc_id(0) leads to. */
#define ORPHANS (MOST_PASSES + 1)

/* Each input port has passes of its own, if that takes at most so many boxes. */
#define MOST_PASSES_OF_PORTS 6

#define MOST_ACTIONS_NAMED 6

struct pass_builder {
    struct dps_diagram *diagram; /* Its 'failed' and the dissector's stand for the whole builder. */
    const struct dps_drop_context *context;
    struct dps_recirc recirc;
    uint8_t *passes; /* By node: from 1 on, or ORPHANS; 0 if it has no flows. */
    bool has_later_passes, by_port;
    struct dps_dissector dissector;
    struct dps_buf name, key;

    /* These are of the block that is being added. */
    dps_exits exits;
    struct dps_slice actions[MOST_ACTIONS_NAMED];
    size_t n_actions;
    bool has_more_actions, has_drop;
};

/* Gives each node the earliest pass in which a packet can reach it. */
static bool number_passes(struct pass_builder *builder)
{
    const struct dps_recirc *recirc = &builder->recirc;
    uint8_t *passes = builder->passes = calloc(recirc->nodes.n + 1, sizeof *passes);
    uint32_t *queue = calloc(recirc->nodes.n + 1, sizeof *queue);
    size_t n_queued = 0;
    for (size_t i = 0; passes && queue && i < recirc->order.n; i++) {
        uint32_t id = recirc->order.at[i];
        passes[id] = recirc->nodes.at[id].recirc_id ? ORPHANS : 1;
        if (passes[id] == 1)
            queue[n_queued++] = id;
    }
    for (size_t i = 0; i < n_queued; i++) {
        const struct dps_recirc_node *node = &recirc->nodes.at[queue[i]];
        for (uint32_t k = 0; k < node->n_blocks; k++) {
            const struct dps_recirc_block *block = &recirc->blocks.at[node->first_block + k];
            for (uint32_t edge = 0; edge < block->n_edges; edge++) {
                uint32_t next = recirc->edges.at[block->first_edge + edge];
                if (passes[next] != ORPHANS)
                    continue;
                builder->has_later_passes |= passes[queue[i]] == MOST_PASSES;
                passes[queue[n_queued++] = next] = DPS_MIN(passes[queue[i]] + 1, MOST_PASSES);
            }
        }
    }
    bool ok = passes && queue;
    free(queue);
    return ok;
}

/* Returns the text in 'builder->name', and empties that.  It is valid until more is put there. */
static struct dps_slice take_name(struct pass_builder *builder)
{
    struct dps_slice name = dps_slice_of(dps_buf_str(&builder->name));
    builder->diagram->failed |= builder->name.failed;
    builder->name.len = 0;
    return name;
}

static struct dps_diagram_place box_of_node(struct pass_builder *builder, uint32_t node)
{
    struct dps_buf *title = &builder->name;
    unsigned pass = builder->passes[node];
    if (pass == ORPHANS)
        dps_buf_puts(title, "Orphans");
    else
        dps_buf_printf(title, "Pass %u%s", pass,
                       pass == MOST_PASSES && builder->has_later_passes ? " and later" : "");
    if (builder->by_port) {
        dps_buf_puts(title, " from port ");
        dps_buf_put_slice(title, dps_recirc_port_name(&builder->recirc.nodes.at[node]));
    }
    return dps_diagram_box(builder->diagram, DPS_BOX_PASS, take_name(builder));
}

/* Lists a node for each port and pass, unless there are too many of those.  Returns how many. */
static size_t list_passes_of_ports(const struct pass_builder *builder, uint32_t *ids)
{
    const struct dps_recirc_node *nodes = builder->recirc.nodes.at;
    size_t n_ids = 0;
    DPS_EACH (id, &builder->recirc.order) {
        size_t i = 0;
        while (i < n_ids && (builder->passes[ids[i]] != builder->passes[*id] ||
                             !dps_slice_equal(nodes[ids[i]].port, nodes[*id].port)))
            i++;
        if (i == MOST_PASSES_OF_PORTS)
            return 0;
        if (i == n_ids)
            ids[n_ids++] = *id;
    }
    return n_ids;
}

static void add_passes_in_order(struct pass_builder *builder, const struct dps_slice *port)
{
    for (unsigned pass = 1; pass <= ORPHANS; pass++) {
        DPS_EACH (id, &builder->recirc.order) {
            if (builder->passes[*id] == pass &&
                (!port || dps_slice_equal(builder->recirc.nodes.at[*id].port, *port))) {
                box_of_node(builder, *id);
                break;
            }
        }
    }
}

/* Boxes are drawn in the order in which they are added. */
static void add_pass_boxes(struct pass_builder *builder)
{
    const struct dps_recirc_node *nodes = builder->recirc.nodes.at;
    uint32_t ids[MOST_PASSES_OF_PORTS];
    size_t n_ids = list_passes_of_ports(builder, ids);
    for (size_t i = 1; i < n_ids; i++)
        builder->by_port |= !dps_slice_equal(nodes[ids[0]].port, nodes[ids[i]].port);
    if (!builder->by_port)
        add_passes_in_order(builder, NULL);
    for (size_t i = 0; builder->by_port && i < n_ids; i++)
        add_passes_in_order(builder, &nodes[ids[i]].port);
}

static struct dps_diagram_place find_row(struct pass_builder *builder, enum dps_box_kind kind,
                                         struct dps_slice name)
{
    return dps_diagram_row(builder->diagram, dps_diagram_box(builder->diagram, kind, DPS_SLICE("")),
                           name);
}

/* Empty for an action that says nothing of where a packet goes. */
static struct dps_slice name_action(const struct dps_value *action)
{
    if (dps_value_role(action) == DPS_FLOW_ROLE_UPCALL)
        return dps_upcall_reason(action);
    if (dps_value_role(action) == DPS_FLOW_ROLE_CT)
        return dps_slice_find(action->text, "nat(dst=")   ? DPS_SLICE("ct(dnat)")
               : dps_slice_find(action->text, "nat(src=") ? DPS_SLICE("ct(snat)")
               : dps_value_member(action, "commit")       ? DPS_SLICE("ct(commit)")
                                                          : action->name;
    if (dps_slice_is(action->name, "set") && dps_value_member(action, "tunnel"))
        return DPS_SLICE("set(tunnel)");
    return !dps_word_in(action->name, "set clone ct_clear") ? action->name : DPS_SLICE("");
}

static void note_action(void *arg, const struct dps_value *action)
{
    struct pass_builder *builder = arg;
    struct dps_slice name = name_action(action);
    builder->has_drop |= dps_value_role(action) == DPS_FLOW_ROLE_DROP;
    size_t i = 0;
    while (i < builder->n_actions && !dps_slice_equal(builder->actions[i], name))
        i++;
    if (!name.len || i < builder->n_actions)
        return;
    if (i < DPS_COUNT(builder->actions))
        builder->actions[builder->n_actions++] = name;
    else
        builder->has_more_actions = true;
}

/* Appends the flags of ct_state that the flow wants set, whether the dump has names or numbers.  It
 * leaves out "trk", which any other flag implies. */
static void put_state(struct pass_builder *builder, const struct dps_flow *flow)
{
    dps_dissector_start(&builder->dissector, flow);
    struct dps_flow_item *item = dps_dissect_find(&builder->dissector, "ct_state");
    struct dps_masked state;
    if (!item || !dps_read_leaf(dps_item_value(&builder->dissector, item), &state))
        return;
    uint64_t flags = state.value.limbs[0] & state.mask.limbs[0] & ~(uint64_t)DPS_CT_TRK;
    for (struct dps_slice names = DPS_SLICE(DPS_CT_STATES); names.len; flags >>= 1) {
        struct dps_slice name = dps_slice_cut(&names, ' ');
        if (flags & 1)
            dps_buf_printf(&builder->name, "+%.*s", DPS_SLICE_ARGS(name));
    }
    dps_buf_puts(&builder->name, builder->name.len ? ": " : "");
}

/* NULL unless the flow ends its packets in a way that the diagram has a box for. */
static const struct dps_drop *drop_of(const struct pass_builder *builder,
                                      const struct dps_flow *flow)
{
    const dps_drop_array *all = &builder->context->list->all;
    size_t i = DPS_LOWER_BOUND(drop, all, (uintptr_t)drop->flow < (uintptr_t)flow);
    const struct dps_drop *drop = i < all->n && all->at[i].flow == flow ? &all->at[i] : NULL;
    return drop && drop->fate != DPS_NOT_LOST && drop->fate != DPS_OLDER ? drop : NULL;
}

/* The name of a flow's row: its ct_state and the kinds of its actions. */
static struct dps_slice name_kind(struct pass_builder *builder, const struct dps_flow *flow)
{
    put_state(builder, flow);
    for (size_t i = 0; i < builder->n_actions; i++) {
        dps_buf_puts(&builder->name, i ? ", " : "");
        dps_buf_put_slice(&builder->name, builder->actions[i]);
    }
    dps_buf_puts(&builder->name, builder->has_more_actions ? ", ..." : "");
    if (!builder->has_drop && (!builder->n_actions || drop_of(builder, flow)))
        dps_buf_puts(&builder->name, builder->n_actions ? ", no output" : "no output");
    return take_name(builder);
}

/* Without a known cause, a drop is named as its flow is in its pass. */
static struct dps_diagram_place row_of_drop(struct pass_builder *builder,
                                            const struct dps_drop *drop)
{
    dps_put_drop_cause(&builder->name, builder->context, drop);
    return find_row(builder,
                    drop->fate == DPS_LOST       ? DPS_BOX_LOST
                    : drop->fate == DPS_REJECTED ? DPS_BOX_REJECTED
                                                 : DPS_BOX_UNDECIDED,
                    builder->name.len ? take_name(builder) : name_kind(builder, drop->flow));
}

static struct dps_diagram_place place_of_exit(struct pass_builder *builder,
                                              const struct dps_recirc_block *block,
                                              const struct dps_flow_exit *exit)
{
    static const enum dps_box_kind boxes[] = { [DPS_EXIT_PORT] = DPS_BOX_OUTPUT,
                                               [DPS_EXIT_TUNNEL] = DPS_BOX_TUNNEL,
                                               [DPS_EXIT_DECAP] = DPS_BOX_DECAP,
                                               [DPS_EXIT_USERSPACE] = DPS_BOX_USERSPACE };
    if (exit->kind == DPS_EXIT_BOND) {
        dps_buf_printf(&builder->name, "bond %.*s", DPS_SLICE_ARGS(exit->name));
        return find_row(builder, DPS_BOX_OUTPUT, take_name(builder));
    }
    if (exit->kind != DPS_EXIT_RECIRC)
        return find_row(builder, boxes[exit->kind], exit->name);
    uint32_t node = dps_recirc_follow(&builder->recirc, block, exit->name, &builder->key);
    builder->diagram->failed |= builder->key.failed;
    if (node == DPS_NO_ID || builder->recirc.nodes.at[node].missing)
        return find_row(builder, DPS_BOX_UNKNOWN, DPS_SLICE("recirc to no flow of the dump"));
    if (!builder->recirc.nodes.at[node].n_blocks)
        return find_row(builder, DPS_BOX_UNKNOWN, DPS_SLICE("recirc to flows not chosen"));
    return box_of_node(builder, node);
}

static void lead(struct pass_builder *builder, struct dps_diagram_place from,
                 struct dps_diagram_place to, struct dps_diagram_share share)
{
    dps_diagram_add_to_arrow(builder->diagram, from, to, share);
    if (to.row != DPS_NO_ID)
        dps_diagram_add_to_row(builder->diagram, to, share);
}

/* A port's row has all its flows and their losses, but only the packets of the first pass. */
static void add_input(struct pass_builder *builder, const struct dps_recirc_node *node,
                      struct dps_diagram_place pass, struct dps_diagram_share share)
{
    struct dps_diagram_place port = find_row(builder, DPS_BOX_INPUT, dps_recirc_port_name(node));
    if (node->recirc_id)
        share.packets = 0;
    else
        dps_diagram_add_to_arrow(builder->diagram, port, pass, share);
    dps_diagram_add_to_row(builder->diagram, port, share);
}

static void add_flow(struct pass_builder *builder, const struct dps_recirc_block *block,
                     struct dps_diagram_place pass, const struct dps_flow *flow)
{
    const struct dps_drop *drop = drop_of(builder, flow);
    struct dps_diagram_share share = { flow, flow->packets,
                                       drop && drop->fate == DPS_LOST ? drop->packets : 0 };
    add_input(builder, &builder->recirc.nodes.at[block->node], pass, share);
    dps_diagram_add_to_row(
        builder->diagram, dps_diagram_row(builder->diagram, pass, name_kind(builder, flow)), share);

    share.lost = 0;
    if (drop) {
        lead(builder, pass, row_of_drop(builder, drop), share);
    } else if (!builder->exits.n) {
        lead(builder, pass, find_row(builder, DPS_BOX_UNKNOWN, name_kind(builder, flow)), share);
    } else {
        DPS_EACH (exit, &builder->exits) {
            share.is_upper_bound = exit->is_conditional;
            lead(builder, pass, place_of_exit(builder, block, exit), share);
        }
    }
}

static void add_block(struct pass_builder *builder, const struct dps_recirc_block *block)
{
    builder->n_actions = 0;
    builder->has_more_actions = builder->has_drop = false;
    dps_dissector_start(&builder->dissector, block->flows[0]);
    dps_dissect_each_action(&builder->dissector, note_action, builder);
    dps_exits_read(&builder->exits, &builder->dissector);
    struct dps_diagram_place pass = box_of_node(builder, block->node);
    for (size_t i = 0; i < block->n_flows; i++)
        add_flow(builder, block, pass, block->flows[i]);
}

static bool build(struct pass_builder *builder)
{
    if (!number_passes(builder))
        return false;
    add_pass_boxes(builder);
    DPS_EACH (block, &builder->recirc.blocks)
        add_block(builder, block);
    dps_diagram_condense(builder->diagram);
    return !builder->diagram->failed && !builder->dissector.failed;
}

int dps_passes_make(struct dps_diagram *diagram, const struct dps_drop_context *context,
                    struct dps_error *err)
{
    *diagram = (struct dps_diagram){ 0 };
    struct pass_builder builder = { diagram, context };
    int rc = dps_recirc_make(&builder.recirc, context->dump, NULL, &context->dump->selected, err);
    if (!rc && !build(&builder))
        rc = dps_no_memory(err);
    dps_recirc_free(&builder.recirc);
    free(builder.passes);
    dps_dissector_free(&builder.dissector);
    dps_buf_free(&builder.name);
    dps_buf_free(&builder.key);
    dps_array_free(&builder.exits);
    return rc;
}
