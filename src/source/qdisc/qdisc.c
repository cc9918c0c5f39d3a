/* The qdisc source: what `tc -s qdisc` shows.  A qdisc's drops are in no counter of its link. */
#include "source/qdisc/tracker.h"

static const struct dps_metric metrics[] = {
    [DPS_QDISC_DROPS] = { "qdisc.drops", DPS_COUNTER, "packets",
                          "Packets that it or a qdisc below it has dropped", DPS_LOSS("qdisc") },
    [DPS_QDISC_OVERLIMITS] = { "qdisc.overlimits", DPS_COUNTER, "events",
                               "Times that it was over its rate or threshold, which is no loss" },
    [DPS_QDISC_REQUEUES] = { "qdisc.requeues", DPS_COUNTER, "packets",
                             "Packets that the driver had no room for yet, and gave back" },
    [DPS_QDISC_MARKS] = { "qdisc.marks", DPS_COUNTER, "packets",
                          "Packets marked with ECN instead of dropped, if its kind counts them" },
    [DPS_QDISC_THRESHOLD_MARKS] = { "qdisc.threshold_marks", DPS_COUNTER, "packets",
                                    "Packets marked for waiting beyond ce_threshold; some may be "
                                    "in qdisc.marks too" },
    [DPS_QDISC_PACKETS] = { "qdisc.sent_packets", DPS_COUNTER, "packets", "Packets passed on" },
    [DPS_QDISC_BYTES] = { "qdisc.sent_bytes", DPS_COUNTER, "bytes", "Bytes passed on" },
    [DPS_QDISC_BACKLOG_PACKETS] = { "qdisc.backlog_packets", DPS_GAUGE, "packets",
                                    "Packets that wait in it" },
    [DPS_QDISC_BACKLOG_BYTES] = { "qdisc.backlog_bytes", DPS_GAUGE, "bytes",
                                  "Bytes that wait in it" },
};

static const struct dps_column columns[] = {
    { "SENT", DPS_BIT(DPS_QDISC_PACKETS) },
    { "DROPS", DPS_BIT(DPS_QDISC_DROPS), .flags = DPS_COLUMN_ALERT },
    { "BACKLOG", DPS_BIT(DPS_QDISC_BACKLOG_PACKETS) },
    { "OVERLIMITS", DPS_BIT(DPS_QDISC_OVERLIMITS) },
    { "MARKS", DPS_BIT(DPS_QDISC_MARKS) },
};

static const char *const labels[] = { "interface", "ifindex", "netns", "kind", "handle", "parent" };

/* This is not a main table, so an overview shows a qdisc only when that drops. */
static const struct dps_table tables[] = {
    { "qdisc", "qdisc.queues", DPS_LABELS(labels), .minor_labels = DPS_BIT(1), DPS_METRICS(metrics),
      DPS_COLUMNS(columns) },
};

/* A namespace that has been deleted is read one last time, and then let go. */
static int read_namespace(struct dps_qdisc_tracker *tracker, struct dps_error *err)
{
    if (tracker->requests.socket) {
        int rc = dps_qdisc_tracker_read(tracker, err);
        if (!tracker->netns->has_changed)
            return rc;
        dps_qdisc_tracker_close(tracker);
    }
    if (dps_netns_is_gone(tracker->netns))
        return 0;
    return dps_qdisc_tracker_open(tracker, err) ?: dps_qdisc_tracker_read(tracker, err);
}

static int qdisc_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces)
        rc = read_namespace(netns->state, err) ?: rc;

    /* To wait for the kernel's lock on the network's configuration costs nothing. */
    sample->cost_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    return rc;
}

static int qdisc_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                      struct dps_error *err)
{
    int rc = 0;
    DPS_EACH (netns, &sample->namespaces) {
        struct dps_qdisc_tracker *tracker = netns->state;
        *tracker = (struct dps_qdisc_tracker){ netns, &opts->interfaces, sample };
        rc = rc ?: dps_qdisc_tracker_open(tracker, err);
    }
    return rc;
}

const struct dps_source_class dps_qdisc_source = {
    .name = "qdisc",
    .help = "drops, backlog and ECN marks of each queueing discipline",
    .by_default = true,
    DPS_TABLES(tables),

    /* A dump holds the kernel's RTNL lock, and waits for it while links are set up.  So it has a
     * thread of its own, and takes at most 0.2% of the time. */
    .slow_period_ns = 500 * DPS_MS,
    .rest_factor = 499,

    .open = qdisc_open,
    .read = qdisc_read,
    .netns_state_size = sizeof(struct dps_qdisc_tracker),
    .close_netns = dps_qdisc_tracker_close,
};
