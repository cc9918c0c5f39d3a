#include "base/clock.h"

int64_t dps_clock_ns(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now))
        return -1;
    return now.tv_sec * DPS_SECOND + now.tv_nsec;
}

int64_t dps_now_ns(void)
{
    return dps_clock_ns(CLOCK_MONOTONIC);
}

struct dps_clock_offsets dps_clock_offsets(void)
{
    struct dps_clock_offsets offsets;
    /* Being preempted between the readings would look like a step of the clock. */
    for (int attempt = 0; attempt < 8; attempt++) {
        int64_t before = dps_now_ns();
        offsets.wall_ns = dps_clock_ns(CLOCK_REALTIME) - before;
        offsets.boot_ns = dps_clock_ns(CLOCK_BOOTTIME) - before;
        if (dps_now_ns() - before < DPS_MS / 20)
            break;
    }
    return offsets;
}

struct timespec dps_timespec(int64_t ns)
{
    return (struct timespec){ .tv_sec = ns / DPS_SECOND, .tv_nsec = ns % DPS_SECOND };
}
