/* How the rows of the qdisc source hang together.  A qdisc's counters include those of the qdiscs
 * below it. */
#pragma once

#include "analysis/analysis.h"

/* Whether the qdisc is like mq, which has no queue and shows the sums of its present children. */
bool dps_qdisc_only_sums(const struct dps_watched *row);

/* The same for a label "kind". */
bool dps_qdisc_kind_only_sums(const char *kind);

/* Whether the label 'parent' names a class of the qdisc with that handle. */
bool dps_qdisc_is_class_of(const char *parent, const char *handle, bool is_root);
