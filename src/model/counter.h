/* The rules by which every model turns a counter's readings into increases and rates. */
#pragma once

#include "metric/frame.h"

/* A counter that went down was reset or has wrapped.  What happened in that interval is unknown,
 * so it gets no rate and adds nothing to a total. */
static inline bool dps_counter_increase(uint64_t before, uint64_t now, uint64_t *increase)
{
    *increase = now >= before ? now - before : 0;
    return now >= before;
}

/* Whether all that a row's counters show has happened since 'start_ns'. */
static inline bool dps_row_born_since(const struct dps_row *row, int64_t start_ns)
{
    return row->born_ns && row->born_ns >= start_ns;
}

/* The least time that a rate should cover.  Over a sliver, such as lies between the last tick and
 * the final sample, one packet would look like a flood. */
static inline int64_t dps_rate_window_ns(const struct dps_metric *metric, int64_t period_ns)
{
    return DPS_MAX(metric->window_ns - period_ns / 2, period_ns / 2);
}

/* When there is less than the window: whether it is still enough to say anything. */
static inline bool dps_rate_tells(const struct dps_metric *metric, int64_t covered_ns)
{
    return covered_ns > metric->window_ns / 20;
}
