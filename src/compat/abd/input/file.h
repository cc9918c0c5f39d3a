/* ABD's JSON files where a recording is expected. */
#pragma once

#include "compat/abd/parse.h"

/* Returns 1 if 'path' is one of ABD's files, or 0, having read nothing of it, if it is for the
 * reader of recordings to judge.  "-" is stdin.  The caller frees the samples in any case. */
int dps_abd_load(const char *path, struct dps_abd_document *document, struct dps_error *err);

/* Returns the descriptor of a recording in memory, so that ranges, seeking and all else work on
 * these samples as on any. */
int dps_abd_record(const struct dps_abd_samples *samples, const char *name, struct dps_error *err);
