/* A diagram of bounded size: boxes with a few rows each, and arrows between them.  Whatever does
 * not fit is merged, so that every sum stays exact.  passes.h makes one of a datapath. */
#pragma once

#include "base/map.h"
#include "ovs/flow/flow.h"

#define DPS_MOST_ROWS_OF_BOX 7

/* In the order in which they are drawn. */
enum dps_box_kind {
    DPS_BOX_INPUT,
    DPS_BOX_PASS,
    DPS_BOX_OUTPUT,
    DPS_BOX_TUNNEL,
    DPS_BOX_DECAP,
    DPS_BOX_USERSPACE,
    DPS_BOX_REJECTED,
    DPS_BOX_UNDECIDED,
    DPS_BOX_LOST,
    DPS_BOX_UNKNOWN, /* The dump or the filter leaves out what follows. */
    DPS_N_BOX_KINDS,
};

/* What one flow adds to a row or an arrow. */
struct dps_diagram_share {
    const struct dps_flow *flow;
    uint64_t packets, lost;
    bool is_upper_bound; /* Not all of the packets need have come this way. */
};

/* A sum of shares.  Those of one flow must follow each other, for it to count as one flow. */
struct dps_flow_traffic {
    unsigned __int128 packets, lost;
    size_t n_flows;
    bool is_counted; /* One of the flows has counters. */
    bool is_upper_bound;
    const struct dps_flow *last;
};

struct dps_diagram_row {
    struct dps_slice name; /* Empty in the row for the rest. */
    struct dps_flow_traffic traffic;
    size_t n_merged; /* In the row for the rest, how many rows it stands for. */
    uint32_t box;
    uint32_t shown_as; /* The index of this row, or of the row for the rest. */
};

struct dps_diagram_box {
    enum dps_box_kind kind;
    struct dps_slice title;
    struct dps_flow_traffic traffic;
    uint32_t rows[DPS_MOST_ROWS_OF_BOX]; /* Those shown: the busiest first, the rest last. */
    uint32_t n_rows;
};

/* The end of an arrow: a row, or the whole box if 'row' is DPS_NO_ID. */
struct dps_diagram_place {
    uint32_t box, row;
};

struct dps_diagram_arrow {
    struct dps_diagram_place from, to;
    struct dps_flow_traffic traffic;
};

/* A flow in a row. */
struct dps_diagram_entry {
    struct dps_diagram_share share;
    uint32_t row;
};

/* All zeros is empty.  The caller bounds the number of boxes. */
struct dps_diagram {
    DPS_MAP(struct dps_diagram_box) boxes;
    DPS_MAP(struct dps_diagram_row) rows;
    DPS_MAP(struct dps_diagram_arrow) arrows;
    DPS_ARRAY(struct dps_diagram_entry) entries;
    bool failed; /* Memory ran out.  From then on, the functions do nothing. */

    struct dps_buf key;
};

/* These two find the box or the row of that name, or add it.  They copy the name. */
struct dps_diagram_place dps_diagram_box(struct dps_diagram *diagram, enum dps_box_kind kind,
                                         struct dps_slice title);
struct dps_diagram_place dps_diagram_row(struct dps_diagram *diagram, struct dps_diagram_place box,
                                         struct dps_slice name);

void dps_diagram_add_to_row(struct dps_diagram *diagram, struct dps_diagram_place row,
                            struct dps_diagram_share share);
void dps_diagram_add_to_arrow(struct dps_diagram *diagram, struct dps_diagram_place from,
                              struct dps_diagram_place to, struct dps_diagram_share share);

/* Chooses the rows to show, and merges the arrows.  Afterwards, entries and arrows have only those
 * rows.  Call it once, when all is added. */
void dps_diagram_condense(struct dps_diagram *diagram);

void dps_diagram_free(struct dps_diagram *diagram);
