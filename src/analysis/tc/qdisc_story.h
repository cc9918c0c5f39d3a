/* Puts the drops of one qdisc, or of one class of an htb, into words. */
#pragma once

#include "analysis/ledger.h"
#include "analysis/tc/culprits.h"

#define DPS_QDISC_METRICS                                                                \
    "qdisc.drops", "qdisc.sent_packets", "qdisc.backlog_packets", "qdisc.backlog_bytes", \
        "qdisc.marks"

enum {
    DPS_QUEUE_DROPS,
    DPS_QUEUE_SENT,
    DPS_QUEUE_BACKLOG_PACKETS,
    DPS_QUEUE_BACKLOG_BYTES,
    DPS_QUEUE_MARKS
};

struct dps_qdisc_story {
    const struct dps_ledger_entry *qdisc;
    const char *interface, *kind, *handle, *parent, *settings;
    const char *class;   /* The class that dropped, whose settings 'settings' then are; or "". */
    size_t n_queues;     /* Over 1 if it stands for the default qdiscs of several queues. */
    double n_sent;       /* NaN if unknown. */
    bool has_lost_child; /* A qdisc below it has gone without telling its last counts. */

    /* The nearest qdisc or class above it that has a rate, such as "class 1:10 of htb 1:". */
    char shaper[64];
    const char *shaper_settings;
};

/* The 'report' of a culprit whose 'subject' is such a story. */
void dps_qdisc_report(struct dps_loss_case *loss, const struct dps_tc_culprit *culprit);
