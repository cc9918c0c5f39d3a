/* What holds at each instruction of a classic BPF program, whatever the packet is. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct dps_filter_value {
    bool is_constant;
    bool is_from_mac; /* On some path, it was computed from a MAC address. */
    bool is_port;     /* On some path, it is a port as it was loaded. */
    uint32_t constant;
};

/* Of the moment before the instruction runs. */
struct dps_filter_facts {
    bool is_reached;
    uint32_t n_present; /* Earlier loads have shown that the frame has this many bytes. */
    struct dps_filter_value a, x, scratch[BPF_MEMWORDS];
};

/* A load from the packet, or of what the kernel knows about it. */
struct dps_filter_load {
    unsigned size;
    uint32_t offset;
    bool is_indexed;   /* X, which is not constant, adds to the offset. */
    bool is_ancillary; /* The offset is one of SKF_AD_*. */
};

/* Fills in the facts of each instruction, which must be zeros.  Returns -EINVAL for a program that
 * loops or is malformed. */
int dps_filter_find_facts(const struct sock_fprog *program, struct dps_filter_facts *facts,
                          struct dps_error *err);

/* Returns false if the instruction is no such load. */
bool dps_filter_load_of(const struct sock_filter *insn, const struct dps_filter_facts *facts,
                        struct dps_filter_load *load);
