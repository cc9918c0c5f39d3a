/* Has Graphviz lay a graph out. */
#pragma once

#include "base/slice.h"
#include "input/load.h"

/* Appends text escaped for DOT, in an HTML label or between double quotes. */
void dps_dot_put(struct dps_buf *buf, struct dps_slice text);

/* Runs dot, and sets '*svg' to the <svg> element within 'output'.  Call dps_loaded_free() even
 * after a failure. */
int dps_dot_draw(struct dps_slice graph, struct dps_loaded *output, struct dps_slice *svg,
                 struct dps_error *err);
