/* The perf.sample events, as a curve for each counter and CPU. */
#pragma once

#include "export/perfetto/trace.h"

/* All zeros before the first event. */
struct dps_pf_readings {
    DPS_MAP(struct dps_sampled_counter) counters; /* By CPU and event. */
};

/* False if the event lacks a field. */
bool dps_pf_readings_add(struct dps_pf_readings *readings, struct dps_pf_trace *trace,
                         const struct dps_event *event);

void dps_pf_readings_finish(struct dps_pf_readings *readings, struct dps_pf_trace *trace);
void dps_pf_readings_free(struct dps_pf_readings *readings);
