#include "ovs/flow/drop/drop.h"

#include "ovs/flow/drop/finder.h"

static int compare_drops(const void *left, const void *right)
{
    const struct dps_drop *a = left, *b = right;
    int order = DPS_COMPARE((uintptr_t)a->flow, (uintptr_t)b->flow);
    order = order ?: DPS_COMPARE(a->fate, b->fate) ?: DPS_COMPARE(a->kind, b->kind);
    return order ?: DPS_COMPARE(a->id, b->id) ?: DPS_COMPARE(a->table, b->table);
}

int dps_find_drops(struct dps_drop_list *list, struct dps_dump *dump,
                   const struct dps_drop_opts *opts, struct dps_error *err)
{
    *list = (struct dps_drop_list){ 0 };
    struct dps_drop_finder finder = { list, dump, .ovn = opts->ovn, .is_live = opts->is_live };
    if (dump->flows.n && dump->flows.at->kind == DPS_DATAPATH)
        dps_find_datapath_drops(&finder);
    else
        dps_find_openflow_drops(&finder);

    /* Every packet misses in some subroutine, which is not worth listing. */
    dps_array_keep(drop, &list->all,
                   drop->flow || drop->fate != DPS_NOT_LOST || drop->kind != DPS_BY_TABLE_MISS);
    DPS_EACH (drop, &list->all) {
        if (opts->ovn)
            dps_ovn_refine_drop(opts->ovn, drop);
        if (drop->flow && drop->fate == DPS_LOST)
            dump->flows.at[drop->flow - dump->flows.at].drops = true;
    }
    dps_array_sort(&list->all, compare_drops);
    return finder.failed ? dps_no_memory(err) : 0;
}

void dps_drop_list_free(struct dps_drop_list *list)
{
    dps_array_free(&list->all);
    dps_map_free(&list->violations);
}
