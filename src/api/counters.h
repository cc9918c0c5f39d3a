/* The program's own counters, as a source.  Only the library has it, so it is in no registry. */
#pragma once

#include "metric/marks.h"
#include "source/source.h"

extern const struct dps_source_class dps_app_source;

/* For regions; these take no lock.  The first says how many counters a region that begins now is to
 * read, and the second reads them. */
size_t dps_counters_in_regions(void);
void dps_counters_read(uint64_t *values, size_t n_values);

/* Finds those that have risen since that reading.  One that was made later has started from 0. */
void dps_counters_compare(const uint64_t *values, size_t n_values, struct dps_increases *increases);
