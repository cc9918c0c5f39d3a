/* Has Graphviz lay a graph out. */
#pragma once

#include "base/slice.h"

/* Appends text escaped for DOT, in an HTML label or between double quotes. */
void dps_dot_put(struct dps_buf *buf, struct dps_slice text);

/* Runs dot, and appends the <svg> element that it draws. */
int dps_dot_draw(struct dps_slice graph, struct dps_buf *out, struct dps_error *err);
