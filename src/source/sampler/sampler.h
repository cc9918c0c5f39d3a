/* The schedule.  Reads the sources at fixed multiples of the interval from the first sample, and
 * hands their frames to a sink.  Slow sources get a thread and a period of their own. */
#pragma once

#include "source/registry.h"

struct dps_sampler;

/* The sink must not block: it runs on the sampling threads. */
int dps_sampler_new(int64_t interval_ns, dps_sink_fn *sink, void *context,
                    struct dps_sampler **samplerp, struct dps_error *err);

/* Stops without a last sample, and closes the sources. */
void dps_sampler_free(struct dps_sampler *sampler);

/* Opens a source, before the first sample.  After a failure the sampler is as it was. */
int dps_sampler_add(struct dps_sampler *sampler, const struct dps_source_class *class,
                    const struct dps_source_opts *opts, struct dps_error *err);

/* Opens the chosen sources.  One that was not named and does not work is skipped, with a warning
 * after the first sample.  With 'opts->own_use', our cost is what that tells from now on. */
int dps_sampler_add_chosen(struct dps_sampler *sampler, const dps_choices *choices,
                           const struct dps_source_opts *opts, struct dps_error *err);

/* The warnings about the sources that were skipped, as packed events. */
struct dps_cursor dps_sampler_skipped(const struct dps_sampler *sampler);

/* Takes the first sample of every source, on the calling thread, and returns its time. */
int64_t dps_sampler_begin(struct dps_sampler *sampler);

/* Goes on in the background.  No tick is taken from 'end_ns' on, which leaves that instant to the
 * last sample; INT64_MAX means no end. */
int dps_sampler_run(struct dps_sampler *sampler, int64_t end_ns, struct dps_error *err);

/* Stops, and takes the last sample on the calling thread. */
void dps_sampler_end(struct dps_sampler *sampler);

/* Hands packed events to the sink, in a frame of their own.  Any thread may. */
void dps_sampler_post(struct dps_sampler *sampler, const struct dps_buf *events);
