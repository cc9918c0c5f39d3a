/* COMMAND: forked early, held at a gate until the first sample has been taken, and otherwise left
 * to run as it would without us. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/signalfd.h>

#include "base/error.h"
#include "cli/relay/relay.h"

/* As a shell reports them. */
enum {
    CLI_NOT_EXECUTABLE = 126,
    CLI_NOT_FOUND = 127,
};

struct cli_child {
    char **argv;
    pid_t pid; /* 0 if there is none, or once it has been reaped. */
    int gate_fd;
    struct cli_relay relay;
    int status; /* For our own exit: its status, or 128 and its signal. */
    int signal;
    bool interrupted;           /* Ctrl-C was typed. */
    int64_t user_ns, system_ns; /* With the descendants that were waited for. */
    int64_t max_rss_bytes;      /* Of the largest among those processes. */
};

/* Forks COMMAND, which is to run with the signal mask 'mask'.  With 'stdout_taken' its output goes
 * to stderr.  A failure sets the status. */
int cli_child_fork(struct cli_child *child, char **argv, const sigset_t *mask, bool stdout_taken,
                   struct dps_error *err);

/* Opens the gate, and waits for the exec.  A failure reaps it, and sets the status. */
int cli_child_release(struct cli_child *child, struct dps_error *err);

/* Passes on a signal that we got, unless COMMAND has got it too.  Also takes CLI_RELAY_FENCE. */
void cli_child_forward(struct cli_child *child, const struct signalfd_siginfo *info);

/* Reaps COMMAND's orphans, and says whether COMMAND has ended.  It stays a zombie, so that its
 * final counters can still be read. */
bool cli_child_ended(struct cli_child *child);

/* Waits for COMMAND.  If it is still at the gate, it exits without running. */
void cli_child_reap(struct cli_child *child);

/* If Ctrl-C killed COMMAND, we die of that too: a shell leaves a loop only then. */
void cli_child_share_fate(const struct cli_child *child);
