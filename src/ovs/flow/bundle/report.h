/* Says what a bundle has, and what it lacks for an answer. */
#pragma once

#include "base/names.h"
#include "ovs/flow/bundle/bundle.h"

/* Returns -EBADMSG, and says that the bundle has no flows of 'kind', and what it has instead. */
int dps_bundle_refuse(const struct dps_bundle *bundle, enum dps_flow_kind kind,
                      struct dps_error *err);

/* Adds a sentence on what was found, and one on each flaw of the files that are used. */
void dps_bundle_describe(const struct dps_bundle *bundle, dps_names *notices);

/* Adds a sentence on each thing that the bridges of 'session' lack.  'follows_packets' if the view
 * needs their ports and groups, and 'lacks_ovn' if it would have shown OVN's names. */
void dps_bundle_describe_gaps(const struct dps_bundle *bundle,
                              const struct dps_flow_session *session, bool follows_packets,
                              bool lacks_ovn, dps_names *notices);
