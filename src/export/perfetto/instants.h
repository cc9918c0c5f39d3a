/* What has a time but no shape of its own in a trace. */
#pragma once

#include "export/perfetto/trace.h"

/* An event with its fields: under its thread or its process, if it names one. */
void dps_pf_instant_event(struct dps_pf_trace *trace, const struct dps_event *event);

/* A note with its labels.  'pid' is 0 if it is about no process. */
void dps_pf_instant_note(struct dps_pf_trace *trace, uint32_t pid, int64_t time_ns,
                         const char *name, const struct dps_table *table,
                         const struct dps_row *row);

/* Adds an argument to the track event that is open. */
void dps_pf_put_argument(struct dps_buf *out, struct dps_field field);
