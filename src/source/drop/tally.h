/* The rows of a table of drops, with their running totals.  Slots of the kernel's table come and
 * go, and several may have the same labels; they all add to one row. */
#pragma once

#include "metric/block.h"

struct dps_drop_tally {
    struct dps_row *row;
    uint64_t packets;
    uint32_t largest_bytes, mtu_bytes; /* 0 if unknown. */
    uint32_t n_users;                  /* It stays while this is not 0. */
    int64_t risen_ns;
};

/* All zeros is an empty one. */
struct dps_drop_tallies {
    DPS_ARRAY(struct dps_drop_tally *) all;
    void *tree; /* The same by their labels, for tsearch(). */
};

/* The tally with these labels, with one more user.  A new one has a row in 'block' that is born at
 * 'born_ns'.  NULL if memory ran out. */
struct dps_drop_tally *dps_drop_tally_use(struct dps_drop_tallies *tallies, struct dps_block *block,
                                          const char *const *labels, int64_t born_ns);

/* Gives each row its values, and ends those without a user that have not risen since 'idle_ns'. */
void dps_drop_tallies_set_rows(struct dps_drop_tallies *tallies, struct dps_block *block,
                               int64_t idle_ns);

void dps_drop_tallies_free(struct dps_drop_tallies *tallies);
