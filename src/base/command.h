/* Which file a user's COMMAND means. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* What execvp() is going to run.  Returns -ENOENT or -EACCES if that is going to fail. */
int dps_command_find(const char *name, char path[PATH_MAX]);

/* If the program at 'path' is a script, replaces 'path' with that of its interpreter.  After
 * "#!/usr/bin/env", that is the program which env runs. */
bool dps_command_find_interpreter(char path[PATH_MAX]);
