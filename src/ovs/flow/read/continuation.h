/* Decides whether a piece of text continues a flow, for join.c, which gathers the lines. */
#pragma once

#include "ovs/flow/read/join.h"

/* What has been joined so far.  Each byte is looked at once, however many pieces there are. */
struct dps_continuation {
    struct dps_joiner *joiner;
    struct dps_flow flow; /* Only its kind, and whether it was dumped. */
    size_t n_scanned;
    size_t last;    /* Where the last top-level pair starts. */
    size_t actions; /* Where they start; 0 before the marker. */
    size_t extras;  /* Where those of parse/extras.h start, or 0. */
    int depth;
    bool quoted;
    unsigned landmarks;
    size_t width, widest; /* Of the last line, and of all. */
    bool padded;          /* The last line was filled up with blanks, so its width says nothing. */
    bool fell_short;      /* The last line was wrapped at a blank. */
};

/* Takes in what was added to the joiner's text.  Call it before any of the questions below. */
void dps_continuation_scan(struct dps_continuation *continuation);

/* Whether a pager has chopped the last line off, so that the rest is nowhere. */
bool dps_continuation_is_chopped(const struct dps_continuation *continuation);

/* Whether 'piece' has what the flow has already, or what only the start of a flow has. */
bool dps_continuation_is_ended_by(const struct dps_continuation *continuation,
                                  struct dps_slice piece);

/* 'piece' is not empty.  'after_gap' says that blank lines came before it. */
bool dps_continuation_is_continued_by(const struct dps_continuation *continuation,
                                      struct dps_slice piece, bool after_gap);

/* Whether Open vSwitch would have written a blank between the text so far and 'piece'. */
bool dps_continuation_needs_blank(const struct dps_continuation *continuation,
                                  struct dps_slice piece);
