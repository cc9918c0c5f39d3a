/* Time.  Every timestamp is CLOCK_MONOTONIC in nanoseconds; other clocks are offsets from it. */
#pragma once

#include <stdint.h>
#include <time.h>

#define DPS_MS INT64_C(1000000)
#define DPS_SECOND INT64_C(1000000000)

/* Timestamps, offsets and durations stay within this (73 years on a monotonic clock, twice that
 * as an offset), so that adding or subtracting two of them cannot overflow. */
#define DPS_TIME_MAX (INT64_MAX / 4)

/* What to add to a monotonic time to get another clock's. */
struct dps_clock_offsets {
    int64_t wall_ns; /* CLOCK_REALTIME: changes when the clock is set. */
    int64_t boot_ns; /* CLOCK_BOOTTIME: changes when the host resumes. */
};

int64_t dps_now_ns(void);

/* Any clock's reading, or -1 if it is gone, as a reaped process's is. */
int64_t dps_clock_ns(clockid_t clock);

struct dps_clock_offsets dps_clock_offsets(void);
struct timespec dps_timespec(int64_t ns);
