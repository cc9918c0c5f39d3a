/* Explains conntrack's drops: a full table, or new connections that clashed with others. */
#pragma once

#include "analysis/analysis.h"

/* Whether the namespace's counters of conntrack were read.  */
bool dps_conntrack_is_known(const struct dps_analyzer *analyzer, const char *netns);
