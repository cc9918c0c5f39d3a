/* The blocks of frames in a trace: a curve for each series, and an instant for each note. */
#pragma once

#include "export/perfetto/trace.h"

/* All zeros is none. */
typedef DPS_MAP(struct dps_traced_table) dps_traced_tables;

/* These drain the trace as they go.  'patterns' choose the metrics, as in the exporter's options.
 */
void dps_pf_series_add(dps_traced_tables *tables, const dps_names *patterns,
                       struct dps_pf_trace *trace, const struct dps_frame *frame);
void dps_pf_series_finish(dps_traced_tables *tables);

void dps_pf_series_free(dps_traced_tables *tables);
