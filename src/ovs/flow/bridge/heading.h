/* Reads a line that may be a heading, for the bridge or the host that it names. */
#pragma once

#include "ovs/flow/bridge/boundary.h"

/* Sets the type, the name and the host of 'boundary'.  False if 'text' is no heading. */
bool dps_read_heading(struct dps_boundary *boundary, struct dps_slice text);
