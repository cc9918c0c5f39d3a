/* The options of all sources as one table: the shared ones, then each source's own. */
#pragma once

#include "source/source.h"

/* Ends with an empty one.  The offsets are those in a struct dps_source_opts. */
const struct dps_option *dps_source_options(void);

/* Sets the option with this name, which must exist. */
int dps_source_opts_set(struct dps_source_opts *opts, const char *name, const char *value,
                        struct dps_error *err);

/* The struct that the source with this name, which must exist, gave to DPS_OPTIONS(). */
const void *dps_source_own_opts(const struct dps_source_opts *opts, const char *source);

void dps_source_opts_free(struct dps_source_opts *opts);
