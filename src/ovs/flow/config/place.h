/* Finds the bridge of each listing, among the dumps of all inputs. */
#pragma once

#include "ovs/flow/bridge/bridges.h"

/* Fills the 'listings' of each bridge, and names the bridges whose dumps have no name but can be
 * told by the listings.  The listings of an input without dumps may go to any other input.  False
 * if memory ran out. */
bool dps_place_listings(struct dps_bridges *inputs, size_t n_inputs, enum dps_flow_kind kind,
                        dps_warn_fn *warn);
