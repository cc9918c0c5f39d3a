/* ABD's CPU files.  A record gathers the cpu, memory and process frames of one tick. */
#pragma once

#include "compat/abd/folder.h"

struct dps_abd_cpu;

/* NULL if memory ran out. */
struct dps_abd_cpu *dps_abd_cpu_new(struct dps_abd_folder *folder);
void dps_abd_cpu_free(struct dps_abd_cpu *cpu);

int dps_abd_cpu_add(struct dps_abd_cpu *cpu, const struct dps_frame *frame, struct dps_error *err);

/* Completes the files, if there was a sample for them. */
int dps_abd_cpu_finish(struct dps_abd_cpu *cpu, struct dps_error *err);
