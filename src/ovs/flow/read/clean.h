/* Undoes, in place, what terminals, logs, mail and web pages do to text: colours, carriage returns,
 * escapes, entities and typography.  Names in quotes stay as they are. */
#pragma once

#include <stddef.h>

/* Ends a line within a line of the file, as "\n" does in a log's string. */
#define DPS_SOFT_BREAK '\0'

/* Returns the new length.  'text' must be followed by DPS_LOAD_PADDING NULs, and is afterwards. */
size_t dps_clean(char *text, size_t len);
