/* Decides whether a piece of text continues a flow, for join.c, which gathers the lines. */
#pragma once

#include "ovs/flow/parse/parse.h"

#define DPS_LONGEST_SEAM 256

/* What has been joined so far, and the piece that may come next.  Each byte is looked at once,
 * however many pieces there are. */
struct dps_continuation {
    struct dps_slice text;
    struct dps_flow flow; /* Only its kind, and whether it was dumped. */
    size_t n_scanned;
    size_t last_start; /* Where the last top-level pair starts. */
    size_t actions;    /* Where the actions start; 0 before the word "actions". */
    size_t extras;     /* Where the datapath's extras (parse/extras.h) start, or 0. */
    int depth;
    bool quoted;
    unsigned unique_keys; /* A bit for each key that a flow can have only once, and this one has. */
    size_t wrap_width;    /* Of the latest line that was certainly wrapped within a word. */
    size_t width, widest; /* Of the last line, and of all. */
    bool padded;          /* The last line was filled up with blanks, so its width says nothing. */
    bool fell_short;      /* The last line was wrapped at a blank. */

    struct dps_slice last;  /* The last top-level pair. */
    struct dps_slice piece; /* Never empty. */
    struct dps_slice
        seam; /* 'last' and the start of 'piece', in 'room'; empty if 'last' is long. */
    char room[DPS_LONGEST_SEAM];
};

/* 'text' is all that has been joined, and starts with the text of the last call.  It must not move
 * while the questions below are asked about 'piece'. */
void dps_continuation_scan(struct dps_continuation *continuation, struct dps_slice text,
                           struct dps_slice piece);

/* Whether a pager has chopped the last line off, so that the rest is nowhere. */
bool dps_continuation_is_chopped(const struct dps_continuation *continuation);

/* Whether the piece has what the flow has already, or what only the start of a flow has. */
bool dps_continuation_is_ended(const struct dps_continuation *continuation);

/* Whether the piece is more of the flow.  'after_gap' says that blank lines came before it. */
bool dps_continuation_goes_on(const struct dps_continuation *continuation, bool after_gap);

/* Whether Open vSwitch would have written a blank between the text so far and the piece. */
bool dps_continuation_needs_blank(const struct dps_continuation *continuation);
