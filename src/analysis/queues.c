/* How evenly a device's receive queues share its packets. */
#include <stdio.h>

#include "analysis/host.h"
#include "analysis/links.h"

/* Below this rate one queue can take all packets, and their spread does not matter. */
static const struct dps_burst_rule fast_enough = { .min_rate = 10000 };

struct queue_spread {
    struct dps_moments packets; /* Of each queue. */
    char busiest[DPS_NAME_BYTES];
};

struct queue_device {
    const char *metric;
    char name[DPS_NAME_BYTES];
    struct dps_burst burst;
    struct queue_spread ended; /* The queues whose rows have left. */
    struct queue_spread all;   /* Those and the present ones, as of the latest judging. */
};

struct queues {
    struct dps_analysis_context *context;
    DPS_MAP(struct queue_device) devices;
};

struct queue_row {
    struct dps_watched watched;
    size_t device;
    double packets;
};

static bool row_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct queues *queues = context;
    const char *counter = dps_watched_label(state, "counter");
    const struct dps_driver_counter *known =
        *counter ? dps_link_counter_of(dps_links_of(queues->context), state) : NULL;
    if (*counter && !(known && known->flags & DPS_DRIVER_RX_QUEUE))
        return false;
    struct queue_device *device =
        dps_map_add(&queues->devices, &queues->context->watcher.failed, "%s/%s/%s/%s/%s/%s",
                    known ? known->name : "", dps_watched_label(state, "netns"),
                    dps_watched_label(state, "ifindex"), dps_watched_label(state, "interface"),
                    dps_watched_label(state, "pid"), dps_watched_label(state, "port"));
    if (!device)
        return false;
    if (!device->metric)
        snprintf(device->name, sizeof device->name, "%s",
                 dps_watched_label(state, *counter ? "interface" : "device"));
    device->metric = watch->metrics[0];
    ((struct queue_row *)state)->device = (size_t)(device - queues->devices.at);
    return true;
}

static struct queue_device *device_of(const struct queues *queues, const struct queue_row *row)
{
    return &queues->devices.at[row->device];
}

static void row_moved(void *context, void *state, const struct dps_move *move)
{
    ((struct queue_row *)state)->packets += move->by[0];
    dps_burst_add(&device_of(context, state)->burst, &fast_enough, move, move->by[0], 0);
}

static void add_queue(struct queue_spread *spread, const struct queue_row *row)
{
    const char *queue = dps_watched_label(&row->watched, "queue");
    if (row->packets > spread->packets.max)
        snprintf(spread->busiest, sizeof spread->busiest, "%s%s%s", *queue ? "queue " : "", queue,
                 dps_watched_label(&row->watched, "counter"));
    dps_moments_add(&spread->packets, row->packets);
}

static void row_left(void *context, void *state)
{
    add_queue(&device_of(context, state)->ended, state);
}

static void visit_row(void *context, void *state)
{
    add_queue(&device_of(context, state)->all, state);
}

static const struct dps_watch watches[] = {
    { { "nic.driver_count" },
      sizeof(struct queue_row),
      row_joined,
      row_moved,
      row_left,
      .skips_rest = true },
    { { "dpdk.queue_rx_packets" },
      sizeof(struct queue_row),
      row_joined,
      row_moved,
      row_left,
      .skips_rest = true },
};

static void judge(struct dps_analysis_context *context, void *state)
{
    struct queues *queues = state;
    struct dps_findings *out = context->findings;
    DPS_EACH (device, &queues->devices)
        device->all = device->ended;
    dps_analysis_visit(context, &dps_queues_analysis, visit_row);
    DPS_EACH (device, &queues->devices) {
        struct dps_interval_sums fast = dps_burst_closed(device->burst, &fast_enough).bursts;
        const struct dps_moments *totals = &device->all.packets;
        double variation = dps_ratio(dps_moments_deviation(totals, 0), totals->mean);
        if (!fast.end_ns || !(variation >= DPS_UNEVEN))
            continue;
        double share = totals->max / (totals->mean * totals->n);
        dps_buf_puts(&out->subject, device->name);
        dps_buf_printf(&out->title, "The receive queues of %s were used unevenly", device->name);
        dps_buf_printf(&out->evidence,
                       "Of %s packets in %.0f queues, %s had %s. The coefficient of variation is "
                       "%.2f.",
                       dps_human_total(totals->mean * totals->n).text, totals->n,
                       device->all.busiest, dps_human_share(share).text, variation);
        dps_analysis_find(context, fast,
                          (struct dps_finding){
                              "queues_uneven", DPS_HINT, .score = 36 + 10 * share,
                              .advice = "A flow stays in one queue. Send more flows, or check the "
                                        "hash fields and the table of RSS (ethtool -n and -x).",
                              .metrics = { device->metric } });
    }
}

static void free_state(void *state)
{
    dps_map_free(&((struct queues *)state)->devices);
}

const struct dps_analysis_class dps_queues_analysis = { .name = "receive queues",
                                                        .state_size = sizeof(struct queues),
                                                        DPS_WATCHES(watches),
                                                        .judge = judge,
                                                        .free = free_state };
