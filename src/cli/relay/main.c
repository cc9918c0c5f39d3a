/* The signal relay as a program of its own.  pidof and killall can find processes by their file,
 * and a signal to every dpscope must not look like one to the whole group. */
#include <stdlib.h>

#include "cli/relay/loop.h"

int main(int argc, char **argv)
{
    pid_t command = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    return command > 0 ? cli_relay_loop(command) : EXIT_FAILURE;
}
