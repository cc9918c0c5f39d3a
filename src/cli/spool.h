/* Writes lines to stdout on a thread of its own, so that a reader that stalls, as a pager does,
 * holds up neither the sampler nor the end of a run. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct cli_spool;

int cli_spool_open(struct cli_spool **spoolp, struct dps_error *err);

/* Whether so much is waiting that whatever can be left out should be. */
bool cli_spool_is_full(struct cli_spool *spool);

/* Takes a copy of 'lines', and never waits for the reader.  Any thread may call it. */
void cli_spool_add(struct cli_spool *spool, const struct dps_buf *lines);

/* Says that nothing more will be added. */
void cli_spool_finish(struct cli_spool *spool);

/* Turns readable when a write has failed, or when all is written after cli_spool_finish(). */
int cli_spool_done_fd(const struct cli_spool *spool);

/* The bytes that the reader has taken so far. */
uint64_t cli_spool_progress(struct cli_spool *spool);

/* Waits until all is written, frees the spool, and returns the error of writing.  Takes NULL. */
int cli_spool_close(struct cli_spool *spool, struct dps_error *err);
