/* ABD's eBPF files. */
#pragma once

#include "compat/abd/folder.h"
#include "compat/abd/pick.h"
#include "series/zeros.h"

/* All zeros, but for the folder, is a fresh one. */
struct dps_abd_ebpf {
    struct dps_intervals intervals;
    const struct dps_table *table; /* Of the latest block. */
    uint64_t ns, runs;             /* The masks of its two counters. */
    struct dps_abd_folder *folder;
    struct dps_note_index holders;
    struct dps_zeros zeros;
    struct dps_intern names;
    DPS_MAP(struct dps_abd_program) programs; /* By id. */
    struct dps_span span;                     /* Of the samples. */
    int64_t interval_ns;
    uint64_t n_samples;
};

void dps_abd_ebpf_free(struct dps_abd_ebpf *ebpf);

int dps_abd_ebpf_add(struct dps_abd_ebpf *ebpf, const struct dps_frame *frame,
                     struct dps_error *err);

/* Completes the files, if there was a sample for them. */
int dps_abd_ebpf_finish(struct dps_abd_ebpf *ebpf, struct dps_error *err);
