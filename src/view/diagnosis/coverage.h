/* What a diagnosis has looked at, and what it could not and why.  "Nothing is lost" holds only for
 * the former. */
#pragma once

#include "analysis/analysis.h"

/* All zeros is empty. */
struct dps_coverage {
    uint64_t topics;    /* A bit for each topic whose table has been in a frame. */
    dps_names warnings; /* The first few that differ. */
    uint64_t n_more_warnings;
    bool failed;
};

void dps_coverage_add(struct dps_coverage *coverage, const struct dps_frame *frame);

/* 'analyzer' has had the same frames. */
void dps_coverage_put_text(struct dps_buf *out, const struct dps_coverage *coverage,
                           const struct dps_analyzer *analyzer, int width);

/* Appends the members "namespaces", "looked_at", "not_looked_at" and "warnings". */
void dps_coverage_put_json(struct dps_buf *out, const struct dps_coverage *coverage,
                           const struct dps_analyzer *analyzer);

void dps_coverage_free(struct dps_coverage *coverage);
