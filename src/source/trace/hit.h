/* What the tracer shares with its BPF program, handler.bpf.c. */
#pragma once

#include <linux/types.h>

/* The BPF cookie of a probe.  For an indirect jump it holds a struct dps_trace_operand too. */
union dps_probe_cookie {
    struct {
        __u32 site : 16; /* An index into the plan's sites. */
        __u32 is_indirect : 1, is_pointer : 1, shift : 2;
        __s32 base : 6, index : 6;
        __s32 displacement;
    };
    __u64 word;
};

/* The record that the program writes each time that a thread hits a probe. */
struct dps_hit {
    union dps_probe_cookie cookie;
    __u64 sp, ip;
    __u64 value;   /* Where an indirect jump leads, or 0 if unknown; at other sites, the flags. */
    __u64 pointer; /* The address from which such a jump loads its destination, or 0. */
};
