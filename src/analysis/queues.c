/* How evenly a device's receive queues share its packets. */
#include <stdio.h>

#include "analysis/host.h"
#include "analysis/links.h"

/* Below this rate one queue can take all packets, and their spread does not matter. */
static const struct dps_burst_rule fast_enough = { .min_rate = 10000 };

struct queue {
    char name[DPS_NAME_BYTES];
    double packets;
};

struct queue_device {
    const char *metric;
    char name[DPS_NAME_BYTES];
    struct dps_burst burst;
    DPS_ARRAY(struct queue) queues; /* Also those whose rows have left. */
};

struct queues {
    struct dps_analyzer *analyzer;
    DPS_MAP(struct queue_device) devices;
};

struct queue_row {
    struct dps_watched watched;
    size_t device, queue;
};

static bool row_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct queues *queues = context;
    const char *counter = dps_watched_label(state, "counter");
    const struct dps_driver_counter *known =
        *counter ? dps_link_counter_of(dps_links_of(queues->analyzer), state) : NULL;
    if (*counter && !(known && known->flags & DPS_DRIVER_RX_QUEUE))
        return false;
    struct dps_buf *key = &queues->analyzer->key;
    dps_buf_printf(key, "%s/%s/%s/%s/%s/%s", known ? known->name : "",
                   dps_watched_label(state, "netns"), dps_watched_label(state, "ifindex"),
                   dps_watched_label(state, "interface"), dps_watched_label(state, "pid"),
                   dps_watched_label(state, "port"));
    struct queue_device fresh = { .metric = watch->metrics[0] };
    snprintf(fresh.name, sizeof fresh.name, "%s",
             dps_watched_label(state, *counter ? "interface" : "device"));
    struct queue_device *device =
        dps_map_add(&queues->devices, dps_slice_of(dps_scratch_take(key)), fresh);

    const char *number = dps_watched_label(state, "queue");
    struct queue queue = { .packets = 0 };
    snprintf(queue.name, sizeof queue.name, "%s%s%s", *number ? "queue " : "", number, counter);
    if (!device || !dps_array_push(&device->queues, queue)) {
        queues->analyzer->watcher.failed = true;
        return false;
    }
    struct queue_row *row = state;
    row->device = (size_t)(device - queues->devices.at);
    row->queue = device->queues.n - 1;
    return true;
}

static void row_moved(void *context, void *state, const struct dps_move *move)
{
    const struct queue_row *row = state;
    struct queue_device *device = &((struct queues *)context)->devices.at[row->device];
    device->queues.at[row->queue].packets += move->by[0];
    dps_burst_add(&device->burst, &fast_enough, move, move->by[0], 0);
}

static const struct dps_watch watches[] = {
    { { "nic.driver_count" }, sizeof(struct queue_row), row_joined, row_moved, .skips_rest = true },
    { { "dpdk.queue_rx_packets" },
      sizeof(struct queue_row),
      row_joined,
      row_moved,
      .skips_rest = true },
};

static void judge(struct dps_analyzer *analyzer, void *state)
{
    const struct queues *queues = state;
    struct dps_findings *out = analyzer->findings;
    DPS_EACH (device, &queues->devices) {
        struct dps_moments totals = { 0 };
        const char *busiest = "";
        DPS_EACH (queue, &device->queues) {
            busiest = queue->packets > totals.max ? queue->name : busiest;
            dps_moments_add(&totals, queue->packets);
        }
        struct dps_interval_sums fast = dps_burst_closed(device->burst, &fast_enough).bursts;
        double variation = dps_moments_variation(&totals);
        if (!fast.end_ns || !(variation >= DPS_UNEVEN))
            continue;
        double share = totals.max / (totals.mean * totals.n);
        dps_buf_puts(&out->subject, device->name);
        dps_buf_printf(&out->title, "The receive queues of %s were used unevenly", device->name);
        dps_buf_printf(&out->evidence,
                       "Of %s packets in %.0f queues, %s had %s. The coefficient of variation is "
                       "%.2f.",
                       dps_human_total(totals.mean * totals.n).text, totals.n, busiest,
                       dps_human_share(share).text, variation);
        dps_analysis_find(analyzer, fast,
                          (struct dps_finding){
                              "queues_uneven", DPS_HINT, .score = 36 + 10 * share,
                              .advice = "A flow stays in one queue. Send more flows, or check the "
                                        "hash fields and the table of RSS (ethtool -n and -x).",
                              .metrics = { device->metric } });
    }
}

static void free_state(void *state)
{
    struct queues *queues = state;
    DPS_EACH (device, &queues->devices)
        dps_array_free(&device->queues);
    dps_map_free(&queues->devices);
}

const struct dps_analysis_class dps_queues_analysis = {
    .state_size = sizeof(struct queues), DPS_WATCHES(watches), .judge = judge, .free = free_state
};
