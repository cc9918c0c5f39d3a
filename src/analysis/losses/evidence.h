/* Judges the state of losses: chooses the counters that give the total of each cause, so that no
 * packet counts twice, and puts the result into words. */
#pragma once

#include "analysis/losses/state.h"

#define DPS_MIN_DROPS 10

/* A second with that many drops is a burst. */
extern const struct dps_burst_rule dps_drop_burst;

/* Chooses each cause's best evidence anew.  The causes' 'series' must be up to date. */
void dps_losses_reconcile(struct dps_losses *losses);

/* Adds a finding, a hint or a remark for each loss, after dps_losses_reconcile(). */
void dps_losses_add_findings(struct dps_losses *losses);

/* The functions below answer as of the latest judging. */

/* NULL if nothing was dropped for the cause with that key. */
struct dps_loss *dps_losses_find(const struct dps_losses *losses, const char *cause);

/* What the namespaces have lost together, for the 'subject' of one of the losses. */
double dps_losses_in_namespaces(const struct dps_losses *losses, const char *subject);

/* The drops of all causes between two times.  Without the drop source, that the links counted none
 * says too little, and gives NaN. */
double dps_losses_between(const struct dps_losses *losses, dps_line_measure *measure,
                          int64_t from_ns, int64_t to_ns);

/* Whether some of those drops may come from a count of all network namespaces together. */
bool dps_losses_are_host_wide(const struct dps_losses *losses, int64_t from_ns, int64_t to_ns);
