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

static const char *const settings_labels[] = { "interface", "ifindex", "netns",   "kind",
                                               "handle",    "parent",  "settings" };

static const struct dps_metric settings_metrics[] = {
    { "qdisc.info", DPS_GAUGE, "info",
      "Always 1; the label has its rate, limit or loss, as tc words them" },
};

static const char *const class_labels[] = { "interface", "ifindex", "netns", "kind",
                                            "handle",    "parent",  "class", "settings" };

static const struct dps_metric class_metrics[] = {
    { "qdisc.class_drops", DPS_COUNTER, "packets",
      "Packets that the queue of an htb class had no room for; they are in qdisc.drops too" },
};

static const struct dps_column class_columns[] = {
    { "DROPS", DPS_BIT(0), .flags = DPS_COLUMN_ALERT },
};

static const struct dps_metric class_settings_metrics[] = {
    { "qdisc.class_info", DPS_GAUGE, "info", "Always 1; the label has the class's rate and ceil" },
};

/* This is not a main table, so an overview shows a qdisc only when that drops. */
static const struct dps_table tables[] = {
    { "qdisc", "qdisc.queues", DPS_LABELS(labels), .minor_labels = DPS_BIT(1), DPS_METRICS(metrics),
      DPS_COLUMNS(columns), .title = "Qdiscs" },
    { "qdisc", "qdisc.settings", DPS_LABELS(settings_labels), DPS_METRICS(settings_metrics),
      .annotates = "qdisc.queues" },
    { "qdisc", "qdisc.classes", DPS_TABLE_IMPLICIT, class_labels, DPS_COUNT(class_labels) - 1,
      DPS_BIT(1) | DPS_BIT(4) | DPS_BIT(5), DPS_METRICS(class_metrics), DPS_COLUMNS(class_columns),
      .title = "Classes of qdiscs" },
    { "qdisc", "qdisc.class_settings", DPS_LABELS(class_labels),
      DPS_METRICS(class_settings_metrics), .annotates = "qdisc.classes" },
};

static int read_namespace(void *state, void *patterns, struct dps_error *err)
{
    struct dps_qdisc_tracker *tracker = state;
    tracker->patterns = *(const dps_names **)patterns;
    return dps_qdisc_tracker_read(tracker, err);
}

static int qdisc_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    return dps_tc_channels_read(sample, read_namespace, dps_qdisc_tracker_close, state, err);
}

static int qdisc_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                      struct dps_error *err)
{
    *(const dps_names **)state = &opts->interfaces;
    return dps_tc_channels_check(sample, err);
}

const struct dps_source_class dps_qdisc_source = {
    .name = "qdisc",
    .help = "drops, backlog and ECN marks of each queueing discipline",
    .by_default = true,
    .follows_trouble = true,
    DPS_TABLES(tables),

    /* A dump holds the kernel's RTNL lock, and waits for it while links are set up.  So it has a
     * thread of its own, and takes at most 0.2% of the time, unless a loss under diagnose ends its
     * rest. */
    .slow_period_ns = 500 * DPS_MS,
    .rest_factor = 499,

    .state_size = sizeof(const dps_names *),
    .open = qdisc_open,
    .read = qdisc_read,
    .netns_state_size = sizeof(struct dps_qdisc_tracker),
    .close_netns = dps_qdisc_tracker_close,
};
