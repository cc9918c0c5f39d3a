/* Keys for the matches of flows, whatever the order and the names of their fields. */
#pragma once

#include "ovs/flow/model/match.h"
#include "ovs/flow/parse/dissect.h"

/* Reads a number, an address or flags in the match of a datapath flow. */
bool dps_read_leaf(const struct dps_value *leaf, struct dps_masked *masked);

/* Appends bytes that are the same for flows, of either kind, that have the same match. */
void dps_put_match_key(struct dps_dissector *dissector, const struct dps_port_reader *ports,
                       struct dps_buf *key);
