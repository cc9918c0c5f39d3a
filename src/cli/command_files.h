/* Finds the files that COMMAND uses, as far as its command line shows them, so that no output
 * replaces one.  same_file.h does the comparing. */
#pragma once

#include "base/error.h"

/* Declares COMMAND's program, its interpreters, its standard input, and the existing files that its
 * arguments name. */
int cli_declare_command(char *const *argv, struct dps_error *err);
