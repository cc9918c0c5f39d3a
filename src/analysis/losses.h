/* Dropped packets, by cause.  One packet may show under the kernel's reason, in a protocol's
 * counter and in a driver's: each of those is a witness, and a cause has lost what the best of them
 * saw. */
#pragma once

#include "analysis/loss_counters.h"
#include "analysis/qdiscs.h"

struct dps_loss;
struct dps_evidence;

/* One for each of dps_loss_counters. */
struct dps_loss_watch {
    struct dps_watch watch;
    const struct dps_loss_counter *counter;
};

struct dps_losses {
    struct dps_analysis_context *scene;
    struct dps_link_catalog *links;
    bool has_protocols; /* The stream has the counters of the drop source. */
    bool has_offload;   /* Open vSwitch has had flows in tc or in a NIC. */

    /* Which network namespaces have rows: the recorder's own, and those that --netns named. */
    bool has_own_netns, has_other_netns;

    /* After the judging: the whole host has lost packets that count for none of those. */
    bool has_drops_aside;

    struct dps_loss_watch watches[DPS_N_LOSS_COUNTERS];
    struct dps_line *overlaps[DPS_N_OVERLAPS];
    dps_qdiscs qdiscs;
    struct {
        double entries, limit;
    } conntrack; /* The table at its fullest, of the times when it dropped packets. */

    struct dps_intern subjects, kinds;
    DPS_ARRAY(struct dps_loss) causes;       /* By the first. */
    DPS_ARRAY(struct dps_evidence) evidence; /* By the second. */
    struct dps_buf text;
};

void dps_losses_start(struct dps_losses *losses, struct dps_analysis_context *scene,
                      struct dps_link_catalog *links);
void dps_losses_judge(struct dps_losses *losses);
void dps_losses_free(struct dps_losses *losses);

/* After the judging: the drops of all causes between two times.  Without the drop source, that the
 * links counted none says too little, and gives NaN. */
double dps_losses_between(const struct dps_losses *losses, dps_line_measure *measure,
                          int64_t from_ns, int64_t to_ns);

/* Whether some of those may come from a count of all network namespaces together. */
bool dps_losses_are_host_wide(const struct dps_losses *losses, int64_t from_ns, int64_t to_ns);

bool dps_losses_have(const struct dps_losses *losses, const char *cause);
