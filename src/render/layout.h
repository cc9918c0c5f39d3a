/* Fits the report's text into the width of a terminal or a ticket. */
#pragma once

#include "render/result_table.h"
#include "render/wrap.h"

/* Unless 'all' is set, only the first rows. */
void dps_layout_table(struct dps_buf *out, const struct dps_result_table *result, bool all);
