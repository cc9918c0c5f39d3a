/* Puts a flow together again that a terminal, a mail program or a person has spread over lines. */
#pragma once

#include "ovs/flow/parse/parse.h"
#include "ovs/flow/read/margin.h"

/* All zeros is a fresh one. */
struct dps_joiner {
    struct dps_buf text;
    size_t wrap_width;      /* Of the latest line that was certainly wrapped within a word. */
    const char *barren_end; /* Lines before this have been joined in vain; may be NULL. */
    enum dps_margin_habit habit;
};

/* 'parsed' is what was made of the end of 'line', which 'lines' has just passed.  If the following
 * lines continue it, 'parsed' is renewed and 'lines' moves on.  A flow that is then sound has been
 * moved together in place. */
void dps_join(struct dps_joiner *joiner, struct dps_lines *lines, struct dps_slice line,
              struct dps_dissector *dissector, struct dps_parsed *parsed);
