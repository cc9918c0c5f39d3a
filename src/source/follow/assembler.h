/* Builds a stretch of eBPF whose jumps go forward, to labels.  It leaves out what cannot be
 * reached, which the verifier would refuse. */
#pragma once

#include <linux/bpf.h>

#include "base/array.h"

struct dps_asm_label {
    ptrdiff_t place;
    bool is_used;
};

typedef DPS_ARRAY(struct bpf_insn) dps_bpf_insns;

/* All zeros is an empty one.  Running out of memory sets 'failed'. */
struct dps_assembler {
    dps_bpf_insns insns;
    DPS_ARRAY(struct dps_asm_label) labels;
    DPS_ARRAY(size_t) targets; /* For each instruction, the label that it jumps to. */
    bool is_unreachable, failed;
};

/* Labels are numbered from 0, in the order in which they are made. */
size_t dps_asm_new_label(struct dps_assembler *as);
void dps_asm_place(struct dps_assembler *as, size_t label);

/* For code around this stretch.  'place' counts from the first instruction here. */
void dps_asm_place_outside(struct dps_assembler *as, size_t label, ptrdiff_t place);

void dps_asm_emit(struct dps_assembler *as, struct bpf_insn insn);
void dps_asm_jump(struct dps_assembler *as, struct bpf_insn condition, size_t label);
void dps_asm_goto(struct dps_assembler *as, size_t label);

/* Fills in the jumps.  None may go further than 32767 instructions. */
void dps_asm_link(struct dps_assembler *as);
void dps_asm_free(struct dps_assembler *as);

#define DPS_INSN(opcode, dst, src, offset, value) \
    ((struct bpf_insn){ (opcode), (dst), (src), (int16_t)(offset), (int32_t)(value) })

/* 'op' is BPF_MOV, BPF_ADD and so on.  Those on 32 bits clear the upper half. */
#define ALU64_IMM(op, dst, value) DPS_INSN(BPF_ALU64 | (op) | BPF_K, dst, 0, 0, value)
#define ALU64_REG(op, dst, src) DPS_INSN(BPF_ALU64 | (op) | BPF_X, dst, src, 0, 0)
#define ALU32_IMM(op, dst, value) DPS_INSN(BPF_ALU | (op) | BPF_K, dst, 0, 0, value)
#define ALU32_REG(op, dst, src) DPS_INSN(BPF_ALU | (op) | BPF_X, dst, src, 0, 0)
#define FROM_BIG_ENDIAN(dst, n_bytes) \
    DPS_INSN(BPF_ALU | BPF_END | BPF_FROM_BE, dst, 0, 0, 8 * (n_bytes))

#define WIDTH(n_bytes) \
    ((n_bytes) == 8 ? BPF_DW : (n_bytes) == 4 ? BPF_W : (n_bytes) == 2 ? BPF_H : BPF_B)
#define LOAD(n_bytes, dst, base, offset) \
    DPS_INSN(BPF_LDX | BPF_MEM | WIDTH(n_bytes), dst, base, offset, 0)
#define STORE(n_bytes, base, offset, src) \
    DPS_INSN(BPF_STX | BPF_MEM | WIDTH(n_bytes), base, src, offset, 0)

#define SKIP(n_insns) DPS_INSN(BPF_JMP | BPF_JA, 0, 0, n_insns, 0)
#define CALL_HELPER(id) DPS_INSN(BPF_JMP | BPF_CALL, 0, 0, 0, id)
#define CALL_KFUNC(btf_id) DPS_INSN(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 0, btf_id)

/* The conditions of dps_asm_jump().  'op' is BPF_JEQ, BPF_JSLT and so on. */
#define IF64_IMM(dst, op, value) DPS_INSN(BPF_JMP | (op) | BPF_K, dst, 0, 0, value)
#define IF64_REG(dst, op, src) DPS_INSN(BPF_JMP | (op) | BPF_X, dst, src, 0, 0)
#define IF32_IMM(dst, op, value) DPS_INSN(BPF_JMP32 | (op) | BPF_K, dst, 0, 0, value)
#define IF32_REG(dst, op, src) DPS_INSN(BPF_JMP32 | (op) | BPF_X, dst, src, 0, 0)
