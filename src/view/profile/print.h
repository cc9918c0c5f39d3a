/* Prints the finished summary of a profile. */
#pragma once

#include "analysis/profile/summary.h"

/* Appends text with style marks: all of it, or a head that leads with the findings and fits a
 * terminal of 'width' columns. */
void dps_profile_put_text(struct dps_buf *out, const struct dps_profile *profile);
void dps_profile_put_head(struct dps_buf *out, const struct dps_profile *profile, int width);

void dps_profile_put_json(struct dps_buf *out, const struct dps_profile *profile);
