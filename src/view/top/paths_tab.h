/* The tab of the follow source: the paths so far, as the command follow prints them. */
#pragma once

#include "view/top/tab.h"

extern const struct dps_tab_layout dps_paths_layout;

/* Whether the tab is that source's, and has what its paths are made of. */
bool dps_paths_tab_fits(const struct dps_tab *tab);
