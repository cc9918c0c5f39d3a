/* What the reader of a trace should know of its assumptions and of where it stops. */
#pragma once

#include "base/names.h"
#include "ovs/flow/trace/verdict.h"

/* Adds sentences to 'notes'.  'ovn' may be NULL.  False if memory ran out. */
bool dps_note_trace(dps_names *notes, const struct dps_trace *trace, struct dps_switch *model,
                    const struct dps_trace_query *query, const struct dps_ovn *ovn);
