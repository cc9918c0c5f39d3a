/* Writes snapshots in Prometheus' text format, version 0.0.4. */
#pragma once

#include "base/buf.h"
#include "export/prometheus/snapshot.h"
#include "metric/audience.h"

typedef DPS_ARRAY(struct dps_snapshot *) dps_snapshots;

/* Holds up to the serial 'settled' are over.  Running out of memory sets 'failed' in 'out'. */
void dps_prometheus_put_page(struct dps_buf *out, const dps_snapshots *snapshots, int64_t now_ns,
                             uint64_t settled, struct dps_audience audience);
