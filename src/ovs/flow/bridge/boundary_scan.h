/* Finds the boundaries in the text between flows.  The reader calls it line by line. */
#pragma once

#include "ovs/flow/bridge/boundary.h"

/* All zeros is a fresh scanner. */
struct dps_boundary_scanner {
    dps_boundaries boundaries;
    bool follows_flow; /* A flow has come since the last boundary. */
};

/* Looks at 'text', which is no flow, and is trimmed.  'precedes_flow' if a flow follows on the same
 * line, which ends at 'line_end'.  False if memory ran out. */
bool dps_boundary_scan(struct dps_boundary_scanner *scanner, struct dps_slice text,
                       const char *line_end, uint32_t line, bool precedes_flow);
