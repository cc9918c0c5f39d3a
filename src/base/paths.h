/* Paths and directories.  The directories of an output are made, and taken back if it fails, by the
 * rules of safe_open.h. */
#pragma once

#include "base/error.h"
#include "base/names.h"

/* The value of an environment variable, or 'otherwise' if it is unset or empty. */
const char *dps_getenv_or(const char *variable, const char *otherwise);

/* Adds the names in a directory, but for "." and "..", with their numbers in numerical order.
 * Returns 0 or a negative errno. */
int dps_directory_list(int dir_fd, dps_names *names);

/* Whether one of the words in 'endings' follows its last dot, in any case. */
bool dps_path_has_ending(const char *path, const char *endings);

/* Returns BASENAME.NUMBER.ENDING, for the caller to free; NULL without memory. */
char *dps_path_temporary_name(const char *path, const char *ending);

/* Makes the directories that lead to the last slash of 'path', and adds the new ones to 'made'. */
int dps_paths_make_parents(dps_names *made, const char *path, struct dps_error *err);

/* rename(), which replaces a link at 'to' rather than follow it. */
int dps_paths_rename(const char *from, const char *to, struct dps_error *err);

/* Removes a file or an empty directory, if it can. */
void dps_paths_remove(const char *path);

/* Removes the files and the empty directories among 'made', the last first. */
void dps_paths_take_back(const dps_names *made);
