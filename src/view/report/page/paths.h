/* Draws the paths of followed packets on the page. */
#pragma once

#include "analysis/follow/paths.h"

void dps_html_put_paths(struct dps_buf *buf, const struct dps_paths *paths);
