/* Command lines, as a shell would take them. */
#pragma once

#include "base/buf.h"

/* Appends 'word', quoted if need be.  False if the line has become too long, and has been cut. */
bool dps_shell_add_word(struct dps_buf *line, const char *word);
