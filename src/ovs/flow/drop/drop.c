#include "ovs/flow/drop/survey.h"

static int compare_drops(const void *left, const void *right)
{
    const struct dps_drop *a = left, *b = right;
    return DPS_COMPARE((uintptr_t)a->flow, (uintptr_t)b->flow)
               ?: DPS_COMPARE(a->fate, b->fate)
                      ?: DPS_COMPARE(a->kind, b->kind) ?: DPS_COMPARE(a->id, b->id) ?: DPS_COMPARE(a->table, b->table);
}

int dps_find_drops(struct dps_drop_list *list, struct dps_dump *dump,
                   const struct dps_drop_opts *opts, struct dps_error *err)
{
    *list = (struct dps_drop_list){ 0 };
    struct dps_drop_survey survey = { list, dump, opts };
    if (dump->flows.n && dump->flows.at->kind == DPS_DATAPATH)
        dps_survey_datapath(&survey);
    else
        dps_survey_openflow(&survey);

    size_t n_kept = 0;
    DPS_EACH (drop, &list->all) {
        /* Every packet misses in some subroutine, which is not worth listing. */
        if (!drop->flow && drop->fate == DPS_NOT_LOST && drop->kind == DPS_BY_TABLE_MISS)
            continue;
        if (opts->ovn)
            dps_ovn_refine_drop(opts->ovn, drop);
        if (drop->flow && drop->fate == DPS_LOST)
            dump->flows.at[drop->flow - dump->flows.at].drops = true;
        list->all.at[n_kept++] = *drop;
    }
    list->all.n = n_kept;
    dps_array_sort(&list->all, compare_drops);
    return survey.failed ? dps_no_memory(err) : 0;
}

void dps_drop_list_free(struct dps_drop_list *list)
{
    dps_array_free(&list->all);
    dps_array_free(&list->violations);
}

static int compare_addresses(const void *a, const void *b)
{
    return DPS_COMPARE(*(const struct dps_flow *const *)a, *(const struct dps_flow *const *)b);
}

bool dps_drop_is_selected(const struct dps_drop *drop, const struct dps_dump *dump)
{
    const dps_flow_list *selected = &dump->selected;
    return selected->n == dump->flows.n ||
           (drop->flow && selected->n &&
            bsearch(&drop->flow, selected->at, selected->n, sizeof(void *), compare_addresses));
}
