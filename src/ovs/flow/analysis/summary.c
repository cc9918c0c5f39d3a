#include "ovs/flow/analysis/summary.h"

#include "ovs/flow/analysis/mask.h"
#include "ovs/flow/analysis/offload.h"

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

static const struct aspect {
    enum dps_flow_kind kind;
    dps_key_maker *make_key;
    const char *arg;
    bool many; /* There may be thousands, and only the largest are kept. */
} aspects[DPS_N_ASPECTS] = {
    [DPS_BY_TABLE] = { DPS_OPENFLOW, dps_key_table },
    [DPS_BY_COOKIE] = { DPS_OPENFLOW, dps_key_cookie, .many = true },
    [DPS_BY_MASK] = { DPS_DATAPATH, dps_key_mask, .many = true },
    [DPS_BY_THREAD] = { DPS_DATAPATH, dps_key_table },
    [DPS_BY_PORT] = { DPS_DATAPATH, key_value, "in_port" },
    [DPS_BY_OFFLOAD] = { DPS_DATAPATH, dps_key_offload },
    [DPS_BY_DP] = { DPS_DATAPATH, key_value, "dp" },
};

static int compare_sizes(const void *a_, const void *b_)
{
    const struct dps_group *a = a_, *b = b_;
    return DPS_COMPARE(b->n_flows, a->n_flows) ?: DPS_COMPARE(*a->flows, *b->flows);
}

/* Moves the largest to the front, which is much less work than sorting all. */
static void keep_largest(struct dps_groups *groups)
{
    struct dps_group *list = groups->list.at;
    for (size_t i = 1; i < groups->list.n; i++) {
        struct dps_group group = list[i];
        size_t place = DPS_MIN(i, DPS_N_RANKED);
        for (; place && compare_sizes(&group, &list[place - 1]) < 0; place--)
            list[place] = list[place - 1];
        list[place] = group;
    }
    groups->list.n = DPS_MIN(groups->list.n, DPS_N_RANKED);
}

static int divide(struct dps_parts *parts, const dps_flow_list *flows, const struct aspect *aspect,
                  struct dps_error *err)
{
    struct dps_groups groups;
    int rc = dps_groups_make(&groups, flows->at, flows->n, aspect->make_key, aspect->arg, err);
    /* A single group with an empty key means that the dump does not tell this aspect. */
    if (rc || (groups.list.n == 1 && !groups.list.at[0].key.len) ||
        (groups.list.n == 1 && aspect == &aspects[DPS_BY_THREAD] && !flows->at[0]->thread))
        groups.list.n = 0;
    parts->n_all = groups.list.n;
    if (aspect->many)
        keep_largest(&groups);
    else
        dps_array_sort(&groups.list, compare_sizes);
    DPS_EACH (group, &groups.list) {
        struct dps_summary_part part = { group->flows[0], group->key,
                                         dps_totals_of(group->flows, group->n_flows) };
        if (!dps_array_push(&parts->largest, part))
            rc = dps_no_memory(err);
    }
    dps_arena_adopt(&parts->keys, &groups.keys.copies);
    dps_groups_free(&groups);
    return rc;
}

int dps_flow_summary_make(struct dps_flow_summary *summary, const struct dps_drop_context *context,
                          struct dps_error *err)
{
    const dps_flow_list *flows = &context->dump->selected;
    *summary = (struct dps_flow_summary){ 0 };
    for (size_t i = 0; i < flows->n; i++) {
        dps_totals_add(&summary->totals, flows->at[i]);
        rank(&summary->busiest, flows->at[i]);
        if (flows->at[i]->drops)
            rank(&summary->busiest_drops, flows->at[i]);
    }
    int rc = dps_drops_make(&summary->drops, context, err);
    for (size_t i = 0; !rc && flows->n && i < DPS_N_ASPECTS; i++) {
        if (aspects[i].kind == flows->at[0]->kind)
            rc = divide(&summary->parts[i], flows, &aspects[i], err);
    }
    return rc;
}

void dps_flow_summary_free(struct dps_flow_summary *summary)
{
    dps_drops_free(&summary->drops);
    for (size_t i = 0; i < DPS_N_ASPECTS; i++) {
        dps_array_free(&summary->parts[i].largest);
        dps_arena_free(&summary->parts[i].keys);
    }
}
