/* What diagnose prints: the findings on a stream of frames, and what they are based on. */
#pragma once

#include "analysis/analyzer.h"
#include "view/diagnosis/coverage.h"

/* All zeros is empty.  It must not move after its first frame. */
struct dps_diagnosis {
    struct dps_cost cost;
    struct dps_analyzer analyzer;
    struct dps_findings findings;
    struct dps_result_tables results;
    struct dps_coverage coverage;
};

void dps_diagnosis_add(struct dps_diagnosis *diagnosis, const struct dps_frame *frame);

/* This and the functions after it need the frames' tables to be there still. */
int dps_diagnosis_finish(struct dps_diagnosis *diagnosis, struct dps_error *err);

/* Appends lines with style marks.  'width' is the terminal's, or 0 if there is none. */
void dps_diagnosis_put_text(struct dps_buf *out, const struct dps_diagnosis *diagnosis, int width);
void dps_diagnosis_put_json(struct dps_buf *out, const struct dps_diagnosis *diagnosis,
                            const struct dps_origin *origin);

/* Leaves it empty. */
void dps_diagnosis_free(struct dps_diagnosis *diagnosis);
