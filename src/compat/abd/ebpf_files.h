/* ABD's eBPF files. */
#pragma once

#include "compat/abd/folder.h"

struct dps_abd_ebpf;

/* NULL if memory ran out. */
struct dps_abd_ebpf *dps_abd_ebpf_new(struct dps_abd_folder *folder);
void dps_abd_ebpf_free(struct dps_abd_ebpf *ebpf);

int dps_abd_ebpf_add(struct dps_abd_ebpf *ebpf, const struct dps_frame *frame,
                     struct dps_error *err);

/* Completes the files, if there was a sample for them. */
int dps_abd_ebpf_finish(struct dps_abd_ebpf *ebpf, struct dps_error *err);
