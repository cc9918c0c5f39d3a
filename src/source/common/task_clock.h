/* How finely the CPU time of another process or thread can be read on this host. */
#pragma once

#include "base/clock.h"
#include "metric/table.h"

/* Seen from outside, a running task's clock moves at the timer tick, every 1 to 10 ms. */
#define DPS_TASK_CLOCK_WINDOW_NS (100 * DPS_MS)

/* Lengthens the window of a metric of that clock if the host has nohz_full cores, whose tick comes
 * about once a second.  A source calls it as it opens, from any thread. */
void dps_task_clock_fit_window(struct dps_metric *metric);
