/* Counters that include each other's packets, as NETFILTER_DROP includes those that conntrack
 * drops.
 */
#pragma once

#include "series/timeline.h"

/* Takes up to 'most' packets of 'part' out of 'whole', wherever both rose at about the same time,
 * and returns how many those were.  'whole' never falls.  Either may be NULL. */
double dps_line_subtract(struct dps_line *whole, const struct dps_line *part, double most);
