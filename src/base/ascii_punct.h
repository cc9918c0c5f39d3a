/* Undoes what chats, web pages and word processors do to blanks, quotes and dashes. */
#pragma once

#include "base/slice.h"

#define DPS_INVISIBLE (-1)

/* The ASCII character that a character stands for, or DPS_INVISIBLE, or else itself. */
int dps_ascii_punct_form(int code);

/* These work in place, on UTF-8 that a NUL follows.  Between straight double quotes only blanks
 * change, so that any name can be spelled. */

/* For a file, whose dashes stay: they may be a label's or a path's.  Lines then end with \n alone.
 * Returns the new length. */
size_t dps_ascii_punct_file(char *text, size_t len);

/* For a typed value.  Returns it without the white space around it, which ends with a NUL too. */
struct dps_slice dps_ascii_punct_value(char *text);

/* Without a pair of quotes that is around the whole. */
struct dps_slice dps_ascii_punct_unquote(struct dps_slice text);
