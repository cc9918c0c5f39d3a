/* Finds the ACL behind a logical flow.  ovn-northd merges the equal logical flows of several
 * switches into one row, whose hint then names the ACL of only one of them. */
#pragma once

#include "ovs/db/ovn.h"

/* Indexes the ACLs that give the same logical flows as another.  Call dps_ovn_index_all() first. */
int dps_ovn_index_twin_acls(struct dps_ovn *ovn, struct dps_error *err);

/* The ACL that the flows of 'cookie' stand for in the switch with the tunnel key 'datapath', which
 * may be 0 for an unknown one.  NULL if they stand for none, or if it is not known which. */
const struct dps_ovn_record *dps_ovn_acl(const struct dps_ovn *ovn, uint64_t cookie,
                                         uint64_t datapath);
