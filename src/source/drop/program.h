/* Loads the BPF programs of drops.bpf.c, and maps their table into our memory.  They count in the
 * kernel, so a flood of drops fills no buffer. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "source/drop/slots.h"

struct dps_drop_program {
    struct drops_bpf *bpf;
    struct bpf_program *loaded;
    DPS_ARRAY(uint64_t) per_cpu; /* Room for one value of the map of reasons. */

    /* These are NULL if the kernel can count only by reason, and 'places_error' says why. */
    struct dps_drop_index *index;
    struct dps_drop_slot *slots;
    __u64 *counts; /* DPS_DROP_SLOTS of them for each stripe. */
    size_t n_stripes;
    int places_error;
};

/* Call dps_drop_program_close() even after a failure. */
int dps_drop_program_open(struct dps_drop_program *program, struct dps_error *err);
void dps_drop_program_close(struct dps_drop_program *program);

/* Calls 'take' for each reason with drops that are in no slot, with their number since the start.
 * It returns false if memory ran out. */
int dps_drop_program_read_unplaced(struct dps_drop_program *program,
                                   bool (*take)(void *context, uint32_t reason, uint64_t total),
                                   void *context, struct dps_error *err);

/* The drops that interrupted the counting of another on their CPU, and so were not counted. */
uint64_t dps_drop_program_missed(const struct dps_drop_program *program);
