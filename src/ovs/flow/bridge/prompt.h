/* Recognises the prompts of shells. */
#pragma once

#include "base/slice.h"

/* Takes a prompt off the front of 'text', and sets '*host' to the one that it names, which may be
 * empty.  A lone '#' or '>' is no prompt, since it may start a comment or a quotation. */
bool dps_take_prompt(struct dps_slice *text, struct dps_slice *host);
