/* Shares the lost flows of one place out among the qdiscs or filters that dropped there.
 *
 * The kernel tells the interface of a dropped packet, but not its qdisc or filter.  Those count
 * their drops, but not whose they were.  A flow goes to a culprit only if the two sides add up. */
#pragma once

#include "analysis/losses/case.h"

/* Beyond so many at one place, those that dropped the least are left to the general finding. */
#define DPS_TC_MAX_CULPRITS 32
#define DPS_TC_MAX_MATCHES 8

struct dps_tc_site {
    const char *interface;
    const char *direction; /* "ingress", "egress", or "" for both. */
    const char *function;  /* NULL for any. */
};

struct dps_tc_culprit {
    double packets; /* By its own count. */
    struct dps_interval_sums when;
    const char *matches[DPS_TC_MAX_MATCHES]; /* Its packets fit one of these, if there are any. */

    /* Puts it into words, and ends with dps_case_report(). */
    void (*report)(struct dps_loss_case *loss, const struct dps_tc_culprit *culprit);
    const void *subject;

    /* For report(): the place, and the flows that have been claimed for it, added up. */
    const struct dps_tc_site *site;
    struct dps_lost_flow flows;
    bool is_reported;
};

typedef DPS_ARRAY(struct dps_tc_culprit) dps_tc_culprits;

bool dps_tc_is_at(const struct dps_lost_flow *flow, const struct dps_tc_site *site);

/* The packets of the flows at the site that have not been claimed. */
double dps_tc_unclaimed_at(const struct dps_loss_case *loss, const struct dps_tc_site *site);

/* Whether two counts of the same packets agree.  They were not read at the same instants. */
bool dps_tc_counts_agree(double a, double b);

/* Puts those that dropped the most first. */
void dps_tc_rank(dps_tc_culprits *culprits);

/* Claims the packets of each culprit and has it reported.  The list must be ranked, and is emptied.
 */
void dps_tc_blame(struct dps_loss_case *loss, const struct dps_tc_site *site,
                  dps_tc_culprits *culprits);
