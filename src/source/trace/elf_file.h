/* Opens ELF files, and finds their sections and their separate debug files, on this host only. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdbool.h>

struct dps_elf {
    int fd;
    Elf *elf;
    bool has_frames; /* A section .debug_frame, which is read when first needed. */
    Dwarf *dwarf;
};

/* Opens a regular file for reading, by the rules of base/safe_open.h, and nothing else: opening a
 * device may have effects.  Returns a descriptor or a negative errno. */
int dps_open_regular(int at, const char *path);

/* Like dps_open_regular(), but follows anybody's symbolic links.  It is for a file that runs
 * anyway: COMMAND, or one in /proc/PID. */
int dps_open_executed(const char *path);

/* The section of that name that has contents, or NULL.  'elf' and 'header' may be NULL. */
Elf_Scn *dps_elf_section(Elf *elf, const char *name, GElf_Shdr *header);

/* Looks for the debug file of 'elf', which lies at 'path', by build id and then by debug link.
 * Leaves 'found' alone unless a file is proven to belong to 'elf'. */
void dps_debug_file_find(Elf *elf, const char *path, struct dps_elf *found);
