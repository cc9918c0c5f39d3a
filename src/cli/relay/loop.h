/* What the signal relay's process runs. */
#pragma once

#include <sys/types.h>

/* The process must have been set up as protocol.h says.  Returns its exit status when dpscope has
 * gone. */
int cli_relay_loop(pid_t command);
