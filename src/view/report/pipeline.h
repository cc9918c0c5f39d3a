/* Feeds a stream of frames to a report, and to its charts. */
#pragma once

#include "view/chart/run.h"

/* Returns 1 and a frame, which is valid until the next call; 0 at the end; or an error. */
typedef int dps_report_source(void *context, const struct dps_frame **framep,
                              struct dps_error *err);

/* Adds all frames of 'next', which is called on one thread at a time.  'charts' may be NULL; if it
 * is not, the work is spread over several threads. */
int dps_report_read(struct dps_report *report, struct dps_chart_set *charts,
                    dps_report_source *next, void *context, struct dps_error *err);
