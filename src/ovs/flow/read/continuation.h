/* Decides whether a piece of text continues a flow, for join.c, which gathers the lines. */
#pragma once

#include "ovs/flow/parse/parse.h"

/* What has been joined so far.  Each byte is looked at once, however many pieces there are. */
struct dps_continuation {
    struct dps_slice text;
    struct dps_flow flow; /* Only its kind, and whether it was dumped. */
    size_t n_scanned;
    size_t last;    /* Where the last top-level pair starts. */
    size_t actions; /* Where the actions start; 0 before the word "actions". */
    size_t extras;  /* Where the datapath's extras (parse/extras.h) start, or 0. */
    int depth;
    bool quoted;
    unsigned unique_keys; /* A bit for each key that a flow can have only once, and this one has. */
    size_t wrap_width;    /* Of the latest line that was certainly wrapped within a word. */
    size_t width, widest; /* Of the last line, and of all. */
    bool padded;          /* The last line was filled up with blanks, so its width says nothing. */
    bool fell_short;      /* The last line was wrapped at a blank. */
};

/* 'text' is all that has been joined, and starts with the text of the last call.  It must not move
 * while the questions below are asked. */
void dps_continuation_scan(struct dps_continuation *continuation, struct dps_slice text);

/* Whether a pager has chopped the last line off, so that the rest is nowhere. */
bool dps_continuation_is_chopped(const struct dps_continuation *continuation);

/* Whether 'piece' has what the flow has already, or what only the start of a flow has. */
bool dps_continuation_is_ended_by(const struct dps_continuation *continuation,
                                  struct dps_slice piece);

/* Whether 'piece', which is not empty, is more of the flow.  'after_gap' says that blank lines came
 * before it. */
bool dps_continuation_is_continued_by(const struct dps_continuation *continuation,
                                      struct dps_slice piece, bool after_gap);

/* Whether Open vSwitch would have written a blank between the text so far and 'piece'. */
bool dps_continuation_needs_blank(const struct dps_continuation *continuation,
                                  struct dps_slice piece);
