/* Which namespace and interface has an address. */
#pragma once

#include "analysis/analysis.h"

struct dps_address_home {
    const char *netns, *interface;
};

/* False if no recorded namespace has the address, or if several do and 'near_netns' is none of
 * them. */
bool dps_address_find(const struct dps_analyzer *analyzer, const char *address,
                      const char *near_netns, struct dps_address_home *home);

/* Appends "eth0 in namespace web". */
void dps_address_put_home(struct dps_buf *out, struct dps_address_home home);
