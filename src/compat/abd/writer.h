/* Writes frames as the JSON files of ABD's monitoring package (docs/from/abd.md).  Samples go to
 * disk as they come; memory goes with the number of processes and programs. */
#pragma once

#include "base/names.h"
#include "metric/frame.h"

/* Sets of files. */
enum {
    DPS_ABD_CPU = 1,  /* cpu_monitoring_<ts>.json, cpu_summary_<ts>.json and cpu_monitor_*.json */
    DPS_ABD_EBPF = 2, /* ebpf_monitor_<ts>.json and ebpf_summary_<ts>.json */
};

struct dps_abd_writer;

/* 'directory' is borrowed, and made if need be.  'check_path', unless NULL, may refuse the path of
 * a file before any has its name.  Returns NULL if memory ran out. */
struct dps_abd_writer *dps_abd_writer_new(const char *directory,
                                          int (*check_path)(const char *path,
                                                            struct dps_error *err));

/* Takes back all that an unfinished writer made.  Takes NULL. */
void dps_abd_writer_free(struct dps_abd_writer *writer);

/* Takes every frame of a recording, in order.  After a failure the writer can only be freed. */
int dps_abd_writer_add(struct dps_abd_writer *writer, const struct dps_frame *frame,
                       struct dps_error *err);

/* Gives the files their names: all of them, or none.  A set whose sources were not recorded is left
 * out, and if that leaves nothing the result is -ENODATA. */
int dps_abd_writer_finish(struct dps_abd_writer *writer, struct dps_error *err);

/* After finishing: the paths written, each file of samples before its summary; and their sets. */
const dps_names *dps_abd_writer_paths(const struct dps_abd_writer *writer);
unsigned dps_abd_writer_sets(const struct dps_abd_writer *writer);
