#include "ovs/flow/view/tree.h"

#include <stdio.h>

#include "ovs/flow/view/threads.h"
#include "render/units.h"

struct tree_walk {
    struct dps_outline *outline;
    const struct dps_recirc *recirc;
    int deepest;    /* The greatest depth at which a node is expanded. */
    uint8_t *marks; /* By node: the enum dps_node_mark of its next row.  At first DPS_EXPANDED. */
    DPS_ARRAY(uint32_t) deferred;
    struct dps_dissector dissector;
};

void dps_paint_node_row(struct dps_painter *painter, const struct dps_outline *outline,
                        const struct dps_outline_row *row)
{
    static const char *const remarks[] = {
        [DPS_EXPANDED] = "",
        [DPS_ORPHAN] = " (orphan: no path from recirc_id(0) leads here)",
        [DPS_CONTINUED] = " (continued)",
        [DPS_SHOWN_ABOVE] = " (see above)",
        [DPS_SHOWN_BELOW] = " (see below)",
        [DPS_CYCLE] = " (cycle: see above)",
        [DPS_MISSING] = " (missing: the dump has no such flow)",
    };
    const struct dps_recirc_node *node = row->object;
    struct dps_pen *pen = &painter->pen;
    struct dps_ink ink =
        node->recirc_id ? dps_pen_ink_of_id(pen, node->recirc_id) : (struct dps_ink){ 0 };
    char text[48];
    snprintf(text, sizeof text, "[recirc_id(0x%llx) in_port(", (unsigned long long)node->recirc_id);
    ink.bold = true;
    dps_pen_write(pen, ink, dps_slice_of(text));
    dps_pen_write(pen, ink, dps_recirc_port_name(node));
    dps_pen_write(pen, ink, DPS_SLICE(")]"));
    dps_paint_plain(painter, dps_slice_of(remarks[row->detail]));
}

void dps_paint_match_row(struct dps_painter *painter, const struct dps_outline *outline,
                         const struct dps_outline_row *row)
{
    dps_painter_start(painter, row->object);
    dps_paint_head(painter, row->detail);
}

void dps_paint_actions_row(struct dps_painter *painter, const struct dps_outline *outline,
                           const struct dps_outline_row *row)
{
    const struct dps_recirc_block *block = row->object;
    dps_painter_start_group(painter, block->flows, block->n_flows);
    dps_paint_bold(painter, DPS_SLICE("actions: "));
    dps_paint_actions(painter);
}

/* The fields that have one value in all flows of a block, other than those that name its node. */
static uint64_t find_common(struct tree_walk *walk, const struct dps_recirc_block *block)
{
    struct dps_slice values[64];
    uint64_t common = 0;
    for (size_t i = 0; i < block->n_flows && (!i || common); i++) {
        dps_dissector_start(&walk->dissector, block->flows[i]);
        const dps_items *head = dps_dissect_head(&walk->dissector);
        uint64_t same = 0, different = 0;
        for (size_t j = 0; j < head->n; j++) {
            const struct dps_flow_item *item = &head->at[j];
            enum dps_flow_role role = dps_flow_role_of(item->name);
            uint64_t bit = dps_field_bit(item);
            if (!bit || role == DPS_FLOW_ROLE_RECIRC_ID || role == DPS_FLOW_ROLE_IN_PORT)
                continue;
            struct dps_slice *value = &values[__builtin_ctzll(bit)];
            if (!i)
                *value = item->pair.value;
            if (!i || (common & bit && dps_slice_equal(*value, item->pair.value)))
                same |= bit;
            else
                different |= bit;
        }
        common = same & ~different;
    }
    return common;
}

static void add_node(struct tree_walk *walk, uint32_t id, uint8_t depth, enum dps_node_mark mark);

static enum dps_node_mark mark_of(struct tree_walk *walk, uint32_t id, int depth)
{
    const struct dps_recirc_node *node = &walk->recirc->nodes.at[id];
    if (node->missing)
        return DPS_MISSING;
    if (walk->marks[id] != DPS_EXPANDED)
        return walk->marks[id];
    /* A root has its place at the top. */
    if (!node->recirc_id)
        return DPS_SHOWN_BELOW;
    if (depth > walk->deepest) {
        walk->marks[id] = DPS_SHOWN_BELOW;
        walk->outline->failed |= !dps_array_push(&walk->deferred, id);
    }
    return walk->marks[id];
}

static void add_block(struct tree_walk *walk, const struct dps_recirc_block *block, uint8_t depth)
{
    /* A page is searched, and its rows must then make sense alone. */
    bool dots = block->n_flows > 1 &&
                !(walk->outline->view->theme && walk->outline->view->theme->medium == DPS_HTML);
    uint64_t common = dots ? find_common(walk, block) : 0;
    for (size_t i = 0; i < block->n_flows; i++)
        DPS_OUTLINE_ADD(walk->outline, dps_paint_match_row, .object = block->flows[i],
                        .detail = i ? common : 0, .depth = depth, .continues = i > 0);
    DPS_OUTLINE_ADD(walk->outline, dps_paint_actions_row, .object = block, .depth = depth,
                    .continues = true);
    for (uint32_t i = 0; i < block->n_edges; i++) {
        uint32_t id = walk->recirc->edges.at[block->first_edge + i];
        add_node(walk, id, depth + 1, mark_of(walk, id, depth + 1));
    }
}

static void add_node(struct tree_walk *walk, uint32_t id, uint8_t depth, enum dps_node_mark mark)
{
    const struct dps_recirc_node *node = &walk->recirc->nodes.at[id];
    DPS_OUTLINE_ADD(walk->outline, dps_paint_node_row, .object = node, .detail = mark,
                    .depth = depth);
    if (mark >= DPS_FIRST_REFERENCE)
        return;
    walk->marks[id] = DPS_CYCLE;
    for (uint32_t i = 0; i < node->n_blocks; i++)
        add_block(walk, &walk->recirc->blocks.at[node->first_block + i], depth + 1);
    walk->marks[id] = DPS_SHOWN_ABOVE;
}

static void add_nodes(struct dps_outline *outline, const struct dps_recirc *recirc)
{
    /* The guides may take half of a terminal, at four columns a depth. */
    int most = DPS_MAX_OUTLINE_DEPTH - 2, width = outline->view->width;
    struct tree_walk walk = { .outline = outline,
                              .recirc = recirc,
                              .deepest = width ? DPS_CLAMP(width / 8, 5, most) : most,
                              .marks = calloc(recirc->nodes.n + 1, 1) };
    outline->failed |= !walk.marks;
    for (size_t i = 0; walk.marks && i < recirc->order.n; i++) {
        uint32_t id = recirc->order.at[i];
        if (walk.marks[id] == DPS_EXPANDED)
            add_node(&walk, id, 1, recirc->nodes.at[id].recirc_id ? DPS_ORPHAN : DPS_EXPANDED);
        for (size_t j = 0; j < walk.deferred.n; j++)
            add_node(&walk, walk.deferred.at[j], 1, DPS_CONTINUED);
        walk.deferred.n = 0;
    }
    outline->failed |= walk.dissector.failed;
    dps_dissector_free(&walk.dissector);
    dps_array_free(&walk.deferred);
    free(walk.marks);
}

static void warn_of_missing(const struct dps_outline *outline)
{
    const struct dps_recirc_node *first = NULL;
    size_t n_places = 0;
    for (size_t i = 0; i < outline->rows.n; i++) {
        const struct dps_outline_row *row = &outline->rows.at[i];
        if (row->paint == dps_paint_node_row && row->detail == DPS_MISSING) {
            n_places++;
            first = first ?: row->object;
        }
    }
    char more[80] = "";
    if (n_places > 1)
        snprintf(more, sizeof more, " (such places: %s)", dps_human_exact(n_places).text);
    if (first)
        outline->view->warn("%s: recirc(0x%llx) from port %.*s leads to no flow%s",
                            dps_dump_place(outline->dump), (unsigned long long)first->recirc_id,
                            DPS_SLICE_ARGS(first->port), more);
}

static int write_thread(struct dps_outline *outline, const struct dps_thread_flows *thread,
                        dps_tree_writer *write, void *arg, struct dps_error *err)
{
    struct dps_recirc recirc;
    int rc = dps_recirc_make(&recirc, outline->dump, &thread->flows, &outline->dump->selected, err);
    if (!rc) {
        outline->context = &recirc;
        outline->rows.n = 0;
        dps_outline_add_title(outline, "Datapath Flows (logical)");
        add_nodes(outline, &recirc);
        warn_of_missing(outline);
        rc = outline->failed ? dps_no_memory(err) : write(arg, outline, thread->name, err);
        outline->context = NULL;
    }
    dps_recirc_free(&recirc);
    return rc;
}

int dps_tree_each(struct dps_outline *outline, bool merged, dps_tree_writer *write, void *arg,
                  struct dps_error *err)
{
    /* A flow that the filter has not chosen may still lead to a chosen flow. */
    const struct dps_dump *dump = outline->dump;
    struct dps_thread_flows all = { DPS_SLICE("") };
    int rc = dps_dump_list_all(dump, &all.flows, err);
    dps_threads threads = { 0 };
    if (merged)
        rc = rc ?: write_thread(outline, &all, write, arg, err);
    else
        rc = rc ?: dps_threads_add(&threads, dump, &all.flows, err);
    DPS_EACH (thread, &threads)
        rc = rc ?: write_thread(outline, thread, write, arg, err);
    dps_threads_free(&threads);
    dps_array_free(&all.flows);
    return rc;
}

static int draw_thread(void *out, struct dps_outline *outline, struct dps_slice thread,
                       struct dps_error *err)
{
    dps_outline_put_heading(outline, thread, out);
    return dps_outline_write(outline, out, err);
}

static int draw_dump(struct dps_outline *outline, struct dps_output *out, struct dps_error *err)
{
    return dps_tree_each(outline, false, draw_thread, out, err);
}

int dps_write_flow_tree(const struct dps_flow_view *view, struct dps_output *out,
                        struct dps_error *err)
{
    return dps_outline_each(view, draw_dump, out, err);
}
