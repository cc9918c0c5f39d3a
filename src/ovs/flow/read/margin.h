/* A margin is the decoration before a flow, such as a line number or a mail's quoting.  The lines
 * that continue the flow have it too if the text was wrapped before it was decorated.  If it was
 * wrapped afterwards, "10)" or "+est" at the start of a line is part of the flow. */
#pragma once

#include "ovs/flow/read/lines.h"

/* Where the earlier wrapped flows of the input had their margins. */
enum dps_margin_style {
    DPS_MARGIN_UNKNOWN,
    DPS_MARGIN_ON_FIRST_LINE,
    DPS_MARGIN_ON_EACH_LINE,
};

struct dps_margin {
    struct dps_slice text;
    bool repeats;      /* The lines that continue the flow have it too. */
    bool is_ambiguous; /* The one further line's margin may as well be a part of the flow. */

    /* A margin without letters could be imitated by a piece of a flow.  It has these parts: */
    bool is_terse;
    struct dps_slice before, digits, after; /* Without blanks at their ends; may be empty. */
    uint64_t number;
    uint32_t line; /* The line of the margin, as dps_lines counts them. */
};

/* 'prefix' precedes a flow on the line that 'lines' has just passed. */
struct dps_margin dps_margin_of(struct dps_slice prefix, struct dps_lines lines,
                                enum dps_margin_style style);

/* Takes the margin off a later line.  False if it shows that the line starts something else.
 * 'n_passed' is that of dps_lines after the line. */
bool dps_margin_skip(const struct dps_margin *margin, struct dps_slice *line, uint32_t n_passed);

/* Takes off blanks, and the marks of a mail that was quoted and wrapped again, which differ from
 * line to line. */
struct dps_slice dps_strip_quoting(struct dps_slice line);
