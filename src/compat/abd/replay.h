/* Turns the samples of ABD's files into frames. */
#pragma once

#include "compat/abd/samples.h"

/* The shortest interval that the files state, or 0. */
int64_t dps_abd_interval_ns(const struct dps_abd_samples *samples);

/* Returns false if memory ran out. */
bool dps_abd_replay(const struct dps_abd_samples *samples, dps_sink_fn *sink, void *context);
