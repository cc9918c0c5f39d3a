/* The warnings about what is wrong in an input, though the rest of it can be used. */
#pragma once

#include "ovs/flow/dump.h"

/* Warns of damaged flows, of flows outside the dump, and once of each unknown or misplaced key.
 * False if memory ran out. */
bool dps_warn_of_flaws(const struct dps_dump *input, dps_warn_fn *warn);

/* Warns of the cookies of 'place' that OVN's Southbound database lacks, if there are any. */
void dps_warn_of_unknown_cookies(const char *place, size_t n_unknown, size_t n_cookies,
                                 dps_warn_fn *warn);
