/* Runs every analysis of the registry on a stream of frames, in one pass:
 *
 *     struct dps_cost cost = { 0 };
 *     struct dps_analyzer analyzer = { .cost = &cost };
 *     dps_cost_add(&cost, frame);                        for each frame
 *     dps_analyzer_add(&analyzer, frame);
 *     dps_analyzer_judge(&analyzer, &findings, err);     whenever findings are wanted
 */
#pragma once

#include "analysis/analysis.h"

void dps_analyzer_add(struct dps_analyzer *analyzer, const struct dps_frame *frame);

/* Replaces 'findings' with those on all frames so far, the gravest first.  More frames may follow,
 * and asking does not change what is found later.  The findings borrow the frames' tables. */
int dps_analyzer_judge(struct dps_analyzer *analyzer, struct dps_findings *findings,
                       struct dps_error *err);

/* Ends the stream: finishes the cost, judges a last time, and adds the analyses' tables. */
int dps_analyzer_finish(struct dps_analyzer *analyzer, struct dps_findings *findings,
                        struct dps_result_tables *results, struct dps_error *err);

/* Unless it was finished, the frames' tables must still be there. */
void dps_analyzer_free(struct dps_analyzer *analyzer);
