/* The causes of drops, and the counters that witness each.  losses.c gathers them from the frames,
 * loss_evidence.c decides which witness speaks for a cause, and loss_findings.c words the result.
 */
#pragma once

#include "analysis/losses.h"

#define DPS_MIN_DROPS 10

/* The seconds in which a witness counted at least that many. */
extern const struct dps_burst_rule dps_drop_burst;

/* One series that a finding names as evidence. */
struct dps_loss_series {
    double total;
    const char *metric;
    char name[DPS_NAME_BYTES];
};

struct dps_loss {
    const struct dps_cause *cause;
    DPS_BEST(struct dps_loss_series, 3) series;

    /* After dps_losses_reconcile(). */
    const struct dps_evidence *best;
    double n_host_wide; /* The most that a witness of the whole host saw, if that is set aside. */
    bool is_echo;       /* Its packets are those of another cause. */
};

struct dps_evidence {
    uint32_t loss;
    struct dps_burst burst;
    struct dps_line *line;
    uint64_t includes;
    double n_explained; /* Taken out of 'line', since another cause has them. */
    bool is_unsure;     /* Its packets need not be lost. */
    const char *doubt;  /* As in its role. */
    bool is_host_wide;
};

/* Chooses each cause's best witness, and sees to it that no packet counts for two causes. */
void dps_losses_reconcile(struct dps_losses *losses);

/* With --netns the recording is about those namespaces, and a count of the whole host says nothing
 * of them. */
static inline bool dps_losses_set_host_aside(const struct dps_losses *losses)
{
    return losses->has_other_netns && !losses->has_own_netns;
}

/* NULL if nothing was dropped for that cause. */
static inline struct dps_loss *dps_loss_by_key(const struct dps_losses *losses, const char *key)
{
    uint32_t id = dps_intern_find(&losses->subjects, dps_slice_of(key));
    return id == DPS_NO_ID ? NULL : &losses->causes.at[id];
}

static inline double dps_loss_total(const struct dps_loss *loss)
{
    return loss->best ? dps_line_total(loss->best->line) : 0;
}

static inline bool dps_is_ovs_cause(const char *metric)
{
    return !strcmp(metric, DPS_OVS_DROPS) || !strcmp(metric, DPS_OVS_REJECTS);
}
