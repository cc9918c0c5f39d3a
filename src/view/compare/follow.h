/* What leads the comparison of two runs that followed packets: see dps_comparison_has_paths(). */
#pragma once

#include "analysis/compare/comparison.h"

/* Appends the hops that got slower, the paths that appeared and went, a table of the hops, and a
 * blank line.  'max_rows' limits each list; 0 is no limit. */
void dps_compare_put_follow_text(struct dps_buf *out, const struct dps_comparison *comparison,
                                 size_t max_rows);

/* Appends the members "only_before" and "only_after", each with its "paths". */
void dps_compare_put_follow_json(struct dps_buf *out, const struct dps_comparison *comparison);
