/* Lets Ctrl-C end the writing of a profile, also where that is stuck, as on a stalled pipe. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

struct cli_interrupt {
    void (*before_exit)(void *context); /* Called on the watching thread, if that has to exit. */
    void *context;

    pthread_t thread;
    bool is_running;
    atomic_bool got_signal, is_over;
};

/* SIGINT and SIGTERM must be blocked. */
void cli_interrupt_begin(struct cli_interrupt *interrupt);
void cli_interrupt_end(struct cli_interrupt *interrupt);

/* Fails with -EINTR once a signal has come. */
int cli_interrupt_check(const struct cli_interrupt *interrupt, struct dps_error *err);
