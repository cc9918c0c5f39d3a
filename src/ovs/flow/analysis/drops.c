#include "ovs/flow/analysis/drops.h"

#include "ovs/flow/analysis/recirc_path.h"

/* A drop that has packets, with what decides its cause. */
struct named_drop {
    const struct dps_drop *drop;
    uint32_t name;
};

typedef DPS_ARRAY(struct named_drop) named_drops;

/* A sum of drops has bytes only while each part with packets has them. */
static void merge_drop_totals(struct dps_totals *sum, const struct dps_totals *part)
{
    bool lacks_bytes = (sum->packets && !sum->n_weighed) || (part->packets && !part->n_weighed);
    dps_totals_merge(sum, part);
    sum->n_weighed = lacks_bytes ? 0 : sum->n_weighed;
}

void dps_totals_add_drop(struct dps_totals *totals, const struct dps_drop *drop)
{
    bool is_flow = drop->flow;
    const struct dps_totals own = { drop->packets,
                                    drop->bytes,
                                    .n_flows = is_flow,
                                    .n_counted = is_flow && drop->has_packets,
                                    .n_weighed = drop->has_bytes,
                                    .n_hit = is_flow && drop->packets };
    merge_drop_totals(totals, &own);
}

void dps_drop_sums_add(struct dps_drop_sums *sums, const struct dps_drop_sums *more)
{
    for (enum dps_fate fate = 0; fate < DPS_N_FATES; fate++) {
        merge_drop_totals(&sums->fates[fate], &more->fates[fate]);
        for (enum dps_drop_kind kind = 0; kind < DPS_N_DROP_KINDS; kind++)
            sums->packets[fate][kind] += more->packets[fate][kind];
    }
}

static bool collect(struct dps_drops *drops, const struct dps_drop_context *context,
                    named_drops *hit)
{
    struct dps_buf name = { 0 };
    bool ok = true;
    DPS_EACH (drop, &context->list->all) {
        if (!ok || !dps_dump_selects(context->dump, drop->flow))
            continue;
        dps_totals_add_drop(&drops->sums.fates[drop->fate], drop);
        drops->sums.packets[drop->fate][drop->kind] += drop->packets;
        if (!drop->packets)
            continue;
        dps_buf_clear(&name);
        dps_put_drop_cause(&name, context, drop);
        dps_buf_putc(&name, '\0'); /* So that a cause can use the interned name as a string. */
        struct named_drop named = { drop, dps_intern(&drops->names, dps_buf_slice(&name)) };
        ok = !name.failed && named.name != DPS_NO_ID && dps_array_push(hit, named);
    }
    dps_buf_free(&name);
    return ok;
}

static int compare_rules(const struct named_drop *left, const struct named_drop *right)
{
    const struct dps_drop *a = left->drop, *b = right->drop;
    int order = DPS_COMPARE(a->fate, b->fate)
                    ?: DPS_COMPARE(left->name, right->name)
                           ?: DPS_COMPARE(a->id, b->id) ?: DPS_COMPARE(!a->flow, !b->flow);
    order = order ?: DPS_COMPARE(a->table, b->table);
    if (order || !a->flow)
        return order;
    return DPS_COMPARE(a->flow->priority, b->flow->priority) ?: DPS_COMPARE(a->cookie, b->cookie);
}

static int compare_within_rules(const void *left, const void *right)
{
    const struct named_drop *a = left, *b = right;
    return compare_rules(a, b)
               ?: DPS_COMPARE(b->drop->packets, a->drop->packets) ?: DPS_COMPARE(a->drop, b->drop);
}

static bool group_rules(struct dps_drops *drops, named_drops *hit)
{
    dps_array_sort(hit, compare_within_rules);
    if (!dps_array_reserve(&drops->flows, hit->n))
        return false;
    DPS_EACH (named, hit) {
        struct dps_drop_cause fresh = { named->drop, drops->names.keys.at[named->name].at,
                                        drops->flows.at + drops->flows.n };
        if ((named == hit->at || compare_rules(named - 1, named)) &&
            !dps_array_push(&drops->causes, fresh))
            return false;
        dps_totals_add_drop(&drops->causes.at[drops->causes.n - 1].totals, named->drop);
        if (named->drop->flow)
            drops->flows.at[drops->flows.n++] = named->drop->flow;
    }
    return true;
}

/* Makes a cause of each block.  A datapath flow has at most one drop, and the flows of a block have
 * the same actions, so the first flow's drop stands for all. */
static int group_blocks(struct dps_drops *drops, const struct dps_dump *dump,
                        const named_drops *hit, struct dps_error *err)
{
    dps_flow_list all = { 0 };
    int rc = dps_dump_list_all(dump, &all, err);
    for (size_t i = 0; !rc && i < hit->n; i++)
        rc = dps_array_push(&drops->flows, hit->at[i].drop->flow) ? 0 : dps_no_memory(err);
    rc = rc ?: dps_recirc_make(&drops->recirc, all.at, all.n, &drops->flows, err);
    dps_array_free(&all);
    for (size_t i = 0; !rc && i < drops->recirc.blocks.n; i++) {
        const struct dps_recirc_block *block = &drops->recirc.blocks.at[i];
        /* A block that only leads to a drop has none of its own. */
        size_t index = DPS_LOWER_BOUND(other, hit, other->drop->flow < block->flows[0]);
        if (index == hit->n || hit->at[index].drop->flow != block->flows[0])
            continue;
        const struct named_drop *named = &hit->at[index];
        struct dps_drop_cause cause = { named->drop, drops->names.keys.at[named->name].at,
                                        block->flows, dps_totals_of(block->flows, block->n_flows),
                                        .node = block->node };
        rc = dps_array_push(&drops->causes, cause) ? 0 : dps_no_memory(err);
    }
    return rc;
}

static int compare_causes(const void *left, const void *right)
{
    const struct dps_drop_cause *a = left, *b = right;
    int order = DPS_COMPARE(a->drop->fate, b->drop->fate);
    order = order ?: DPS_COMPARE(b->totals.packets, a->totals.packets);
    return order ?: DPS_COMPARE(a->drop, b->drop);
}

int dps_drops_make(struct dps_drops *drops, const struct dps_drop_context *context,
                   struct dps_error *err)
{
    *drops = (struct dps_drops){ 0 };
    named_drops hit = { 0 };
    int rc = collect(drops, context, &hit) ? 0 : dps_no_memory(err);
    if (!rc && hit.n && hit.at->drop->flow && hit.at->drop->flow->kind == DPS_DATAPATH)
        rc = group_blocks(drops, context->dump, &hit, err);
    else if (!rc && !group_rules(drops, &hit))
        rc = dps_no_memory(err);
    dps_array_sort(&drops->causes, compare_causes);
    dps_array_free(&hit);
    return rc;
}

static void trace_back(struct dps_drop_cause *cause, const struct dps_recirc *recirc,
                       struct dps_recirc_paths *paths)
{
    uint32_t node = cause->node;
    dps_recirc_paths_start(paths, cause->flows[0]);
    while (recirc->nodes.at[node].recirc_id && cause->n_path < DPS_LONGEST_DROP_PATH) {
        const struct dps_recirc_hop *hop = dps_recirc_paths_step_back(paths, node);
        /* A flow that is on the path already would start a cycle. */
        for (size_t i = 0; hop && i < cause->n_path; i++)
            hop = cause->path[i] == hop->flow ? NULL : hop;
        if (!hop)
            return;
        cause->path[cause->n_path++] = hop->flow;
        node = hop->from;
    }
}

static bool mark_long_repeats(struct dps_drop_cause *cause, struct dps_intern *long_flows)
{
    for (size_t i = 0; i < cause->n_path; i++) {
        uintptr_t address = (uintptr_t)cause->path[i];
        cause->is_long_repeat[i] = dps_intern_find(long_flows, DPS_BYTES_OF(address)) != DPS_NO_ID;
        if (cause->path[i]->len > DPS_LONGEST_REPEATED_FLOW &&
            dps_intern(long_flows, DPS_BYTES_OF(address)) == DPS_NO_ID)
            return false;
    }
    return true;
}

int dps_drops_find_paths(struct dps_drops *drops, struct dps_error *err)
{
    if (!drops->recirc.blocks.n)
        return 0;
    struct dps_recirc_paths paths;
    struct dps_intern long_flows = { 0 };
    bool ok = dps_recirc_paths_make(&paths, &drops->recirc);
    for (size_t i = 0; ok && i < drops->causes.n; i++) {
        trace_back(&drops->causes.at[i], &drops->recirc, &paths);
        ok = !paths.dissector.failed && mark_long_repeats(&drops->causes.at[i], &long_flows);
    }
    dps_intern_free(&long_flows);
    dps_recirc_paths_free(&paths);
    return ok ? 0 : dps_no_memory(err);
}

void dps_drops_free(struct dps_drops *drops)
{
    dps_array_free(&drops->causes);
    dps_intern_free(&drops->names);
    dps_array_free(&drops->flows);
    dps_recirc_free(&drops->recirc);
}
