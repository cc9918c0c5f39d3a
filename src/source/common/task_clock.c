#include "source/common/task_clock.h"

#include <pthread.h>

#include "base/slice.h"
#include "source/common/procfs.h"

/* Over 100 ms a busy thread would show as idle nine times, and then as ten cores.  Over five ticks
 * its rate is off by a fifth at most. */
#define NOHZ_FULL_WINDOW_NS (5 * DPS_SECOND)

/* Without such cores the file is absent, empty or "(null)". */
static bool has_nohz_full(void)
{
    struct dps_buf text = { 0 };
    bool has = !dps_proc_readf(&text, "/sys/devices/system/cpu/nohz_full") &&
               dps_is_digit(*dps_buf_str(&text));
    dps_buf_free(&text);
    return has;
}

void dps_task_clock_fit_window(struct dps_metric *metric)
{
    /* Another recorder of this process may be reading the metric, so only the first one writes. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (metric->window_ns != NOHZ_FULL_WINDOW_NS && has_nohz_full())
        metric->window_ns = NOHZ_FULL_WINDOW_NS;
    pthread_mutex_unlock(&lock);
}
