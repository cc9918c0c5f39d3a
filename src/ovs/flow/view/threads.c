#include "ovs/flow/view/threads.h"

int dps_threads_divide(struct dps_threads *threads, const struct dps_dump *dump,
                       const dps_flow_list *flows, struct dps_error *err)
{
    *threads = (struct dps_threads){ 0 };
    size_t n_named =
        dump->flows.n && dump->flows.at->kind == DPS_OPENFLOW ? 0 : dump->threads.keys.n;
    for (uint32_t i = 0; i <= n_named; i++) {
        if (!dps_array_push(&threads->list,
                            (struct dps_thread_flows){ dps_dump_thread_name(dump, i) }))
            return dps_no_memory(err);
    }
    struct dps_thread_flows *list = threads->list.at;
    if (!n_named) {
        list->flows = *flows;
        return 0;
    }

    int rc = dps_groups_make(&threads->groups, flows->at, flows->n, dps_key_table, NULL, err);
    for (size_t i = 0; !rc && i < threads->groups.list.n; i++) {
        const struct dps_group *group = &threads->groups.list.at[i];
        list[group->flows[0]->thread].flows = (dps_flow_list){ group->flows, group->n_flows };
    }
    if (!list->flows.n)
        memmove(list, list + 1, --threads->list.n * sizeof *list);
    return rc;
}

void dps_threads_free(struct dps_threads *threads)
{
    dps_array_free(&threads->list);
    dps_groups_free(&threads->groups);
}
