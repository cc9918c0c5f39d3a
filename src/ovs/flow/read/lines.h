/* Walks over cleaned text line by line. */
#pragma once

#include "ovs/flow/scan.h"

struct dps_lines {
    char *next, *end;
    uint32_t n_passed; /* The newlines before 'next'; soft breaks do not count. */
};

/* The text of all lines that are left. */
static inline struct dps_slice dps_lines_rest(const struct dps_lines *lines)
{
    return dps_slice_span(DPS_MIN(lines->next, lines->end), lines->end);
}

/* False at the end. */
static inline bool dps_lines_next(struct dps_lines *lines, struct dps_slice *line)
{
    if (lines->next >= lines->end)
        return false;
    /* This also stops at a soft break, and at the padding. */
    char *stop = strchrnul(lines->next, '\n');
    *line = dps_slice_span(lines->next, stop);
    /* The right border of a table or a pane would stand in the middle of a wrapped flow. */
    line->len -= dps_slice_ends(*line, " |");
    lines->n_passed += *stop == '\n';
    lines->next = stop + 1;
    return true;
}
