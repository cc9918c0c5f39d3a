/* The warnings about keys that no flow can match on, and about counters in a strange place. */
#pragma once

#include "ovs/flow/dump.h"

/* Names each key once, with the first line that has it.  False if memory ran out. */
bool cli_flows_tell_odd_keys(const struct dps_dump *dump);
