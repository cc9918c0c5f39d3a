/* Translates classic BPF to eBPF that runs on the view of filter_view.h. */
#pragma once

#include "source/follow/assembler.h"
#include "source/follow/filter_facts.h"

/* Enough for 100 IPv6 hosts, or 100 IPv4 hosts with a port each. */
#define DPS_FILTER_MAX_INSNS 16384

/* The kernel's BTF ids for plain loads from a packet.  With zeros, a helper reads it. */
struct dps_filter_cast {
    int32_t function; /* bpf_rdonly_cast() */
    int32_t type;     /* A struct that starts with an array of DPS_FILTER_WINDOW bytes or more. */
};

/* Appends the translation to 'out'.  It ends with a jump to the instruction 'resume' there. Returns
 * -EINVAL if it is too long, or if the program needs what the view lacks. */
int dps_filter_translate(const struct sock_fprog *program, const struct dps_filter_facts *facts,
                         struct dps_filter_cast cast, size_t resume, dps_bpf_insns *out,
                         struct dps_error *err);
