/* Makes the packet that one endpoint would send to another, for trace --from and --to.  An endpoint
 * is a logical port, an interface, a pod or an address. */
#pragma once

#include "base/names.h"
#include "ovs/db/ovn.h"
#include "ovs/flow/model/switch.h"

struct dps_endpoint_query {
    const char *from, *to;
    struct dps_slice words; /* Such as "tcp:22 nw_ttl=1", with blanks or commas.  May be empty. */
    const struct dps_ovn *ovn; /* May be NULL. */

    /* The bridge that the user has chosen, or NULL.  On success it is the one that the packet
     * enters, unless the words have an in_port. */
    struct dps_bridge *bridge;
};

/* Appends the packet to 'packet', as dps_read_packet() takes it, and adds a sentence to 'notes' for
 * each thing that was assumed.  Returns -EINVAL for words that are at fault, and -ENOENT if the
 * input does not lead to exactly one packet.  Notes and errors quote the input as it is. */
int dps_make_endpoint_packet(struct dps_endpoint_query *query, struct dps_switch *model,
                             struct dps_buf *packet, dps_names *notes, struct dps_error *err);
