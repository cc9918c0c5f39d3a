/* The tab of DOCA Flow: ports side by side, each a tree of pipes with their busiest counters.
 * doca_tab.c keeps the order and the cursor, and doca_tab_draw.c lays it out. */
#pragma once

#include "analysis/doca_pipes.h"
#include "base/rank.h"
#include "view/top/view.h"

enum dps_ports_figure {
    DPS_DELTA_PACKETS,
    DPS_DELTA_BYTES,
    DPS_TOTAL_PACKETS,
    DPS_TOTAL_BYTES,
    DPS_N_PORTS_FIGURES,
};

struct dps_port_column {
    size_t first, end;          /* In 'shown'. */
    const struct dps_pipe *own; /* One that has the port's labels. */
};

/* All zeros is how it opens. */
struct dps_ports {
    /* What the user has chosen.  'pipe' counts within the column, and 'row' within the pipe. */
    size_t column, pipe, row;
    size_t first_column, first_pipe, first_row;
    enum dps_ports_figure key;
    bool reversed;
    bool zoomed;      /* Only the cursor's pipe is shown, over the whole screen. */
    size_t page_rows; /* How many of that pipe's were last shown. */

    /* Made anew for each frame, order and search. */
    const struct dps_panel *panel;
    struct dps_ports_stamp {
        int64_t time_ns;
        uint64_t generation, order;
        char search[64];
    } stamp;
    struct dps_pipes pipes;
    DPS_ARRAY(struct dps_contender) contenders; /* In the places of 'pipes.counters'. */
    DPS_ARRAY(const struct dps_pipe *) shown;
    DPS_ARRAY(struct dps_port_column) columns;
};

/* Whether that tab of the model is this one. */
bool dps_ports_is_tab(const struct dps_live *live, const char *tab);

/* Brings it up to date before any other call; false if memory ran out. */
bool dps_ports_follow(struct dps_ports *ports, const struct dps_live *live, const char *search);
void dps_ports_free(struct dps_ports *ports);

/* False if it is none of its keys. */
bool dps_ports_key(struct dps_ports *ports, int key);

/* The cursor's pipe; NULL if there is none. */
const struct dps_pipe *dps_ports_pipe(const struct dps_ports *ports);

/* False if it is not known. */
bool dps_ports_figure(const struct dps_ports *ports, const struct dps_track *track,
                      enum dps_ports_figure figure, uint64_t *value);

/* Appends 'height' lines, or for 0 as many as all rows take, without a cursor. */
void dps_ports_draw(struct dps_ports *ports, int width, size_t height, struct dps_buf *out);

/* Where the cursor is, and every digit of its row.  It follows a drawing. */
void dps_ports_put_status(const struct dps_ports *ports, struct dps_buf *out);
