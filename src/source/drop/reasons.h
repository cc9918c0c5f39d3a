/* Counts the packets that the kernel drops, by reason, with the BPF program of reasons.bpf.c on
 * skb:kfree_skb.  It counts in the kernel, so a flood of drops fills no buffer. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "metric/block.h"

struct dps_drop_reasons {
    struct reasons_bpf *bpf;
    DPS_ARRAY(uint64_t) per_cpu; /* Room for one value of the map. */

    DPS_MAP(struct dps_drop_reason) known; /* By the kernel's number. */
    struct dps_block expected;             /* The named reasons that have not occurred yet. */
    size_t n_listed; /* How many of 'known' have been considered for 'expected'. */
};

/* Call dps_drop_reasons_close() even after a failure. */
int dps_drop_reasons_open(struct dps_drop_reasons *reasons, struct dps_error *err);
void dps_drop_reasons_close(struct dps_drop_reasons *reasons);

/* Sets a row of 'block' for each reason that has occurred.  A new one is born at 'previous_ns'. */
int dps_drop_reasons_read(struct dps_drop_reasons *reasons, struct dps_block *block,
                          int64_t previous_ns, struct dps_error *err);

/* The drops that interrupted the counting of another on their CPU, and so have no reason. */
uint64_t dps_drop_reasons_missed(const struct dps_drop_reasons *reasons);
