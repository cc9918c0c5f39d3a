/* Machine instructions, as far as they matter for placing probes. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/buf.h"

enum dps_control_flow {
    DPS_FLOW_PLAIN,
    DPS_FLOW_CALL,
    DPS_FLOW_JUMP,
    DPS_FLOW_BRANCH, /* A jump under a condition. */
    DPS_FLOW_RETURN,
    DPS_FLOW_STOP,
    DPS_FLOW_UNKNOWN, /* Bytes that do not decode, or that are most likely data. */
};

#define DPS_NO_REGISTER (-1)
#define DPS_NO_CONDITION (-1)

/* Where an indirect jump leads: to base + (index << shift) + displacement, or to the pointer that
 * is stored there.  Registers are numbers of words in the kernel's struct pt_regs. */
struct dps_trace_operand {
    int32_t displacement;
    int8_t base, index, shift;
    bool is_pointer;
};

struct dps_insn {
    uint64_t address;
    enum dps_control_flow flow;
    uint8_t size;
    int8_t condition;

    /* A call or a jump has a 'target', a 'slot' or an 'operand', unless we cannot tell where it
     * leads. */
    uint64_t target;
    uint64_t slot; /* The address of a pointer, as in the GOT. */
    bool has_operand;
    struct dps_trace_operand operand;

    uint64_t data;    /* An address that the instruction names and may read. */
    bool is_notrack;  /* Compilers put this prefix on the indirect jump of a switch. */
    bool is_nop;      /* A no-op, endbr64, or padding. */
    bool takes_probe; /* The kernel accepts a probe here, and is known to run it faithfully. */
    bool keeps_sp;    /* It is known to leave the stack pointer alone. */

    /* sites.c sets these as it follows a function's jumps. */
    bool is_reached, is_jumped_to;
    struct dps_insn *next_to_follow;
};

typedef DPS_ARRAY(struct dps_insn) dps_insns;

#define DPS_UNKNOWN_INSN(at, n_bytes)             \
    ((struct dps_insn){ .address = (at),          \
                        .flow = DPS_FLOW_UNKNOWN, \
                        .size = (n_bytes),        \
                        .condition = DPS_NO_CONDITION })

/* These append the instructions of 'code', and are false if memory ran out. */
bool dps_decode_x86(const struct dps_buf *code, uint64_t address, dps_insns *insns);
bool dps_decode_arm64(const struct dps_buf *code, uint64_t address, dps_insns *insns);

/* Whether a conditional jump of x86 is taken, given its condition code and RFLAGS. */
bool dps_condition_holds(int condition, uint64_t flags);
