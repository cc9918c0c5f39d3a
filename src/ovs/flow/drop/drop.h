/* The one definition of a drop: which flows end their packets, whether that loses them, and why.
 * Every view of a dump, the filter "drop" and the live source go by it. */
#pragma once

#include "ovs/db/ovn.h"
#include "ovs/flow/drop/drop_list.h"
#include "ovs/flow/dump.h"

struct dps_drop_opts {
    const struct dps_ovn *ovn; /* May be NULL.  It tells more kinds apart. */

    /* The caller follows each counter from reading to reading, so counters of different ages need
     * not be reconciled: ACLs count by their own flows alone. */
    bool is_live;
};

/* Judges all flows of 'dump', selected or not, and sets 'drops' in those that lose packets.  Call
 * dps_drop_list_free() even after a failure. */
int dps_find_drops(struct dps_drop_list *list, struct dps_dump *dump,
                   const struct dps_drop_opts *opts, struct dps_error *err);
void dps_drop_list_free(struct dps_drop_list *list);
