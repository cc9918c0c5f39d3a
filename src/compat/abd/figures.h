/* The five plots that ABD's scripts draw, with the names and the layout that its users know. */
#pragma once

#include "view/chart/figure.h"

/* Appends those for which 'run' has data.  False if memory ran out. */
bool dps_abd_add_figures(dps_figures *figures, const struct dps_run *run);
