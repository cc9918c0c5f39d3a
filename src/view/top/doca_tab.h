/* The tab of DOCA Flow: ports side by side, each a tree of pipes with their busiest counters.
 * doca_tab.c keeps the order and the cursor, and doca_tab_draw.c lays it out. */
#pragma once

#include "analysis/doca_pipes.h"
#include "base/rank.h"
#include "view/top/tab.h"

enum dps_doca_figure {
    DPS_DELTA_PACKETS,
    DPS_DELTA_BYTES,
    DPS_TOTAL_PACKETS,
    DPS_TOTAL_BYTES,
    DPS_N_DOCA_FIGURES,
};

struct dps_doca_column {
    const struct dps_pipe **pipes; /* Within 'shown'. */
    size_t n_pipes;
    const struct dps_pipe *own; /* A pipe that has the port's labels. */
};

/* All zeros is how it opens. */
struct dps_doca_tab {
    /* What the user has chosen.  'pipe' counts within the column, and 'row' within the pipe. */
    size_t column, pipe, row;
    size_t first_column, first_pipe, first_row;
    enum dps_doca_figure key;
    bool reversed;
    bool zoomed;      /* Only the cursor's pipe is shown, over the whole screen. */
    size_t page_rows; /* How many rows of that pipe were last shown. */

    /* Made anew for each frame, order and search. */
    const struct dps_panel *panel;
    struct dps_doca_stamp {
        int64_t time_ns;
        uint64_t generation, order;
        char search[64];
    } stamp;
    struct dps_pipes pipes;
    DPS_ARRAY(struct dps_contender) contenders; /* In the places of 'pipes.counters'. */
    DPS_ARRAY(const struct dps_pipe *) shown;
    DPS_ARRAY(struct dps_doca_column) columns;
};

extern const struct dps_tab_layout dps_doca_layout;

/* Whether the tab is that of DOCA's counters, which then become its 'panel'. */
bool dps_doca_tab_fits(struct dps_tab *tab);

/* The layout's 'take_key'. */
bool dps_doca_tab_take_key(const struct dps_tab *tab, int key);

/* Brings the tab's state up to date with the latest frame.  If memory runs out it returns false,
 * and leaves the state empty. */
bool dps_doca_tab_follow(const struct dps_tab *tab);
void dps_doca_tab_free(struct dps_doca_tab *doca);

/* The cursor's pipe; NULL if there is none. */
const struct dps_pipe *dps_doca_tab_pipe(const struct dps_doca_tab *doca);

/* Gets one figure of a counter's row.  It is 0, and the result is false, if it is not known. */
bool dps_doca_tab_figure(const struct dps_doca_tab *doca, const struct dps_track *track,
                         enum dps_doca_figure figure, uint64_t *value);
