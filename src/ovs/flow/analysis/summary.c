#include "ovs/flow/analysis/summary.h"

#include <stdio.h>

#include "ovs/flow/analysis/mask.h"

static void rank(struct dps_busiest *ranking, const struct dps_flow *flow)
{
    size_t place = ranking->n;
    while (place && dps_flow_compare_busy(flow, ranking->flows[place - 1]) < 0)
        place--;
    if (!flow->packets || place == DPS_N_RANKED)
        return;
    ranking->n = DPS_MIN(ranking->n + 1, DPS_N_RANKED);
    for (size_t i = ranking->n - 1; i > place; i--)
        ranking->flows[i] = ranking->flows[i - 1];
    ranking->flows[place] = flow;
}

static void key_value(const void *name, struct dps_dissector *dissector, struct dps_buf *key)
{
    dps_buf_put_slice(key, dps_dissect_text(dissector, name));
}

/* -m shows "dp" with every flow, but "offloaded" only with those that a NIC has taken.  The key of
 * a flow that was dumped without -m is empty. */
static void key_offload(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    struct dps_slice offloaded = dps_dissect_text(dissector, "offloaded");
    struct dps_slice layer = dps_dissect_text(dissector, "dp");
    if (offloaded.len && !dps_slice_is(offloaded, "no"))
        dps_buf_put_slice(key, offloaded);
    else if (dps_slice_is(layer, "tc"))
        dps_buf_puts(key, DPS_OFFLOAD_TC_SOFTWARE);
    else if (layer.len || offloaded.len)
        dps_buf_puts(key, DPS_OFFLOAD_NONE);
}

const struct dps_aspect_class dps_aspect_classes[DPS_N_ASPECTS] = {
    [DPS_BY_TABLE] = { DPS_OPENFLOW, "tables", "table", "Tables with the most flows", "table",
                       dps_key_table },
    [DPS_BY_COOKIE] = { DPS_OPENFLOW, "cookies", "cookie", "Cookies with the most flows", "cookie",
                        dps_key_cookie, .has_many = true },
    [DPS_BY_MASK] = { DPS_DATAPATH, "masks", "mask", "Masks with the most flows", "mask",
                      dps_key_mask, .has_many = true },
    [DPS_BY_THREAD] = { DPS_DATAPATH, "threads", "thread", "Threads", "thread", dps_key_table },
    [DPS_BY_PORT] = { DPS_DATAPATH, "ports", "input port", "Input ports with the most flows",
                      "port", key_value, "in_port" },
    [DPS_BY_OFFLOAD] = { DPS_DATAPATH, "offload", .make_key = key_offload },
    [DPS_BY_DP] = { DPS_DATAPATH, "dp", NULL, "Where the flows are", "dp", key_value, "dp" },
};

static int compare_sizes(const void *a_, const void *b_)
{
    const struct dps_flow_group *a = a_, *b = b_;
    return DPS_COMPARE(b->n_flows, a->n_flows) ?: DPS_COMPARE(*a->flows, *b->flows);
}

/* Moves the largest to the front, which is much less work than sorting all. */
static void keep_largest(struct dps_groups *groups)
{
    struct dps_flow_group *list = groups->list.at;
    for (size_t i = 1; i < groups->list.n; i++) {
        struct dps_flow_group group = list[i];
        size_t place = DPS_MIN(i, DPS_N_RANKED);
        for (; place && compare_sizes(&group, &list[place - 1]) < 0; place--)
            list[place] = list[place - 1];
        list[place] = group;
    }
    groups->list.n = DPS_MIN(groups->list.n, DPS_N_RANKED);
}

/* Its 'at' is NULL if memory ran out. */
static struct dps_slice name_part(struct dps_arena *arena, const struct dps_dump *dump,
                                  enum dps_summary_aspect aspect,
                                  const struct dps_flow_group *group)
{
    const struct dps_flow *flow = group->flows[0];
    struct dps_slice name = group->key;
    struct dps_table_digits digits;
    char hex[20];
    if (aspect == DPS_BY_TABLE) {
        name = dps_dump_table_name(dump, flow->table, &digits);
    } else if (aspect == DPS_BY_THREAD) {
        name = dps_dump_thread_name(dump, flow->thread);
    } else if (aspect == DPS_BY_COOKIE) {
        snprintf(hex, sizeof hex, "0x%llx", (unsigned long long)flow->cookie);
        name = dps_slice_of(hex);
    }
    return dps_slices_join(arena, &name, 1);
}

static int divide(struct dps_flow_summary *summary, const struct dps_dump *dump,
                  enum dps_summary_aspect aspect, struct dps_error *err)
{
    const struct dps_aspect_class *class = &dps_aspect_classes[aspect];
    struct dps_summary_parts *parts = &summary->parts[aspect];
    struct dps_groups groups;
    int rc = dps_groups_make(&groups, dump->selected.at, dump->selected.n, class->make_key,
                             class->arg, err);
    parts->n_all = groups.list.n;
    if (class->has_many)
        keep_largest(&groups);
    else
        dps_array_sort(&groups.list, compare_sizes);
    DPS_EACH (group, &groups.list) {
        struct dps_summary_part part = { group->flows[0],
                                         name_part(&summary->names, dump, aspect, group),
                                         dps_flow_totals_of(group->flows, group->n_flows) };
        /* A single part without a name means that the dump does not tell this aspect. */
        if (!part.name.at || !dps_array_push(&parts->largest, part))
            rc = dps_no_memory(err);
        else if (parts->n_all == 1 && !part.name.len)
            parts->n_all = parts->largest.n = 0;
    }
    dps_groups_free(&groups);
    return rc;
}

int dps_flow_summary_make(struct dps_flow_summary *summary, const struct dps_drop_context *context,
                          struct dps_error *err)
{
    const dps_flow_list *flows = &context->dump->selected;
    *summary = (struct dps_flow_summary){ 0 };
    for (size_t i = 0; i < flows->n; i++) {
        dps_flow_totals_add(&summary->totals, flows->at[i]);
        rank(&summary->busiest, flows->at[i]);
        if (flows->at[i]->drops)
            rank(&summary->busiest_drops, flows->at[i]);
    }
    int rc = dps_drops_add(&summary->drops, context, err);
    for (size_t i = 0; !rc && flows->n && i < DPS_N_ASPECTS; i++) {
        if (dps_aspect_classes[i].kind == flows->at[0]->kind)
            rc = divide(summary, context->dump, i, err);
    }
    return rc;
}

void dps_flow_summary_free(struct dps_flow_summary *summary)
{
    dps_drops_free(&summary->drops);
    for (size_t i = 0; i < DPS_N_ASPECTS; i++)
        dps_array_free(&summary->parts[i].largest);
    dps_arena_free(&summary->names);
}
