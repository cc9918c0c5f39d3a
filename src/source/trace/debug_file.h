/* Finds the separate debug file of an ELF file, on this host only. */
#pragma once

#include "source/trace/image.h"

/* By build id, or else by the debug link of 'elf', which lies at 'path'.  Leaves 'found' alone
 * unless a file is proven to belong to it. */
void dps_debug_file_find(Elf *elf, const char *path, struct dps_elf *found);

/* Opens a regular file for reading, by the rules of base/safe_open.h, and nothing else: opening a
 * device may have effects.  Returns a descriptor or a negative errno. */
int dps_open_regular(int at, const char *path);

/* The same through anybody's links, for what runs anyway: COMMAND, or a file of /proc/PID. */
int dps_open_executed(const char *path);
