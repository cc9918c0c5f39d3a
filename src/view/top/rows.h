/* The rows of a panel that the search lets through, in the chosen order. */
#pragma once

#include "view/top/view.h"

struct dps_ranked {
    const struct dps_track *track;
    double key;
};

typedef DPS_ARRAY(struct dps_ranked) dps_ranking;

/* Returns false if memory ran out. */
bool dps_rows_rank(dps_ranking *ranking, const struct dps_live *live, const struct dps_panel *panel,
                   const struct dps_view *view);
