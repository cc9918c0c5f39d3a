/* Reads a namespace's nftables ruleset.  No question resets a counter. */
#pragma once

#include "source/firewall/listing.h"
#include "source/firewall/nft_socket.h"

/* That of a namespace whose ruleset has never been changed. */
#define DPS_NFT_FIRST_GENERATION 1

/* The number that each change of the ruleset raises. */
int dps_nftables_generation(struct dps_nft_socket *socket, uint32_t *generation);

/* Adds the base chains and the rules to a listing that has been begun.  Returns a negative errno;
 * -EINTR says that rules may be missing, since the ruleset changed meanwhile or the time ran out.
 */
int dps_nftables_list(struct dps_nft_socket *socket, struct dps_firewall_listing *listing,
                      int64_t deadline_ns);
