/* What to say to those who type `follow` as they would type tcpdump, or forget the "--". */
#pragma once

#include "cli/options.h"

/* A cli_parser's 'advise'.  With a 'letter' of 0, it advises on a filter that was refused. */
void cli_follow_advise(struct dps_buf *out, const struct cli_parser *parser, char letter);
