/* Translates classic BPF to eBPF that runs on the view of filter_view.h. */
#pragma once

#include <linux/bpf.h>

#include "source/follow/filter_facts.h"

/* The kernel's BTF ids for plain loads from a packet.  With zeros, a helper reads it. */
struct dps_filter_cast {
    int32_t function; /* bpf_rdonly_cast() */
    int32_t type;     /* A struct that starts with an array of DPS_FILTER_WINDOW bytes or more. */
};

/* Fills all DPS_FILTER_ROOM instructions of 'out', which may be NULL for a trial.  Returns -EINVAL
 * if they are too few, or if the program needs what the view lacks. */
int dps_filter_translate(const struct sock_fprog *program, const struct dps_filter_facts *facts,
                         struct dps_filter_cast cast, struct bpf_insn *out, struct dps_error *err);
