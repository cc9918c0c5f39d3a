/* Decodes arm64.  All instructions have four bytes and few kinds matter, so masks are enough. */
#include "source/trace/decode.h"

#define IS(word, mask, value) (((word) & (mask)) == (value))

/* What the last instructions have put in a register, on the way to a call through the GOT. */
struct held {
    uint64_t page, slot;
};

static uint64_t signed_bits(uint32_t word, int lowest, int n)
{
    uint64_t sign = UINT64_C(1) << (n - 1);
    return ((word >> lowest & (2 * sign - 1)) ^ sign) - sign;
}

static void describe_indirect(uint32_t word, const struct held *held, struct dps_insn *insn)
{
    static const enum dps_control_flow flows[] = { DPS_FLOW_JUMP, DPS_FLOW_CALL, DPS_FLOW_RETURN,
                                                   DPS_FLOW_UNKNOWN };
    int number = (int)(word >> 5 & 31);
    insn->flow = flows[DPS_MIN(word >> 21 & 7, 3)];
    /* Uprobes refuse the forms that authenticate the pointer, such as retaa. */
    insn->takes_probe = IS(word, 0xff9ffc1f, 0xd61f0000);
    if (insn->flow == DPS_FLOW_RETURN)
        return;
    insn->slot = held[number].slot;
    insn->has_operand = !insn->slot;
    insn->operand = (struct dps_trace_operand){ .base = (int8_t)number, .index = DPS_NO_REGISTER };
}

static void describe(uint32_t word, const struct held *held, struct dps_insn *insn)
{
    if (IS(word, 0x7c000000, 0x14000000)) { /* b, bl */
        insn->flow = word >> 31 ? DPS_FLOW_CALL : DPS_FLOW_JUMP;
        insn->target = insn->address + 4 * signed_bits(word, 0, 26);
    } else if (IS(word, 0xff000000, 0x54000000) || IS(word, 0x7c000000, 0x34000000)) {
        bool tests_a_bit = IS(word, 0x7e000000, 0x36000000);
        insn->flow = DPS_FLOW_BRANCH; /* b.cond, cbz, tbz */
        insn->target = insn->address + 4 * signed_bits(word, 5, tests_a_bit ? 14 : 19);
    } else if (IS(word, 0xfe000000, 0xd6000000)) {
        describe_indirect(word, held, insn);
    } else if (IS(word, 0xffe0001f, 0xd4200000) || word < 0x10000) { /* brk, udf */
        insn->flow = DPS_FLOW_STOP;
        insn->takes_probe = false;
    } else if (IS(word, 0x3b000000, 0x18000000)) {
        /* Before Linux 6.12, a probe on the load of a literal reads it wrongly. */
        insn->data = insn->address + 4 * signed_bits(word, 5, 19);
        insn->takes_probe = false;
        insn->keeps_sp = true;
    } else if (IS(word, 0xfe000000, 0xd4000000) || IS(word, 0x3f000000, 0x08000000) ||
               IS(word, 0x3b200c00, 0x19000400)) { /* System, exclusive and copying instructions. */
        insn->is_nop = IS(word, 0xfffff01f, 0xd503201f);
        insn->takes_probe = false;
        /* A trap between an exclusive load and its store would make the store fail for ever. */
        insn->keeps_sp = !IS(word, 0x3f800000, 0x08000000);
    }
}

static void follow_registers(uint32_t word, const struct dps_insn *insn, struct held *held)
{
    uint64_t base = held[word >> 5 & 31].page;
    struct held now = { 0 };
    if (IS(word, 0x9f000000, 0x90000000)) /* adrp */
        now.page = (insn->address & ~UINT64_C(0xfff)) +
                   ((signed_bits(word, 5, 19) << 2 | (word >> 29 & 3)) << 12);
    else if (IS(word, 0xffc00000, 0xf9400000) && base) /* ldr */
        now.slot = base + 8 * (uint64_t)(word >> 10 & 0xfff);
    if (insn->flow != DPS_FLOW_PLAIN)
        memset(held, 0, 32 * sizeof *held);
    else if (!insn->is_nop)
        held[word & 31] = now;
}

bool dps_decode_arm64(const struct dps_buf *code, uint64_t address, dps_insns *insns)
{
    struct held held[32] = { 0 };
    for (size_t at = 0; at < code->len; at += 4) {
        struct dps_insn insn = DPS_UNKNOWN_INSN(address + at, 4);
        uint32_t word;
        if (code->len - at >= sizeof word && address % sizeof word == 0) {
            memcpy(&word, code->data + at, sizeof word);
            insn.flow = DPS_FLOW_PLAIN;
            insn.takes_probe = true;
            describe(word, held, &insn);
            follow_registers(word, &insn, held);
        }
        if (!dps_array_push(insns, insn))
            return false;
    }
    return true;
}
