/* The lines of ofproto/trace's output by their kinds, free of what pasting has done to them. */
#pragma once

#include "input/bytes.h"
#include "ovs/flow/scan.h"

enum dps_trace_line_kind {
    DPS_LINE_OTHER, /* Among the lookups, it may be an action. */
    DPS_LINE_FLOW,
    DPS_LINE_BRIDGE,
    DPS_LINE_LOOKUP,
    DPS_LINE_ACTION_SET,
    DPS_LINE_BUCKET,
    DPS_LINE_DETAIL,  /* -> */
    DPS_LINE_WARNING, /* >> */
    DPS_LINE_ERROR,   /* >>>> */
    DPS_LINE_FINAL_FLOW,
    DPS_LINE_DATAPATH_ACTIONS,
    DPS_LINE_FAILURE,
    DPS_LINE_RECIRCULATION,
};

struct dps_trace_line {
    enum dps_trace_line_kind kind;
    uint32_t number;
    uint32_t column;       /* Where it starts.  A table's number counts as two columns. */
    struct dps_slice text; /* What follows the label of its kind. */

    /* Only of a lookup, whose text is its match, or else the reason why it has no flow. */
    bool has_flow;
    uint8_t table;
    uint16_t priority;
    uint64_t cookie;
};

typedef DPS_ARRAY(struct dps_trace_line) dps_trace_lines;

/* Whether 'text' has the lookups of such a trace, and is no dump of flows. */
bool dps_is_trace_text(struct dps_slice text);

/* Changes the text of 'loaded', which the lines borrow.  False if memory ran out. */
bool dps_split_trace_lines(dps_trace_lines *lines, struct dps_loaded *loaded);
