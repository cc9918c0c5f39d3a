/* Finds where the ARP or neighbour discovery for a silent neighbour was dropped. */
#pragma once

#include "analysis/route/addresses.h"
#include "metric/causes.h"

/* The namespace and the link that ask, and the address that they ask for. */
struct dps_solicitation {
    const char *netns, *interface, *address;
};

struct dps_solicitation_drop {
    const struct dps_cause *cause; /* It has a key and words. */
    struct dps_address_home place;
    bool is_answer;
};

/* False if neither the requests nor the answers were seen to be dropped on their way. */
bool dps_solicitation_find_drop(const struct dps_analyzer *analyzer,
                                struct dps_solicitation question,
                                struct dps_solicitation_drop *drop);
