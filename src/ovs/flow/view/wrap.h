/* Breaks a line that a pen has written for a terminal. */
#pragma once

#include "base/slice.h"

/* Appends 'text' in lines of 'width' columns, broken after commas and blanks where it can.  Each
 * further line starts with 'margin', which takes 'hanging' of those columns. */
void dps_wrap(struct dps_buf *buf, const char *text, struct dps_slice margin, int width,
              int hanging);
