/* A partial sort: finds a few places of a ranking without sorting all of it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The greater 'key' comes first, then the greater 'tie', then the smaller 'index'. */
struct dps_contender {
    uint64_t key, tie;
    uint32_t index;
    uint32_t league; /* Counts before all else: the smaller first. */
};

/* Puts the right contenders in the places from 'first' to before 'end', in order.  Those before
 * and after them are on the right side, in any order. */
void dps_rank_places(struct dps_contender *all, size_t n_all, size_t first, size_t end);
