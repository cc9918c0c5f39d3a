/* The files of one export.  They have no name until all are whole. */
#pragma once

#include "base/aside.h"
#include "base/names.h"
#include "metric/frame.h"
#include "render/output.h"

enum dps_abd_file {
    DPS_ABD_FILE_CPU,
    DPS_ABD_FILE_CPU_SUMMARY,
    DPS_ABD_FILE_EBPF,
    DPS_ABD_FILE_EBPF_SUMMARY,
    DPS_ABD_FILE_SYSTEM,
    DPS_ABD_FILE_CORES,
    DPS_ABD_FILE_PROCESSES,
    DPS_ABD_N_FILES,
};

/* Start from zeros, and set 'directory' and 'check_path'. */
struct dps_abd_folder {
    const char *directory;
    int (*check_path)(const char *path, struct dps_error *err); /* May be NULL. */
    struct dps_span span;                                       /* Of the frames so far. */

    struct dps_output files[DPS_ABD_N_FILES];
    char *names[DPS_ABD_N_FILES]; /* For messages; NULL while the file is not open. */
    dps_names made;               /* The directories to take back after a failure. */
    dps_names paths;              /* The files that have their names. */
    dps_asides replaced;          /* The files that had those names before. */
    bool is_published;
};

/* Starts a file with the brace of its one object and, unless it is a summary, the array of its
 * records. */
int dps_abd_folder_open(struct dps_abd_folder *folder, enum dps_abd_file file,
                        struct dps_error *err);

/* Starts the next object in that array on a line of its own. */
int dps_abd_folder_next(struct dps_abd_folder *folder, enum dps_abd_file file,
                        struct dps_error *err);

/* Closes the object of each file, and names it. */
int dps_abd_folder_publish(struct dps_abd_folder *folder, struct dps_error *err);

/* Removes all that was made and puts back what that replaced, unless it was published. */
void dps_abd_folder_close(struct dps_abd_folder *folder);
