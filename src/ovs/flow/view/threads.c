#include "ovs/flow/view/threads.h"

int dps_threads_add(dps_threads *threads, const struct dps_dump *dump, const dps_flow_list *flows,
                    struct dps_error *err)
{
    if (!dump->threads.keys.n || (dump->flows.n && dump->flows.at->kind == DPS_OPENFLOW)) {
        struct dps_thread_flows all = { DPS_SLICE(""), dump, { flows->at, flows->n } };
        return dps_array_push(threads, all) ? 0 : dps_no_memory(err);
    }
    size_t first = threads->n;
    bool ok = true;
    for (uint32_t i = 0; ok && i <= dump->threads.keys.n; i++)
        ok = dps_array_push(threads,
                            (struct dps_thread_flows){ dps_dump_thread_name(dump, i), dump });
    DPS_EACH (flow, flows)
        ok = ok && dps_array_push(&threads->at[first + (*flow)->thread].flows, *flow);
    if (ok && !threads->at[first].flows.n)
        memmove(&threads->at[first], &threads->at[first + 1],
                (--threads->n - first) * sizeof *threads->at);
    return ok ? 0 : dps_no_memory(err);
}

void dps_threads_free(dps_threads *threads)
{
    DPS_EACH (thread, threads) {
        if (thread->flows.cap)
            dps_array_free(&thread->flows);
    }
    dps_array_free(threads);
}
