/* Reads the table of slots.h into the rows of drop.place_packets and drop.flow_packets, posts the
 * losses on the board of trouble, and frees the slots that others need more. */
#pragma once

#include "source/common/drop_reasons.h"
#include "source/drop/program.h"
#include "source/drop/tally.h"
#include "source/source.h"

/* What rows call a namespace that the packet does not tell. */
#define DPS_NETNS_UNKNOWN "net:[?]"

/* The caller sets the first five members, and zeroes the rest. */
struct dps_drop_places {
    struct dps_drop_program *program;
    struct dps_drop_reasons *reasons;
    struct dps_netns_finder *netns_finder;
    struct dps_block *place_block, *flow_block;

    struct dps_slot_reader *readers; /* One for each slot. */
    struct dps_drop_tallies places, flows;
    int64_t weeded_ns;
    bool has_overflowed;
};

int dps_drop_places_open(struct dps_drop_places *places, struct dps_error *err);
void dps_drop_places_close(struct dps_drop_places *places);

/* Counts drops that the kernel's table had no room for.  False if memory ran out. */
bool dps_drop_places_add_unplaced(struct dps_drop_places *places, struct dps_sample *sample,
                                  const char *reason, uint64_t packets);

/* Also adds what it reads to the 'n_placed' of the reasons. */
int dps_drop_places_read(struct dps_drop_places *places, struct dps_sample *sample,
                         struct dps_error *err);
