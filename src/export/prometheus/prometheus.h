/* The latest values of a sampler's frames, in Prometheus' text format.  docs/fleet.md has the
 * rules. One thread at a time may add frames while others render. */
#pragma once

#include "base/buf.h"
#include "export/prometheus/newcomers.h"
#include "metric/audience.h"

#define DPS_PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* How many series one metric may have: by default, and at the most that a user may ask for. */
#define DPS_PROMETHEUS_DEFAULT_SERIES 1000
#define DPS_PROMETHEUS_MAX_SERIES 1000000

struct dps_prometheus;

/* 'max_series' is at least 1.  The object follows one sampler, which must run all the time. */
int dps_prometheus_new(size_t max_series, struct dps_prometheus **prometheusp,
                       struct dps_error *err);

/* Before the first frame.  Without this, the tables with DPS_TABLE_ADDRESSES are left out. */
void dps_prometheus_show_addresses(struct dps_prometheus *prometheus);

/* After the sampler has stopped.  Takes NULL. */
void dps_prometheus_free(struct dps_prometheus *prometheus);

/* A dps_sink_fn, whose context is the object.  It passes over the frame's rows without I/O, and
 * never waits for a rendering.  If memory runs out, the source turns stale. */
void dps_prometheus_add(void *context, const struct dps_frame *frame);

/* A number that rises with each frame.  A page that is rendered later has that frame in it. */
uint64_t dps_prometheus_serial(struct dps_prometheus *prometheus);

/* Says that every scraper has had a page of 'serial' or later, which releases the series that were
 * new by then (see newcomers.h).  Until the first call, nothing is held back.  Returns whether the
 * next page may differ for that.  It is for the thread that renders. */
bool dps_prometheus_settle(struct dps_prometheus *prometheus, uint64_t serial);

/* Appends a whole page as of 'now_ns', which is dps_now_ns().  Its size and its cost grow with
 * 'max_series', and not with the number of rows.  Fails only for lack of memory. */
int dps_prometheus_render(struct dps_prometheus *prometheus, struct dps_audience audience,
                          int64_t now_ns, struct dps_buf *out, struct dps_error *err);
