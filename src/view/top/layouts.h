/* The layouts that tabs can have instead of grids. */
#pragma once

#include "view/top/doca_tab.h"
#include "view/top/findings_tab.h"
#include "view/top/scroll.h"

/* All zeros is how they open. */
struct dps_layout_states {
    struct dps_doca_tab doca;
    struct dps_scroll findings, paths;
};

/* Returns false if no layout is for this tab, which is then a page of grids. */
bool dps_tab_choose_layout(struct dps_tab *tab, struct dps_layout_states *states);

void dps_layout_states_free(struct dps_layout_states *states);
