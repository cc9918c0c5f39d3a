#include "ovs/flow/analysis/drops.h"

#include "ovs/flow/analysis/recirc.h"

/* A sum of drops has bytes only while each part with packets has them. */
static void merge_drop_totals(struct dps_flow_totals *sum, const struct dps_flow_totals *part)
{
    bool lacks_bytes =
        (sum->packets && !sum->n_with_bytes) || (part->packets && !part->n_with_bytes);
    dps_flow_totals_merge(sum, part);
    sum->n_with_bytes = lacks_bytes ? 0 : sum->n_with_bytes;
}

void dps_flow_totals_add_drop(struct dps_flow_totals *totals, const struct dps_drop *drop)
{
    bool is_flow = drop->flow;
    const struct dps_flow_totals own = { drop->packets,
                                         drop->bytes,
                                         .n_flows = is_flow,
                                         .n_counted = is_flow && drop->has_packets,
                                         .n_with_bytes = drop->has_bytes,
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

/* Appends the name of the drop's cause with its NUL, and then all else that tells causes apart. */
static void put_cause_key(struct dps_buf *key, const struct dps_drop_context *context,
                          const struct dps_drop *drop, struct dps_dissector *dissector)
{
    const struct dps_flow *flow = drop->flow;
    uintptr_t dump = (uintptr_t)context->dump;
    dps_put_drop_cause(key, context, drop);
    dps_buf_putc(key, '\0');
    dps_buf_put_slice(key, DPS_BYTES_OF(dump));
    if (flow && flow->kind == DPS_DATAPATH) {
        dps_dissector_start(dissector, flow);
        dps_key_block(NULL, dissector, key);
    } else {
        const uint64_t rule[] = { drop->fate, drop->id, drop->table, drop->cookie,
                                  flow ? flow->priority : UINT64_MAX };
        dps_buf_put_slice(key, DPS_BYTES_OF(rule));
    }
}

static bool add_to_cause(struct dps_drops *drops, struct dps_slice key, const struct dps_dump *dump,
                         const struct dps_drop *drop)
{
    struct dps_drop_cause *cause =
        dps_map_add(&drops->causes, key,
                    (struct dps_drop_cause){ dump, drop, dps_newest_key(&drops->causes.keys).at });
    if (!cause)
        return false;
    dps_flow_totals_add_drop(&cause->totals, drop);
    return !drop->flow || dps_array_push(&cause->flows, drop->flow);
}

static int compare_busy(const void *left, const void *right)
{
    const struct dps_drop *a = *(const struct dps_drop *const *)left;
    const struct dps_drop *b = *(const struct dps_drop *const *)right;
    return DPS_COMPARE(b->packets, a->packets) ?: DPS_COMPARE(a, b);
}

int dps_drop_causes_compare(const void *left, const void *right)
{
    const struct dps_drop_cause *a = left, *b = right;
    int order = DPS_COMPARE(a->drop->fate, b->drop->fate);
    order = order ?: DPS_COMPARE(b->totals.packets, a->totals.packets);
    return order ?: DPS_COMPARE(a->dump, b->dump) ?: DPS_COMPARE(a->drop, b->drop);
}

int dps_drops_add(struct dps_drops *drops, const struct dps_drop_context *context,
                  struct dps_error *err)
{
    DPS_ARRAY(const struct dps_drop *) hit = { 0 };
    bool ok = true;
    DPS_EACH (drop, &context->list->all) {
        if (!dps_dump_selects(context->dump, drop->flow))
            continue;
        dps_flow_totals_add_drop(&drops->sums.fates[drop->fate], drop);
        drops->sums.packets[drop->fate][drop->kind] += drop->packets;
        ok &= !drop->packets || dps_array_push(&hit, drop);
    }

    /* The busiest drop of each cause comes first, and so stands for it. */
    dps_array_sort(&hit, compare_busy);
    struct dps_dissector dissector = { 0 };
    struct dps_buf key = { 0 };
    size_t first = drops->causes.n;
    for (size_t i = 0; ok && i < hit.n; i++) {
        key.len = 0;
        put_cause_key(&key, context, hit.at[i], &dissector);
        ok = !key.failed && !dissector.failed &&
             add_to_cause(drops, dps_buf_slice(&key), context->dump, hit.at[i]);
    }
    if (drops->causes.n > first)
        qsort(drops->causes.at + first, drops->causes.n - first, sizeof *drops->causes.at,
              dps_drop_causes_compare);
    dps_dissector_free(&dissector);
    dps_buf_free(&key);
    dps_array_free(&hit);
    return ok ? 0 : dps_no_memory(err);
}

void dps_drops_free(struct dps_drops *drops)
{
    DPS_EACH (cause, &drops->causes)
        dps_array_free(&cause->flows);
    dps_map_free(&drops->causes);
}
