/* What dpscope and its signal relay agree on.
 *
 * The relay starts with every signal blocked, COMMAND's pid as its argument, and a SOCK_SEQPACKET
 * socket as its standard input.  dpscope sends there, as a struct signalfd_siginfo, each signal
 * that it has got for COMMAND, and each CLI_RELAY_FENCE. */
#pragma once

#include <signal.h>

/* The name of its file and of its process, in which a search for "dpscope" must find nothing. */
#define CLI_RELAY_NAME "signal-relay"

/* The relay sends this to dpscope, with a signal's number as its value.  The kernel hands out a
 * real-time signal after the standard ones, so when it comes back, all that dpscope had got before
 * it has been reported, however long dpscope was stopped or busy. */
#define CLI_RELAY_FENCE SIGRTMIN
