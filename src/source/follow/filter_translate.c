/* Offsets in a classic program count from the Ethernet header.  The view holds that header, and
 * the rest is read where it is: through a cast, or else from a copy of the first bytes. */
#include "source/follow/filter_translate.h"

#include "source/follow/filter_view.h"

#define VIEW_AT(member) ((int)offsetof(struct dps_filter_view, member))
#define SCRATCH_AT(index) (VIEW_AT(scratch) + 4 * (int)(index))
#define ADDRESS_BYTES (2 * ETH_ALEN)
#define USUAL_IPV4_HEADER_BYTES 20

/* No packet is as long, and the verifier takes no greater offsets. */
#define MAX_OFFSET (1U << 28)

_Static_assert(VIEW_AT(window) - VIEW_AT(addresses) == ETH_HLEN && VIEW_AT(window) % 8 == 0,
               "the window continues the Ethernet header, and is aligned");
_Static_assert(DPS_FILTER_SCRATCH_WORDS == BPF_MEMWORDS, "the view has all scratch memory");

/* A call overwrites R0 to R5. */
enum {
    R0,
    R1,
    R2,
    R3,
    VIEW = BPF_REG_6,
    A,
    X,
    WINDOW, /* With a cast: the network header. */
};

/* Label N is that of the classic instruction N. */
struct translator {
    struct dps_assembler as;
    struct dps_filter_cast cast;
    unsigned n_window; /* How many bytes from the network header on the window has. */
    size_t no_match;
    size_t too_short; /* Takes in R0 how many bytes from the network header on were needed. */
    size_t done;
};

#define EMIT(insn) dps_asm_emit(&t->as, insn)
#define JUMP(condition, label) dps_asm_jump(&t->as, condition, label)
#define GOTO(label) dps_asm_goto(&t->as, label)
#define NEW_LABEL() dps_asm_new_label(&t->as)
#define PLACE(label) dps_asm_place(&t->as, label)

/* Turns the address in R1 into a pointer in R0.  The verifier makes a move of the call. */
static void cast_address(struct translator *t)
{
    EMIT(ALU64_IMM(BPF_MOV, R2, t->cast.type));
    EMIT(CALL_KFUNC(t->cast.function));
}

/* Copies from the address in R3. */
static void copy_to_view(struct translator *t, int place, unsigned size)
{
    EMIT(ALU64_REG(BPF_MOV, R1, VIEW));
    EMIT(ALU64_IMM(BPF_ADD, R1, place));
    EMIT(ALU64_IMM(BPF_MOV, R2, size));
    EMIT(CALL_HELPER(BPF_FUNC_probe_read_kernel));
}

/* Loads a big-endian number into R0, 'piece' bytes at a time: the verifier allows no unaligned load
 * from the stack.  It overwrites R2. */
static void load_number(struct translator *t, int base, int place, unsigned size, unsigned piece)
{
    for (unsigned done = 0; done < size; done += piece) {
        int part = done ? R2 : R0;
        EMIT(LOAD(piece, part, base, place + (int)done));
        if (piece > 1)
            EMIT(FROM_BIG_ENDIAN(part, piece));
        if (done) {
            EMIT(ALU32_IMM(BPF_LSH, R0, 8 * piece));
            EMIT(ALU32_REG(BPF_OR, R0, R2));
        }
    }
}

static void load_from_view(struct translator *t, int place, unsigned size)
{
    unsigned piece = size;
    while (place % (int)piece)
        piece /= 2;
    load_number(t, VIEW, place, size, piece);
}

/* Goes on only if as many bytes as R0 says can be read from the network header on. */
static void require_bytes(struct translator *t)
{
    EMIT(LOAD(8, R1, VIEW, VIEW_AT(readable)));
    JUMP(IF64_REG(R1, BPF_JSLT, R0), t->too_short);
}

/* Loads into R0 what is R3 bytes behind the start of the network header. */
static void load_anywhere(struct translator *t, unsigned size)
{
    EMIT(LOAD(8, R1, VIEW, VIEW_AT(network)));
    if (t->cast.function) {
        EMIT(ALU64_REG(BPF_ADD, R1, R3));
        cast_address(t);
        load_number(t, R0, 0, size, size);
    } else {
        EMIT(ALU64_REG(BPF_ADD, R3, R1));
        copy_to_view(t, VIEW_AT(fetched), size);
        load_from_view(t, VIEW_AT(fetched), size);
    }
}

/* Loads into R0 from a constant offset, which is all in the Ethernet header or all behind it. */
static void load_fixed(struct translator *t, uint32_t offset, unsigned size)
{
    int in_network = (int)offset - ETH_HLEN;
    if (in_network + (int)size > (int)t->n_window) {
        EMIT(ALU64_IMM(BPF_MOV, R3, in_network));
        load_anywhere(t, size);
    } else if (in_network >= 0 && t->cast.function) {
        load_number(t, WINDOW, in_network, size, size);
    } else {
        load_from_view(t, VIEW_AT(window) + in_network, size);
    }
}

/* Loads into R0 from X + 'offset', which is behind the Ethernet header. */
static void load_indexed(struct translator *t, uint32_t offset, unsigned size)
{
    size_t beyond_window = NEW_LABEL(), loaded = NEW_LABEL();
    EMIT(ALU64_REG(BPF_MOV, R3, X));
    EMIT(ALU64_IMM(BPF_ADD, R3, (int)offset - ETH_HLEN));
    if (!t->cast.function && t->n_window >= size) {
        JUMP(IF64_IMM(R3, BPF_JGT, t->n_window - size), beyond_window);
        EMIT(ALU64_REG(BPF_ADD, R3, VIEW));
        load_number(t, R3, VIEW_AT(window), size, 1);
        GOTO(loaded);
    }
    PLACE(beyond_window);
    load_anywhere(t, size);
    PLACE(loaded);
}

/* Loads into R0 the byte at X + 'offset', which may be in the Ethernet header or behind it. */
static void load_indexed_byte(struct translator *t, uint32_t offset)
{
    size_t in_network = NEW_LABEL(), in_view = NEW_LABEL(), loaded = NEW_LABEL();
    EMIT(ALU64_REG(BPF_MOV, R3, X));
    EMIT(ALU64_IMM(BPF_ADD, R3, offset));
    JUMP(IF64_IMM(R3, BPF_JGE, ETH_HLEN), in_network);
    EMIT(LOAD(8, R1, VIEW, VIEW_AT(mac)));
    JUMP(IF64_IMM(R1, BPF_JNE, 0), in_view);
    JUMP(IF64_IMM(R3, BPF_JLT, ADDRESS_BYTES), t->no_match);
    PLACE(in_view);
    EMIT(ALU64_REG(BPF_ADD, R3, VIEW));
    EMIT(LOAD(1, R0, R3, VIEW_AT(addresses)));
    GOTO(loaded);

    PLACE(in_network);
    EMIT(ALU64_IMM(BPF_SUB, R3, ETH_HLEN));
    load_anywhere(t, 1);
    PLACE(loaded);
}

/* For a load that the end of the Ethernet header may divide. */
static void load_bytewise(struct translator *t, const struct dps_filter_load *load, int to)
{
    EMIT(ALU32_IMM(BPF_MOV, to, 0));
    for (unsigned i = 0; i < load->size; i++) {
        if (load->is_indexed)
            load_indexed_byte(t, load->offset + i);
        else
            load_fixed(t, load->offset + i, 1);
        EMIT(ALU32_IMM(BPF_LSH, to, 8));
        EMIT(ALU32_REG(BPF_OR, to, R0));
    }
}

static void load_from_packet(struct translator *t, const struct dps_filter_load *load,
                             const struct dps_filter_facts *facts, int to)
{
    if (load->offset > MAX_OFFSET) {
        GOTO(t->no_match);
        return;
    }
    uint32_t end = load->offset + load->size;
    if (load->is_indexed || end > DPS_MAX(facts->n_present, ETH_HLEN)) {
        EMIT(ALU64_IMM(BPF_MOV, R0, (int)end - ETH_HLEN));
        if (load->is_indexed)
            EMIT(ALU64_REG(BPF_ADD, R0, X));
        require_bytes(t);
    }
    if (load->offset < ETH_HLEN && (load->is_indexed || end > ETH_HLEN)) {
        load_bytewise(t, load, to);
        return;
    }
    if (load->is_indexed)
        load_indexed(t, load->offset, load->size);
    else
        load_fixed(t, load->offset, load->size);
    EMIT(ALU32_REG(BPF_MOV, to, R0));
}

static bool load_ancillary(struct translator *t, uint32_t which, int to)
{
    switch (which) {
    case SKF_AD_PROTOCOL:
        load_number(t, VIEW, VIEW_AT(ethertype), 2, 2);
        EMIT(ALU32_REG(BPF_MOV, to, R0));
        return true;
    case SKF_AD_PKTTYPE:
        EMIT(LOAD(1, to, VIEW, VIEW_AT(packet_type)));
        return true;
    case SKF_AD_IFINDEX:
        EMIT(LOAD(4, to, VIEW, VIEW_AT(ifindex)));
        return true;
    case SKF_AD_VLAN_TAG:
        EMIT(LOAD(2, to, VIEW, VIEW_AT(vlan_tci)));
        return true;
    case SKF_AD_VLAN_TAG_PRESENT:
        EMIT(LOAD(1, to, VIEW, VIEW_AT(has_vlan_tag)));
        return true;
    default:
        return false;
    }
}

static bool translate_load(struct translator *t, const struct sock_filter *insn,
                           const struct dps_filter_facts *facts)
{
    int to = BPF_CLASS(insn->code) == BPF_LD ? A : X;
    struct dps_filter_load load;
    if (dps_filter_load_of(insn, facts, &load)) {
        if (!load.is_ancillary)
            load_from_packet(t, &load, facts, to);
        else if (!load_ancillary(t, load.offset, to))
            return false;
    }
    switch (BPF_MODE(insn->code)) {
    case BPF_IMM:
        EMIT(ALU32_IMM(BPF_MOV, to, insn->k));
        return true;
    case BPF_MEM:
        EMIT(LOAD(4, to, VIEW, SCRATCH_AT(insn->k)));
        return true;
    case BPF_LEN:
        EMIT(LOAD(8, to, VIEW, VIEW_AT(length)));
        EMIT(ALU32_IMM(BPF_ADD, to, ETH_HLEN));
        return true;
    case BPF_MSH:
        EMIT(ALU32_IMM(BPF_AND, to, 0xf));
        EMIT(ALU32_IMM(BPF_LSH, to, 2));
        return true;
    default:
        return BPF_MODE(insn->code) == BPF_ABS || BPF_MODE(insn->code) == BPF_IND;
    }
}

/* As in a socket's filter, a division by zero is no match, and a shift is modulo 32. */
static void translate_arithmetic(struct translator *t, const struct sock_filter *insn)
{
    int op = BPF_OP(insn->code);
    bool divides = op == BPF_DIV || op == BPF_MOD, shifts = op == BPF_LSH || op == BPF_RSH;
    if (op == BPF_NEG) {
        EMIT(ALU32_IMM(BPF_NEG, A, 0));
    } else if (BPF_SRC(insn->code) == BPF_X) {
        if (divides)
            JUMP(IF32_IMM(X, BPF_JEQ, 0), t->no_match);
        EMIT(ALU32_REG(op, A, X));
    } else if (divides && !insn->k) {
        GOTO(t->no_match);
    } else {
        EMIT(ALU32_IMM(op, A, shifts ? insn->k % 32 : insn->k));
    }
}

static int opposite_of(int op)
{
    return op == BPF_JEQ ? BPF_JNE : op == BPF_JGT ? BPF_JLE : BPF_JLT;
}

static void translate_jump(struct translator *t, const struct sock_filter *insn,
                           const struct dps_filter_facts *facts, size_t next)
{
    int op = BPF_OP(insn->code);
    if (op == BPF_JA) {
        GOTO(next + insn->k);
        return;
    }
    size_t taken = next + insn->jt, otherwise = next + insn->jf;
    bool is_with_x = BPF_SRC(insn->code) == BPF_X;

    /* A missing address equals nothing and has no bit set.  libpcap writes "less" as "not greater
     * or equal", so neither outcome of such a test is safe. */
    if (facts->a.is_from_mac || (is_with_x && facts->x.is_from_mac)) {
        EMIT(LOAD(8, R1, VIEW, VIEW_AT(mac)));
        JUMP(IF64_IMM(R1, BPF_JEQ, 0), op == BPF_JEQ || op == BPF_JSET ? otherwise : t->no_match);
    }
    if (taken == next && op != BPF_JSET) {
        op = opposite_of(op);
        taken = otherwise;
        otherwise = next;
    }
    JUMP(is_with_x ? IF32_REG(A, op, X) : IF32_IMM(A, op, insn->k), taken);
    if (otherwise != next)
        GOTO(otherwise);
}

static bool translate_insn(struct translator *t, const struct sock_filter *insn,
                           const struct dps_filter_facts *facts, size_t index)
{
    switch (BPF_CLASS(insn->code)) {
    case BPF_LD:
    case BPF_LDX:
        return translate_load(t, insn, facts);
    case BPF_ST:
    case BPF_STX:
        EMIT(STORE(4, VIEW, SCRATCH_AT(insn->k), BPF_CLASS(insn->code) == BPF_ST ? A : X));
        return true;
    case BPF_ALU:
        translate_arithmetic(t, insn);
        return true;
    case BPF_JMP:
        translate_jump(t, insn, facts, index + 1);
        return true;
    case BPF_RET:
        if (BPF_RVAL(insn->code) == BPF_A)
            JUMP(IF32_IMM(A, BPF_JEQ, 0), t->no_match);
        EMIT(ALU64_IMM(BPF_MOV, R0, BPF_RVAL(insn->code) == BPF_A || insn->k ? MATCH : NO_MATCH));
        GOTO(t->done);
        return true;
    default:
        EMIT(BPF_MISCOP(insn->code) == BPF_TAX ? ALU32_REG(BPF_MOV, X, A)
                                               : ALU32_REG(BPF_MOV, A, X));
        return true;
    }
}

/* Older verifiers want them written even where the packet has none. */
static void fetch_addresses(struct translator *t)
{
    size_t fetched = NEW_LABEL();
    for (int at = 0; at < ADDRESS_BYTES; at += 2)
        EMIT(STORE(2, VIEW, VIEW_AT(addresses) + at, A));
    int address = t->cast.function ? R1 : R3;
    EMIT(LOAD(8, address, VIEW, VIEW_AT(mac)));
    JUMP(IF64_IMM(address, BPF_JEQ, 0), fetched);
    if (t->cast.function) {
        cast_address(t);
        for (int at = 0; at < ADDRESS_BYTES; at += 2) {
            EMIT(LOAD(2, R1, R0, at));
            EMIT(STORE(2, VIEW, VIEW_AT(addresses) + at, R1));
        }
    } else {
        copy_to_view(t, VIEW_AT(addresses), ADDRESS_BYTES);
    }
    PLACE(fetched);
}

/* The copy may go beyond a short packet, since a buffer has more than a window after its tail.  No
 * load gets at those bytes. */
static void open_window(struct translator *t)
{
    if (t->cast.function) {
        EMIT(LOAD(8, R1, VIEW, VIEW_AT(network)));
        cast_address(t);
        EMIT(ALU64_REG(BPF_MOV, WINDOW, R0));
    } else {
        EMIT(LOAD(8, R3, VIEW, VIEW_AT(network)));
        copy_to_view(t, VIEW_AT(window), t->n_window);
    }
}

/* Clears the registers and the scratch memory, and fetches what the program's loads need. */
static void start(struct translator *t, const struct sock_fprog *program,
                  const struct dps_filter_facts *facts)
{
    bool needs_addresses = false;
    uint64_t scratch_read = 0;
    for (size_t i = 0; i < program->len; i++) {
        const struct sock_filter *insn = &program->filter[i];
        struct dps_filter_load load;
        if (!facts[i].is_reached)
            continue;
        if (BPF_CLASS(insn->code) <= BPF_LDX && BPF_MODE(insn->code) == BPF_MEM)
            scratch_read |= DPS_BIT(insn->k);
        if (!dps_filter_load_of(insn, &facts[i], &load) || load.is_ancillary)
            continue;
        needs_addresses |= load.offset < (load.is_indexed ? ETH_HLEN : ADDRESS_BYTES);
        int64_t end = (int64_t)load.offset + load.size - ETH_HLEN +
                      (load.is_indexed ? USUAL_IPV4_HEADER_BYTES : 0);
        if (end > t->n_window && end <= DPS_FILTER_WINDOW)
            t->n_window = (unsigned)end;
    }
    EMIT(ALU32_IMM(BPF_MOV, A, 0));
    EMIT(ALU32_IMM(BPF_MOV, X, 0));
    DPS_EACH_BIT (index, scratch_read)
        EMIT(STORE(4, VIEW, SCRATCH_AT(index), A));
    if (needs_addresses)
        fetch_addresses(t);
    if (t->n_window)
        open_window(t);
}

static void finish(struct translator *t)
{
    PLACE(t->too_short);
    EMIT(LOAD(8, R1, VIEW, VIEW_AT(length)));
    JUMP(IF64_REG(R1, BPF_JSLT, R0), t->no_match);
    EMIT(ALU64_IMM(BPF_MOV, R0, UNJUDGED));
    GOTO(t->done);
    PLACE(t->no_match);
    EMIT(ALU64_IMM(BPF_MOV, R0, NO_MATCH));
    GOTO(t->done);
}

static int translate(struct translator *t, const struct sock_fprog *program,
                     const struct dps_filter_facts *facts, ptrdiff_t resume, struct dps_error *err)
{
    for (size_t i = 0; i < program->len; i++)
        NEW_LABEL();
    t->no_match = NEW_LABEL();
    t->too_short = NEW_LABEL();
    t->done = NEW_LABEL();
    dps_asm_place_outside(&t->as, t->done, resume);

    start(t, program, facts);
    for (size_t i = 0; i < program->len; i++) {
        PLACE(i);
        if (facts[i].is_reached && !translate_insn(t, &program->filter[i], &facts[i], i))
            return dps_reject(err, -EINVAL, "the filter loads offset %#x, which only a socket has",
                              program->filter[i].k);
    }
    finish(t);
    if (t->as.failed)
        return dps_no_memory(err);
    if (t->as.insns.n > DPS_FILTER_MAX_INSNS)
        return dps_reject(err, -EINVAL,
                          "the filter is too long: it takes %zu instructions, and there is room "
                          "for %d (try 'net' or 'portrange')",
                          t->as.insns.n, DPS_FILTER_MAX_INSNS);
    dps_asm_link(&t->as);
    return 0;
}

int dps_filter_translate(const struct sock_fprog *program, const struct dps_filter_facts *facts,
                         struct dps_filter_cast cast, size_t resume, dps_bpf_insns *out,
                         struct dps_error *err)
{
    struct translator t = { .cast = cast };
    int rc = translate(&t, program, facts, (ptrdiff_t)resume - (ptrdiff_t)out->n, err);
    if (!rc && !dps_array_extend(out, &t.as.insns))
        rc = dps_no_memory(err);
    dps_asm_free(&t.as);
    return rc;
}
