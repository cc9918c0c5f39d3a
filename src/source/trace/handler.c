/* The program is assembled here, since it has a case for each way in which the chosen functions
 * jump indirectly; that also spares the build a compiler for BPF. */
#include "source/trace/handler.h"

#include <bpf/bpf.h>

/* Words of struct pt_regs. */
#if defined(__x86_64__)
enum {
    SAVED_IP = 16,
    SAVED_FLAGS = 18,
    SAVED_SP = 19
};
#else
enum {
    SAVED_SP = 31,
    SAVED_IP = 32,
    SAVED_FLAGS = 33
};
#endif

/* The hit is put together on the stack. */
#define HIT(member) ((int)offsetof(struct dps_hit, member) - (int)sizeof(struct dps_hit))
#define CONTEXT BPF_REG_6
#define CASE BPF_REG_7

struct assembly {
    DPS_ARRAY(struct bpf_insn) code;
    bool failed;
};

static void emit(struct assembly *out, uint8_t code, uint8_t to, uint8_t from, int offset,
                 int value)
{
    out->failed |=
        !dps_array_push(&out->code, (struct bpf_insn){ code, to, from, (int16_t)offset, value });
}

static void with_number(struct assembly *out, uint8_t operation, uint8_t to, int value)
{
    emit(out, BPF_ALU64 | operation, to, 0, 0, value);
}

static void with_register(struct assembly *out, uint8_t operation, uint8_t to, uint8_t from)
{
    emit(out, BPF_ALU64 | BPF_X | operation, to, from, 0, 0);
}

static void load_saved(struct assembly *out, uint8_t to, int word)
{
    if (word == DPS_NO_REGISTER)
        with_number(out, BPF_MOV, to, 0);
    else
        emit(out, BPF_LDX | BPF_MEM | BPF_DW, to, CONTEXT, 8 * word, 0);
}

static void store(struct assembly *out, int place, uint8_t from)
{
    emit(out, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, from, place, 0);
}

static void point_at(struct assembly *out, uint8_t to, int place)
{
    with_register(out, BPF_MOV, to, BPF_REG_10);
    with_number(out, BPF_ADD, to, place);
}

static void call(struct assembly *out, int helper)
{
    emit(out, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

/* Starts what runs only in the case 'number'.  end_case() takes the result. */
static size_t begin_case(struct assembly *out, size_t number)
{
    emit(out, BPF_JMP | BPF_JNE, CASE, 0, 0, (int)number);
    return out->code.n;
}

static void end_case(struct assembly *out, size_t start, int rings_fd)
{
    with_register(out, BPF_MOV, BPF_REG_1, CONTEXT);
    emit(out, BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, rings_fd);
    emit(out, 0, 0, 0, 0, 0);
    emit(out, BPF_ALU | BPF_MOV, BPF_REG_3, 0, 0, (int)BPF_F_CURRENT_CPU);
    point_at(out, BPF_REG_4, HIT(cookie));
    with_number(out, BPF_MOV, BPF_REG_5, sizeof(struct dps_hit));
    call(out, BPF_FUNC_perf_event_output);
    with_number(out, BPF_MOV, BPF_REG_0, 0);
    emit(out, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    if (!out->failed)
        out->code.at[start - 1].off = (int16_t)(out->code.n - start);
}

static void begin_program(struct assembly *out)
{
    static const int copied[][2] = { { SAVED_SP, HIT(sp) },
                                     { SAVED_IP, HIT(ip) },
                                     { SAVED_FLAGS, HIT(value) },
                                     { DPS_NO_REGISTER, HIT(pointer) } };
    with_register(out, BPF_MOV, CONTEXT, BPF_REG_1);
    call(out, BPF_FUNC_get_attach_cookie);
    store(out, HIT(cookie), BPF_REG_0);
    with_register(out, BPF_MOV, CASE, BPF_REG_0);
    with_number(out, BPF_RSH, CASE, 32);
    for (size_t i = 0; i < DPS_COUNT(copied); i++) {
        load_saved(out, BPF_REG_1, copied[i][0]);
        store(out, copied[i][1], BPF_REG_1);
    }
}

static void find_destination(struct assembly *out, const struct dps_trace_operand *operand)
{
    load_saved(out, BPF_REG_3, operand->index);
    with_number(out, BPF_LSH, BPF_REG_3, operand->shift);
    load_saved(out, BPF_REG_1, operand->base);
    with_register(out, BPF_ADD, BPF_REG_3, BPF_REG_1);
    with_number(out, BPF_ADD, BPF_REG_3, operand->displacement);
    if (!operand->is_pointer)
        return store(out, HIT(value), BPF_REG_3);
    store(out, HIT(pointer), BPF_REG_3);
    point_at(out, BPF_REG_1, HIT(value));
    with_number(out, BPF_MOV, BPF_REG_2, sizeof(uint64_t));
    call(out, BPF_FUNC_probe_read_user);
}

int dps_handler_load(const dps_sites *sites, int rings_fd, bool for_multi, uint64_t *cookies)
{
    struct assembly out = { 0 };
    struct dps_intern operands = { 0 };
    begin_program(&out);
    end_case(&out, begin_case(&out, 0), rings_fd);
    for (size_t i = 0; i < sites->n; i++) {
        cookies[i] = i;
        if (sites->at[i].exit != DPS_EXIT_INDIRECT)
            continue;
        size_t n_known = operands.keys.n;
        uint64_t id = dps_intern(&operands, DPS_BYTES_OF(sites->at[i].operand));
        out.failed |= id == DPS_NO_ID;
        cookies[i] |= (id + 1) << 32;
        if (id == n_known) {
            size_t start = begin_case(&out, id + 1);
            find_destination(&out, &sites->at[i].operand);
            end_case(&out, start, rings_fd);
        }
    }
    with_number(&out, BPF_MOV, BPF_REG_0, 0);
    emit(&out, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);

    struct bpf_prog_load_opts opts = {
        .sz = sizeof opts,
        .expected_attach_type = for_multi ? DPS_ATTACH_UPROBE_MULTI : 0,
    };
    /* The kernel keeps its perf rings for programs under that licence. */
    int fd = out.failed ? -ENOMEM
                        : bpf_prog_load(BPF_PROG_TYPE_KPROBE, "dpscope_calls", "GPL", out.code.at,
                                        out.code.n, &opts);
    dps_array_free(&out.code);
    dps_intern_free(&operands);
    return fd;
}
