/* dpscope's end of the signal relay, whose own work is in loop.c. */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

#include "cli/relay/protocol.h"

/* All zeros is no relay. */
struct cli_relay {
    pid_t pid;
    int fd;
};

/* Call it on the main thread, with CLI_RELAY_FENCE blocked.  'argv' is COMMAND's, and the end of
 * our own.  After a failure there is no relay. */
void cli_relay_start(struct cli_relay *relay, pid_t command, char **argv);

/* Hands over a signal that we have got.  False if there is no relay to take it. */
bool cli_relay_report(const struct cli_relay *relay, const struct signalfd_siginfo *info);

/* Ends the relay and waits for it.  Do so before COMMAND is reaped, when its pid can become
 * another's. */
void cli_relay_stop(struct cli_relay *relay);
