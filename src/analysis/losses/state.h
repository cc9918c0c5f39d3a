/* Dropped packets, by cause.  One packet may show under the kernel's reason, in a protocol's
 * counter and in a driver's.  Each of those is evidence of the cause, and the cause has lost what
 * its best evidence counted.
 *
 * losses.c gathers this state from every metric with the role DPS_METRIC_LOSS, evidence.c chooses
 * each cause's best evidence, and findings.c puts the result into words. */
#pragma once

#include "analysis/losses/counters.h"
#include "analysis/qdiscs.h"

/* One series that a finding names. */
struct dps_loss_series {
    double total;
    const char *metric;
    char name[DPS_NAME_BYTES];
};

typedef DPS_BEST(struct dps_loss_series, 3) dps_top_loss_series;

/* The counters of one cause that count different packets, added up. */
struct dps_evidence {
    size_t loss;               /* The index of the cause. */
    struct dps_loss_role role; /* Of the first row that moved. */
    struct dps_line *raw_line;
    struct dps_burst raw_burst;

    /* As of the latest judging, without the packets that another cause accounts for. */
    const struct dps_line *line; /* 'raw_line' or 'rest'. */
    struct dps_line rest;
    struct dps_burst burst;
    double n_explained; /* The packets that were taken out. */
    bool is_unsure;     /* Its packets need not be lost. */
    const char *doubt;  /* As in its role, unless other evidence has confirmed the loss. */
};

/* The packets that were lost for one cause. */
struct dps_loss {
    const char *subject; /* Of its finding, and its key in the map. */
    const struct dps_cause *cause;
    const char *source;               /* That counted the first of them. */
    dps_top_loss_series ended_series; /* Those whose rows have left. */

    /* As of the latest judging. */
    dps_top_loss_series series;
    const struct dps_evidence *best;
    double n_host_wide; /* The most that evidence of the whole host counted, if set aside. */
    bool is_duplicate;  /* Its packets are those of another cause. */
};

struct dps_losses {
    struct dps_analyzer *analyzer;
    bool has_drop_source;
    bool has_offload; /* Open vSwitch has had flows in tc or in a NIC. */

    /* Which network namespaces have rows: the recorder's own, and those that --netns named. */
    bool has_own_netns, has_other_netns;

    DPS_MAP(struct dps_loss) causes;
    DPS_MAP(struct dps_evidence) evidence;
    struct dps_line *overlaps[DPS_N_OVERLAPS];
    dps_qdiscs ended_qdiscs;
    struct {
        double entries, limit;
    } conntrack; /* The table at its fullest, of the times when it dropped packets. */
    struct dps_buf text;

    /* As of the latest judging. */
    dps_qdiscs qdiscs;
    bool has_drops_aside; /* The whole host has lost packets that no chosen namespace counted. */
};

/* With --netns the recording is about those namespaces, and a count of the whole host says nothing
 * of them. */
static inline bool dps_losses_set_host_aside(const struct dps_losses *losses)
{
    return losses->has_other_netns && !losses->has_own_netns;
}

static inline bool dps_loss_is(const struct dps_loss *loss, const char *cause)
{
    return loss->cause == dps_cause_by_key(cause);
}

static inline double dps_loss_total(const struct dps_loss *loss)
{
    return loss->best ? dps_line_total(loss->best->line) : 0;
}
