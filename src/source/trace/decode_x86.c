/* Zydis decodes x86-64.  This file adds what is particular to uprobes. */
#include "source/trace/decode.h"

#include <Zydis/Zydis.h>

static bool is_among(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* The kernel looks at the bytes, so a prefix counts even where the CPU ignores it. */
static bool has_prefix(const ZydisDecodedInstruction *decoded, const char *set)
{
    for (int i = 0; i < decoded->raw.prefix_count; i++) {
        if (is_among(decoded->raw.prefixes[i].value, set))
            return true;
    }
    return false;
}

/* The kernel refuses segment and lock prefixes, branches of 16 bits, and I/O and system
 * instructions.  Beyond those we avoid: vector instructions and 0x90, which some kernels mistake
 * for jumps and no-ops; long no-ops, which new ones turn into calls; and whatever would notice the
 * single step or the copy that it runs in. */
static bool takes_probe(const ZydisDecodedInstruction *decoded, enum dps_control_flow flow)
{
    uint8_t opcode = decoded->opcode;
    if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
        has_prefix(decoded, "\x26\x2e\x36\x3e\x67\xf0") ||
        (flow != DPS_FLOW_PLAIN && has_prefix(decoded, "\x66")))
        return false;
    if (decoded->opcode_map == ZYDIS_OPCODE_MAP_0F)
        return opcode >= 0x10 && !is_among(opcode, "\x1f\x34\x35");
    if (decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return true;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
        (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP && has_prefix(decoded, "\xf2\xf3")))
        return false;
    return !is_among(opcode, "\x6c\x6d\x6e\x6f\x8e\x8f\x90\x9b\x9c\x9d\xca\xcb\xcc\xcd\xce\xcf"
                             "\xd5\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xf1\xf4\xfa\xfb");
}

static enum dps_control_flow flow_of(const ZydisDecodedInstruction *decoded)
{
    /* A program has no use for far branches or iret, so these bytes are most likely data. */
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        (decoded->meta.category == ZYDIS_CATEGORY_RET && decoded->mnemonic != ZYDIS_MNEMONIC_RET))
        return DPS_FLOW_UNKNOWN;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return DPS_FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return DPS_FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return DPS_FLOW_RETURN;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD2:
        return DPS_FLOW_STOP;
    default:
        return decoded->raw.imm[0].is_relative ? DPS_FLOW_BRANCH : DPS_FLOW_PLAIN;
    }
}

/* Gives the register's word in struct pt_regs.  False if the handler cannot read it there. */
static bool find_register(ZydisRegister name, int8_t *word)
{
    /* In the order of the encoding: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15. */
    static const int8_t words[] = { 10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0 };
    bool is_saved = ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_GPR64;
    *word = is_saved ? words[ZydisRegisterGetId(name)] : DPS_NO_REGISTER;
    return is_saved || name == ZYDIS_REGISTER_NONE;
}

static void read_destination(const ZydisDecodedOperand *op, struct dps_insn *insn)
{
    struct dps_trace_operand *operand = &insn->operand;
    uint64_t next = insn->address + insn->size;
    operand->index = DPS_NO_REGISTER;
    if (op->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        insn->target = next + op->imm.value.u;
    } else if (op->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        insn->has_operand = find_register(op->reg.value, &operand->base);
    } else if (op->mem.base == ZYDIS_REGISTER_RIP) {
        insn->slot = next + (uint64_t)op->mem.disp.value;
    } else {
        operand->is_pointer = true;
        operand->displacement = (int32_t)op->mem.disp.value;
        operand->shift = (int8_t)(op->mem.scale ? __builtin_ctz(op->mem.scale) : 0);
        insn->has_operand = op->mem.segment != ZYDIS_REGISTER_FS &&
                            op->mem.segment != ZYDIS_REGISTER_GS &&
                            find_register(op->mem.base, &operand->base) &&
                            find_register(op->mem.index, &operand->index);
        if (op->mem.base == ZYDIS_REGISTER_NONE)
            insn->data = (uint64_t)op->mem.disp.value;
    }
}

static void describe(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                     struct dps_insn *insn)
{
    insn->size = decoded->length;
    insn->flow = flow_of(decoded);
    /* The opcodes of loop, jrcxz and xbegin are above those of Jcc, and hold no condition. */
    if (insn->flow == DPS_FLOW_BRANCH && decoded->opcode < 0x90)
        insn->condition = (int8_t)(decoded->opcode & 0xf);
    insn->is_nop = decoded->mnemonic == ZYDIS_MNEMONIC_NOP ||
                   decoded->mnemonic == ZYDIS_MNEMONIC_INT3 ||
                   decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    insn->takes_probe = takes_probe(decoded, insn->flow);
    insn->is_notrack = decoded->attributes & ZYDIS_ATTRIB_HAS_NOTRACK;
    insn->keeps_sp = insn->is_nop || decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
                     has_prefix(decoded, "\xf0\xf2\xf3");

    if (insn->flow == DPS_FLOW_CALL || insn->flow == DPS_FLOW_JUMP || insn->flow == DPS_FLOW_BRANCH)
        read_destination(&operands[0], insn);
    for (const ZydisDecodedOperand *op = operands; op < operands + decoded->operand_count; op++) {
        if (op->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (op->reg.value == ZYDIS_REGISTER_RSP || op->reg.value == ZYDIS_REGISTER_ESP))
            insn->keeps_sp = false;
        if (op->type == ZYDIS_OPERAND_TYPE_MEMORY && op->mem.base == ZYDIS_REGISTER_RIP)
            insn->data = insn->address + insn->size + (uint64_t)op->mem.disp.value;
    }
}

bool dps_decode_x86(const struct dps_buf *code, uint64_t address, dps_insns *insns)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < code->len;) {
        struct dps_insn insn = DPS_UNKNOWN_INSN(address + at, 1);
        ZydisDecodedInstruction decoded;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        if (ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code->data + at, code->len - at, &decoded,
                                                operands)))
            describe(&decoded, operands, &insn);
        if (!dps_array_push(insns, insn))
            return false;
        at += insn.size;
    }
    return true;
}

bool dps_condition_holds(int condition, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1,
         overflow = flags >> 11 & 1, less = sign != overflow;
    const bool tests[] = { overflow, carry, zero, carry || zero, sign, parity, less, less || zero };
    return tests[condition >> 1] != (condition & 1);
}
