/* Background threads that leave signals to the main one, and sleep on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

/* Starts 'run' with every signal blocked.  'name' has at most 15 characters. */
int dps_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg,
                     struct dps_error *err);

/* Waits for 'cond' or an absolute deadline; like any wait on a condition it may return early. */
void dps_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, int64_t deadline_ns);
