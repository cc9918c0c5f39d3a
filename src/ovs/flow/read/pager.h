/* What pagers and editors leave in text that is copied from their screens. */
#pragma once

#include "ovs/flow/read/lines.h"

/* 'line' without a prompt such as --More-- at its start. */
struct dps_slice dps_skip_pager_prompt(struct dps_slice line);

/* Like dps_lines_next(), but it passes over prompts, and the blanks that erase them. */
bool dps_lines_next_unpaged(struct dps_lines *lines, struct dps_slice *line);

/* Whether all that is left of 'lines' is the prompt of a pager that had more to show. */
bool dps_pager_has_more(struct dps_lines lines);

/* nano and emacs end a line that they chop off with "$", which cat -e puts after every whole line.
 * This tells the two apart, and rewrites the former as the ">" of less -S. */
void dps_unify_chop_marks(char *text, size_t len);
