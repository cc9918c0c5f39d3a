/* Puts the expressions of an nftables rule back into nft's words. */
#pragma once

#include "source/firewall/listing.h"
#include "source/firewall/sets.h"

/* Takes the attributes NFTA_RULE_* into 'rule', which has been begun, and lists it.  A rule with a
 * verdict map is listed once for each element. */
void dps_nft_list_rule(struct dps_firewall_listing *listing, struct dps_nft_objects *objects,
                       struct dps_firewall_rule *rule, struct dps_slice attrs);
