/* Counts the packets that enter a datapath, from the counters of its ports.  A plain sum of those
 * would fall when a port goes, and leap when one comes that has counted before. */
#pragma once

#include "base/map.h"

/* All zeros is ready for the first reading. */
struct dps_ingress {
    uint64_t packets; /* Since the first complete reading. */

    DPS_MAP(uint64_t) last, current; /* What each port had received in a reading, by name. */
    bool is_incomplete; /* Set it if a port of the current reading could not be read. */
};

/* Adds a port to the current reading.  A new one counts from there on. */
void dps_ingress_add(struct dps_ingress *ingress, const char *port, uint64_t rx_packets);

/* Ends the current reading, and returns whether 'packets' is up to date.  An incomplete reading is
 * discarded, and the next complete one makes up for it. */
bool dps_ingress_finish(struct dps_ingress *ingress);

void dps_ingress_free(struct dps_ingress *ingress);
