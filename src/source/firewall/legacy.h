/* Reads the tables of iptables-legacy and ip6tables-legacy. */
#pragma once

#include "source/firewall/listing.h"

/* Whether the kernel has either now. */
bool dps_legacy_is_loaded(void);

/* Adds the chains and rules of the calling thread's namespace to a listing that has been begun.
 * '*digest' becomes a number that changes when they do, and is 0 if there is no table.  Returns a
 * negative errno; -EINTR says that a table was replaced meanwhile. */
int dps_legacy_list(struct dps_firewall_listing *listing, uint64_t *digest);
