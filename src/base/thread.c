#include "base/thread.h"

#include <signal.h>

#include "base/clock.h"

int dps_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg,
                     struct dps_error *err)
{
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int rc = pthread_create(thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (rc)
        return dps_fail(err, -rc, "cannot start a thread");
    pthread_setname_np(*thread, name);
    return 0;
}

void dps_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, int64_t deadline_ns)
{
    struct timespec deadline = dps_timespec(deadline_ns);
    pthread_cond_clockwait(cond, lock, CLOCK_MONOTONIC, &deadline);
}
