/* Which program a process runs, without its arguments, which may hold passwords.
 *
 * The first word of a command line will not do: a program may write a title over it, as
 * setproctitle() does ("postgres: alice shop"), and a path may have blanks. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* The kernel's limit on a process's name. */
#define DPS_PROCESS_NAME_LEN 15

/* Leaves in 'path' the path of the program or script of the process called 'name', or failing that
 * the name; nothing if the process has ended.  Without 'reads_exe' it uses only what every user can
 * read. */
void dps_program_path(pid_t pid, const char *name, bool reads_exe, struct dps_buf *path);

/* The length of a title's first word, which ends before a blank or "=", or after ":". */
size_t dps_title_word_len(const char *title);

/* Perl, Node.js and others give a process the start of its title as its name.  This cuts such a
 * 'name' to its first word, and leaves any other whole.  'text' is scratch. */
void dps_program_cut_title(pid_t pid, char *name, struct dps_buf *text);
