/* Steps from a frame to its caller's, given a thread's registers and a copy of its stack. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Registers by their DWARF numbers, and which of them perf is to sample. */
#if defined(__x86_64__)
enum {
    DPS_REG_FP = 6,
    DPS_REG_SP = 7,
    DPS_REG_PC = 16,
    DPS_N_REGS
};
#define DPS_SAMPLED_REGS UINT64_C(0xff01ff)
#elif defined(__aarch64__)
enum {
    DPS_REG_FP = 29,
    DPS_REG_SP = 31,
    DPS_REG_PC = 32,
    DPS_N_REGS
};
#define DPS_SAMPLED_REGS UINT64_C(0x1ffffffff)
#else
#error "the tracer needs x86-64 or arm64: configure with -Dtrace=disabled"
#endif

struct dps_unwinder {
    uint64_t regs[DPS_N_REGS];
    uint64_t known;       /* A bit for each register whose value is known. */
    bool was_interrupted; /* The program counter is not a return address. */

    const char *stack;
    uint64_t stack_start, stack_size;
};

enum dps_unwind_step {
    DPS_STEP_CALLER,
    DPS_STEP_OUTERMOST,
    DPS_STEP_FAILED,
};

/* 'sampled' has the registers in perf's order. */
void dps_unwind_begin(struct dps_unwinder *unwinder, const uint64_t *sampled, const char *stack,
                      uint64_t stack_size);

/* An address within the instruction that the present frame is at. */
uint64_t dps_unwind_address(const struct dps_unwinder *unwinder);

/* Moves to the caller's frame.  If 'frame' is NULL, it follows the frame pointer. */
enum dps_unwind_step dps_unwind_step(struct dps_unwinder *unwinder, Dwarf_Frame *frame);
