#include "cli/profile/interrupt.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "cli/cli.h"

/* A signal in the first second of writing is ignored: it was probably meant for COMMAND. */
#define IGNORE_NS DPS_SECOND

/* After a signal, the writer has this long to stop by itself before the process exits. */
#define GRACE_NS (300 * DPS_MS)

#define INTERRUPTED "interrupted while writing the trace"

static void *watch(void *arg)
{
    struct cli_interrupt *interrupt = arg;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    int64_t from_ns = dps_now_ns() + IGNORE_NS;
    while (!interrupt->is_over && !interrupt->got_signal)
        interrupt->got_signal = sigwaitinfo(&signals, NULL) > 0 && dps_now_ns() >= from_ns;

    int64_t until_ns = dps_now_ns() + GRACE_NS;
    for (int64_t left_ns = GRACE_NS; !interrupt->is_over && left_ns > 0;
         left_ns = until_ns - dps_now_ns()) {
        struct timespec timeout = dps_timespec(left_ns);
        sigtimedwait(&signals, NULL, &timeout);
    }
    if (atomic_exchange(&interrupt->is_over, true))
        return NULL;
    cli_say(INTERRUPTED);
    interrupt->before_exit(interrupt->context);
    _exit(CLI_FAILED);
}

/* A failure to start the thread is ignored: the writing then just cannot be interrupted. */
void cli_interrupt_begin(struct cli_interrupt *interrupt)
{
    struct dps_error ignored;
    interrupt->is_running =
        !dps_thread_start(&interrupt->thread, "dps-interrupt", watch, interrupt, &ignored);
}

void cli_interrupt_end(struct cli_interrupt *interrupt)
{
    if (!interrupt->is_running)
        return;
    interrupt->is_over = true;
    pthread_kill(interrupt->thread, SIGINT);
    pthread_join(interrupt->thread, NULL);
    interrupt->is_running = false;
}

int cli_interrupt_check(const struct cli_interrupt *interrupt, struct dps_error *err)
{
    return interrupt->got_signal ? dps_reject(err, -EINTR, INTERRUPTED) : 0;
}
