/* Chooses what the overview shows: the tables and rows with the most to tell that fit the screen.
 */
#pragma once

#include "view/top/grid.h"

struct dps_overview {
    dps_grids *grids; /* A ranked one for each table that has columns. */
    int height;
    struct dps_buf *left_out; /* Gets a string that names the tables for which there is no room. */
    bool out_of_memory;
};

/* Removes some grids, puts the rows with news first in the others, and cuts those short.  It leaves
 * a line for 'left_out'.  Returns whether it has also left a line above each grid. */
bool dps_overview_choose(struct dps_overview *overview);
