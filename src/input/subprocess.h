/* Runs another program on some bytes. */
#pragma once

#include <sys/types.h>

#include "base/slice.h"
#include "input/bytes.h"

/* Looks for 'argv[0]' in PATH, and waits for it.  If we are privileged, another user's program is
 * -EPERM.  Returns -ECHILD if it ran and failed; 'err' then has the first line of its stderr.  Call
 * dps_loaded_free() even after a failure. */
int dps_subprocess_run(char *const *argv, struct dps_slice input, struct dps_loaded *output,
                       struct dps_error *err);

/* Whether a child of ours is such a program, and so not one of COMMAND's orphans. */
bool dps_subprocess_has_pid(pid_t pid);
