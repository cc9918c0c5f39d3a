#include "source/trace/decode.h"

#include <capstone.h>

struct dps_x86 {
    csh handle;
    cs_insn *insn;
};

struct dps_x86 *dps_x86_new(void)
{
    struct dps_x86 *x86 = calloc(1, sizeof *x86);
    if (x86 && !cs_open(CS_ARCH_X86, CS_MODE_64, &x86->handle) &&
        !cs_option(x86->handle, CS_OPT_DETAIL, CS_OPT_ON) && (x86->insn = cs_malloc(x86->handle)))
        return x86;
    dps_x86_free(x86);
    return NULL;
}

void dps_x86_free(struct dps_x86 *x86)
{
    if (x86 && x86->insn)
        cs_free(x86->insn, 1);
    if (x86 && x86->handle)
        cs_close(&x86->handle);
    free(x86);
}

/* The bytes of an instruction, parted by what the kernel looks at. */
struct encoding {
    const uint8_t *opcode;
    size_t n_left;
    bool is_locked_or_far; /* Prefixes that uprobes refuse. */
    bool is_resized, is_repeated, is_untracked;
};

static bool is_among(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

static struct encoding take_apart(const uint8_t *bytes, size_t size)
{
    struct encoding parts = { bytes, size };
    for (; parts.n_left > 1; parts.opcode++, parts.n_left--) {
        uint8_t byte = *parts.opcode;
        if ((byte & 0xf0) != 0x40 &&
            !is_among(byte, "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"))
            break;
        parts.is_locked_or_far |= is_among(byte, "\x26\x2e\x36\x3e\x67\xf0");
        parts.is_resized |= byte == 0x66;
        parts.is_repeated |= byte == 0xf2 || byte == 0xf3;
        parts.is_untracked |= byte == 0x3e;
    }
    return parts;
}

static bool is_vector(const struct encoding *parts)
{
    return is_among(*parts->opcode, "\x62\xc4\xc5");
}

/* Beyond what the kernel refuses, we avoid: vector instructions and 0x90, which some kernels
 * mistake for jumps and no-ops; long no-ops, which new ones turn into calls; and whatever would
 * notice the single step or the copy that it runs in. */
static bool takes_probe(const struct encoding *parts, const struct dps_insn *insn)
{
    uint8_t first = parts->opcode[0];
    if (parts->is_locked_or_far || is_vector(parts) ||
        (parts->is_resized && insn->flow != DPS_FLOW_PLAIN))
        return false;
    if (first == 0x0f)
        return parts->n_left > 1 && parts->opcode[1] >= 0x10 &&
               !is_among(parts->opcode[1], "\x1f\x34\x35");
    if (parts->is_repeated && first >= 0xa4 && first <= 0xaf)
        return false;
    return !is_among(first, "\x6c\x6d\x6e\x6f\x8e\x8f\x90\x9b\x9c\x9d\xc7\xca\xcb\xcc\xcd\xce\xcf"
                            "\xd5\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xf1\xf4\xfa\xfb") ||
           (first == 0xc7 && parts->n_left > 1 && parts->opcode[1] != 0xf8);
}

static enum dps_control_flow flow_of(const struct encoding *parts, int8_t *condition)
{
    uint8_t first = parts->opcode[0], second = parts->n_left > 1 ? parts->opcode[1] : 0;
    int extension = first == 0xff ? second >> 3 & 7 : 0;
    if ((first & 0xf0) == 0x70 || (first == 0x0f && (second & 0xf0) == 0x80)) {
        *condition = (int8_t)((first == 0x0f ? second : first) & 0xf);
        return DPS_FLOW_BRANCH;
    }
    if ((first >= 0xe0 && first <= 0xe3) || (first == 0xc7 && second == 0xf8))
        return DPS_FLOW_BRANCH; /* loop, jrcxz, xbegin */
    if (first == 0xe8 || extension == 2)
        return DPS_FLOW_CALL;
    if (first == 0xe9 || first == 0xeb || extension == 4)
        return DPS_FLOW_JUMP;
    if (first == 0xc2 || first == 0xc3)
        return DPS_FLOW_RETURN;
    if (extension == 3 || extension == 5 || is_among(first, "\xca\xcb\xcf"))
        return DPS_FLOW_UNKNOWN; /* Far jumps: data, most likely. */
    return first == 0xf4 || (first == 0x0f && second == 0x0b) ? DPS_FLOW_STOP : DPS_FLOW_PLAIN;
}

/* False if it is not one that we can read. */
static bool find_register(x86_reg name, int8_t *number)
{
    static const x86_reg saved[] = {
        X86_REG_R15, X86_REG_R14, X86_REG_R13, X86_REG_R12,        X86_REG_RBP, X86_REG_RBX,
        X86_REG_R11, X86_REG_R10, X86_REG_R9,  X86_REG_R8,         X86_REG_RAX, X86_REG_RCX,
        X86_REG_RDX, X86_REG_RSI, X86_REG_RDI, [19] = X86_REG_RSP,
    };
    *number = DPS_NO_REGISTER;
    for (size_t i = 0; name != X86_REG_INVALID && i < DPS_COUNT(saved); i++) {
        if (saved[i] == name)
            *number = (int8_t)i;
    }
    return name == X86_REG_INVALID || *number != DPS_NO_REGISTER;
}

static void read_destination(const cs_x86_op *op, struct dps_insn *insn)
{
    struct dps_trace_operand *operand = &insn->operand;
    operand->index = DPS_NO_REGISTER;
    if (op->type == X86_OP_IMM) {
        insn->target = (uint64_t)op->imm;
    } else if (op->type == X86_OP_REG) {
        insn->has_operand = find_register(op->reg, &operand->base);
    } else if (op->mem.base == X86_REG_RIP) {
        insn->slot = insn->address + insn->size + (uint64_t)op->mem.disp;
    } else {
        operand->is_pointer = true;
        operand->displacement = (int32_t)op->mem.disp;
        operand->shift = (int8_t)__builtin_ctz((unsigned)op->mem.scale | 8);
        insn->has_operand = op->mem.segment != X86_REG_FS && op->mem.segment != X86_REG_GS &&
                            find_register(op->mem.base, &operand->base) &&
                            find_register(op->mem.index, &operand->index);
    }
}

static void describe(const cs_insn *decoded, struct dps_insn *insn)
{
    const cs_x86 *detail = &decoded->detail->x86;
    struct encoding parts = take_apart(decoded->bytes, decoded->size);
    insn->size = (uint8_t)decoded->size;
    insn->flow = flow_of(&parts, &insn->condition);
    insn->is_filler =
        decoded->id == X86_INS_NOP || decoded->id == X86_INS_INT3 || decoded->id == X86_INS_ENDBR64;
    insn->takes_probe = takes_probe(&parts, insn);
    insn->stays_inside = parts.is_untracked && *parts.opcode == 0xff;
    insn->keeps_sp = insn->is_filler || is_vector(&parts) || parts.is_repeated ||
                     decoded->detail->x86.prefix[0] == X86_PREFIX_LOCK;

    bool leads_away =
        insn->flow == DPS_FLOW_CALL || insn->flow == DPS_FLOW_JUMP || insn->flow == DPS_FLOW_BRANCH;
    if (leads_away && detail->op_count)
        read_destination(&detail->operands[0], insn);
    for (const cs_x86_op *op = detail->operands; op < detail->operands + detail->op_count; op++) {
        if (op->type == X86_OP_REG && (op->reg == X86_REG_RSP || op->reg == X86_REG_ESP))
            insn->keeps_sp = false;
        if (op->type == X86_OP_MEM && op->mem.base == X86_REG_RIP)
            insn->data = insn->address + insn->size + (uint64_t)op->mem.disp;
        else if (op->type == X86_OP_MEM && op->mem.base == X86_REG_INVALID && leads_away)
            insn->data = (uint64_t)op->mem.disp;
    }
}

/* The length of a vector instruction, or 0 for any other.  Capstone 4 lacks many of them and gives
 * some a wrong length, but their encoding is regular. */
static size_t vector_size(const uint8_t *bytes, size_t n)
{
    struct encoding parts = take_apart(bytes, DPS_MIN(n, 5));
    const uint8_t *at = parts.opcode, *end = bytes + n;
    if (!is_vector(&parts) || end - at < 3)
        return 0;
    int map = at[0] == 0xc5 ? 1 : at[1] & (at[0] == 0x62 ? 0x07 : 0x1f);
    at += at[0] == 0xc5 ? 2 : at[0] == 0xc4 ? 3 : 4;
    if (at >= end || map == 0 || map == 4 || map > 6)
        return 0;
    uint8_t opcode = *at++;
    if (map == 1 && opcode == 0x77)
        return (size_t)(at - bytes); /* vzeroupper */
    if (at >= end)
        return 0;
    int mode = *at >> 6, base = *at++ & 7;
    if (mode != 3 && base == 4)
        base = at < end ? *at++ & 7 : 5;
    size_t size = (size_t)(at - bytes) + (mode == 1                           ? 1
                                          : mode == 2 || (!mode && base == 5) ? 4
                                                                              : 0);
    size += map == 3 || (map == 1 && is_among(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6"));
    return size <= n ? size : 0;
}

bool dps_decode_x86(struct dps_x86 *x86, const struct dps_buf *code, uint64_t address,
                    dps_insns *insns)
{
    for (size_t at = 0; at < code->len;) {
        struct dps_insn insn = { address + at, DPS_FLOW_UNKNOWN, 1, DPS_NO_CONDITION };
        const uint8_t *bytes = (const uint8_t *)code->data + at;
        size_t n_left = code->len - at, size = vector_size(bytes, n_left);
        uint64_t next = insn.address;
        if (cs_disasm_iter(x86->handle, &bytes, &n_left, &next, x86->insn) &&
            (!size || size == x86->insn->size)) {
            describe(x86->insn, &insn);
        } else if (size) {
            insn.flow = DPS_FLOW_PLAIN;
            insn.size = (uint8_t)size;
            insn.keeps_sp = true;
        }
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
