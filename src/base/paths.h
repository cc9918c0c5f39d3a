/* The paths of outputs.  Directories are made, and taken back if an output fails, by the rules of
 * safe_open.h. */
#pragma once

#include "base/error.h"
#include "base/names.h"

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
