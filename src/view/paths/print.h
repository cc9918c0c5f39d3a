/* What follow prints: the paths, and single packets. */
#pragma once

#include "analysis/follow/paths.h"

/* These append lines with style marks.  'width' is the terminal's, or 0 if there is none. */
void dps_paths_put_text(struct dps_buf *out, const struct dps_paths *paths, int width);
void dps_path_put_brief(struct dps_buf *out, const struct dps_path *path,
                        int width); /* No remarks. */
void dps_followed_packet_put_text(struct dps_buf *out, const struct dps_followed_packet *packet,
                                  int64_t unix_ns);

/* Appends the member "paths", an array. */
void dps_paths_put_json(struct dps_buf *out, const struct dps_paths *paths);

/* Appends the members "filter", "sampled" and "totals". */
void dps_paths_put_coverage_json(struct dps_buf *out, const struct dps_paths *paths);

/* Appends an object and a newline. */
void dps_followed_packet_put_json(struct dps_buf *out, const struct dps_followed_packet *packet,
                                  int64_t unix_ns);
