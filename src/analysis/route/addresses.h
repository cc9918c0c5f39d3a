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

static inline bool dps_address_is_loopback(const char *address)
{
    return dps_slice_starts(dps_slice_of(address), "127.") || !strcmp(address, "::1");
}

/* Whether 'address' is in a prefix such as "10.0.0.0/8", or is the address "fd00::1": 1 or 0.  It
 * is -1 if 'prefix' is neither. */
int dps_address_in_prefix(const char *address, struct dps_slice prefix);
