#include "analysis/queues.h"

#include <stdio.h>

#include "analysis/host.h"
#include "base/slice.h"
#include "metric/format.h"

/* Slower than this, one queue can do it all. */
static const struct dps_burst_rule brisk = { 10000 };

struct dps_queue_set {
    const char *metric;
    char device[DPS_NAME_BYTES], busiest[DPS_NAME_BYTES];
    struct dps_burst burst;
    struct dps_moments totals;
};

struct queue_row {
    struct dps_watched watched;
    uint32_t set;
    double total;
};

static bool row_joined(void *context, const struct dps_watch *watch, void *state)
{
    static const char *const labels[] = { "netns", "ifindex", "interface", "pid", "port" };
    struct dps_queues *queues = context;
    const char *counter = dps_watched_label(state, "counter");
    const struct dps_driver_counter *known =
        *counter ? dps_link_counter_of(queues->links, state) : NULL;
    if (*counter && !(known && known->flags & DPS_DRIVER_RX_QUEUE))
        return false;
    dps_buf_clear(&queues->text);
    dps_buf_puts(&queues->text, known ? known->name : "");
    for (size_t i = 0; i < DPS_COUNT(labels); i++)
        dps_buf_printf(&queues->text, "/%s", dps_watched_label(state, labels[i]));
    uint32_t id = !queues->text.failed && dps_array_reserve(&queues->sets, queues->sets.n + 1)
                      ? dps_intern(&queues->keys, dps_slice_of(dps_buf_str(&queues->text)))
                      : DPS_NO_ID;
    if (id == queues->sets.n) {
        struct dps_queue_set *set = &queues->sets.at[queues->sets.n++];
        *set = (struct dps_queue_set){ watch->metrics[0] };
        snprintf(set->device, sizeof set->device, "%s",
                 dps_watched_label(state, *counter ? "interface" : "device"));
    }
    queues->scene->watcher.failed |= id == DPS_NO_ID;
    ((struct queue_row *)state)->set = id;
    return id != DPS_NO_ID;
}

static void row_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_queues *queues = context;
    struct queue_row *live = state;
    live->total += move->by[0];
    dps_burst_add(&queues->sets.at[live->set].burst, &brisk, move, move->by[0], 0);
}

static void row_left(void *context, void *state)
{
    const struct queue_row *live = state;
    struct dps_queue_set *set = &((struct dps_queues *)context)->sets.at[live->set];
    const char *queue = dps_watched_label(state, "queue");
    if (live->total > set->totals.max)
        snprintf(set->busiest, sizeof set->busiest, "%s%s%s", *queue ? "queue " : "", queue,
                 dps_watched_label(state, "counter"));
    dps_moments_add(&set->totals, live->total);
}

static const struct dps_watch watches[] = {
    { { "nic.driver_count" }, sizeof(struct queue_row), row_joined, row_moved, row_left, true },
    { { "dpdk.queue_rx_packets" },
      sizeof(struct queue_row),
      row_joined,
      row_moved,
      row_left,
      true },
};

void dps_queues_start(struct dps_queues *queues, struct dps_analysis_context *scene,
                      struct dps_link_catalog *links)
{
    queues->scene = scene;
    queues->links = links;
    for (size_t i = 0; i < DPS_COUNT(watches); i++)
        dps_watcher_order(&scene->watcher, &watches[i], queues);
}

void dps_queues_judge(struct dps_queues *queues)
{
    struct dps_findings *out = queues->scene->findings;
    DPS_EACH (set, &queues->sets) {
        dps_burst_finish(&set->burst, &brisk);
        const struct dps_moments *totals = &set->totals;
        double variation = dps_ratio(dps_moments_deviation(totals, 0), totals->mean);
        if (!set->burst.held.end_ns || !(variation >= DPS_UNEVEN))
            continue;
        double share = totals->max / (totals->mean * totals->n);
        dps_buf_puts(&out->subject, set->device);
        dps_buf_printf(&out->title, "The receive queues of %s were used unevenly", set->device);
        dps_buf_printf(&out->evidence,
                       "Of %s packets in %.0f queues, %s had %s. The coefficient of variation is "
                       "%.2f.",
                       dps_human_total(totals->mean * totals->n).text, totals->n, set->busiest,
                       dps_human_share(share).text, variation);
        dps_analysis_context_find(
            queues->scene, &set->burst.held,
            (struct dps_finding){ "queues_uneven", DPS_HINT, .score = 36 + 10 * share,
                                  .advice =
                                      "A flow stays in one queue. Send more flows, or check the "
                                      "hash fields and the table of RSS (ethtool -n and -x).",
                                  .metrics = { set->metric } });
    }
}

void dps_queues_free(struct dps_queues *queues)
{
    dps_intern_free(&queues->keys);
    dps_array_free(&queues->sets);
    dps_buf_free(&queues->text);
}
