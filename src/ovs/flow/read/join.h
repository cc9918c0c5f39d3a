/* Puts a flow together again that a terminal, a mail program or a person has spread over lines. */
#pragma once

#include "ovs/flow/parse/parse.h"
#include "ovs/flow/read/margin.h"

/* What is kept from one flow to the next.  All zeros is a fresh joiner. */
struct dps_joiner {
    struct dps_buf text;
    size_t wrap_width;         /* Of the latest line that was certainly wrapped within a word. */
    const char *give_up_until; /* No flow starts before this, as joining has shown; may be NULL. */
    enum dps_margin_style style;
};

/* 'parsed' is what was made of the end of 'line', which 'lines' has just passed.  If the following
 * lines continue it, 'parsed' is renewed and 'lines' moves on.  A flow that is then valid has been
 * moved together in place. */
void dps_join(struct dps_joiner *joiner, struct dps_lines *lines, struct dps_slice line,
              struct dps_dissector *dissector, struct dps_parsed *parsed);
