/* Which qdiscs dropped the packets.  A qdisc's counter includes the drops of those below it, so the
 * root has the total and says little about the place. */
#pragma once

#include "analysis/analysis.h"

struct dps_qdisc_drops {
    double total;
    char name[DPS_NAME_BYTES]; /* "netem 10: on eth0" */
    char link[DPS_NAME_BYTES];
    char handle[16], parent[16];
};

/* The qdiscs that dropped the most.  All zeros is empty. */
typedef DPS_BEST(struct dps_qdisc_drops, 32) dps_qdiscs;

/* Takes a row of the qdisc source, with its drops in the whole stream. */
void dps_qdiscs_add(dps_qdiscs *qdiscs, const struct dps_watched *row, double total);

/* What 'qdisc' dropped itself, without its children. */
double dps_qdiscs_own_drops(const dps_qdiscs *qdiscs, const struct dps_qdisc_drops *qdisc);

/* Whether the qdisc is like mq, which has no queue and shows the sums of its present children. */
bool dps_qdisc_only_sums(const struct dps_watched *row);

/* Whether the label 'parent' names a class of the qdisc with that handle. */
bool dps_qdisc_is_class_of(const char *parent, const char *handle, bool is_root);

void dps_qdisc_name(const struct dps_watched *row, char name[DPS_NAME_BYTES]);
