#include "source/drop/reasons.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdio.h>

#include "base/file.h"

#define MOST_REASONS 512
#define REASON_ARGUMENT 2
#define SUBSYSTEM_SHIFT 16

struct dps_drop_reason {
    char name[64];
    struct dps_row *row, *expected;
    bool is_named;
};

/* What a healthy host drops all the time: duplicates, leftovers of closed sockets, and frames that
 * were never meant for it.  Old kernels and many drivers free sent packets as NOT_SPECIFIED. */
static const char routine[] =
    "NOT_SPECIFIED SOCKET_CLOSE QUEUE_PURGE UNIX_DISCONNECT UNIX_SKIP_OOB OTHERHOST "
    "UNHANDLED_PROTO LOCAL_MAC IPV6DISABLED IPV6_NDISC_NS_OTHERHOST TCP_OLD_DATA TCP_OLD_ACK "
    "TCP_OLD_SEQUENCE TCP_INVALID_SEQUENCE TCP_OFOMERGE TCP_RESET TCP_CLOSE TCP_ABORT_ON_DATA "
    "TCP_FLAGS TCP_RFC7323_PAWS_ACK TCP_RFC7323_TW_PAWS";

/* Members of the kernel's enums for which no packet is dropped, besides those that start with _. */
static const char markers[] = "SKB_NOT_DROPPED_YET SKB_CONSUMED MAX SUBSYS_MASK QDISC_DROP_MAX "
                              "OVS_DROP_MAX RX_CONTINUE RX_QUEUED";

static struct dps_drop_reason *add_reason(struct dps_drop_reasons *reasons, uint32_t number,
                                          const char *name)
{
    if (!dps_array_reserve(&reasons->known, reasons->known.n + 1))
        return NULL;
    uint32_t id = dps_intern(&reasons->numbers, DPS_BYTES_OF(number));
    if (id == DPS_NO_ID)
        return NULL;
    struct dps_drop_reason *reason = &reasons->known.at[id];
    if (id == reasons->known.n) {
        reasons->known.n++;
        *reason = (struct dps_drop_reason){ .is_named = name };
        if (name)
            snprintf(reason->name, sizeof reason->name, "%s", name);
        else
            snprintf(reason->name, sizeof reason->name, "%u", number);
    }
    return reason;
}

/* The numbers differ from kernel to kernel. */
static void learn_enum(struct dps_drop_reasons *reasons, const struct btf *btf, const char *name)
{
    int id = btf ? btf__find_by_name_kind(btf, name, BTF_KIND_ENUM) : -ENOENT;
    const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;
    for (int i = 0; type && i < btf_vlen(type); i++) {
        const struct btf_enum *member = &btf_enum(type)[i];
        struct dps_slice word = dps_slice_of(btf__name_by_offset(btf, member->name_off));
        dps_slice_eat(&word, "SKB_DROP_REASON_");
        add_reason(reasons, (uint32_t)member->val, word.at);
    }
}

/* The subsystems with reasons of their own.  Each is a module, or else built in. */
static const struct {
    const char *btf_path, *enum_name;
} subsystems[] = {
    { "/sys/kernel/btf/openvswitch", "ovs_drop_reason" },
    { "/sys/kernel/btf/mac80211", "mac80211_drop_reason" },
};

static void learn_names(struct dps_drop_reasons *reasons)
{
    struct btf *kernel = btf__parse_raw("/sys/kernel/btf/vmlinux");
    learn_enum(reasons, kernel, "skb_drop_reason");
    learn_enum(reasons, kernel, "qdisc_drop_reason");
    for (size_t i = 0; kernel && i < DPS_COUNT(subsystems); i++) {
        struct btf *module = btf__parse_raw_split(subsystems[i].btf_path, kernel);
        learn_enum(reasons, module ?: kernel, subsystems[i].enum_name);
        btf__free(module);
    }
    btf__free(kernel);
}

/* A subsystem's number that has no name yet is of a module that was loaded after our start. Reading
 * the names takes some milliseconds, but only once: from then on the number is known. */
static struct dps_drop_reason *find_reason(struct dps_drop_reasons *reasons, uint32_t number)
{
    if (number >> SUBSYSTEM_SHIFT &&
        dps_intern_find(&reasons->numbers, DPS_BYTES_OF(number)) == DPS_NO_ID)
        learn_names(reasons);
    return add_reason(reasons, number, NULL);
}

#define INSN(code, dst, src, offset, value) ((struct bpf_insn){ code, dst, src, offset, value })
#define MOVE(dst, value) INSN(BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, value)
#define CALL(helper) INSN(BPF_JMP | BPF_CALL, 0, 0, 0, helper)
#define POINT(dst, offset)                                    \
    INSN(BPF_ALU64 | BPF_MOV | BPF_X, dst, BPF_REG_10, 0, 0), \
        INSN(BPF_ALU64 | BPF_ADD | BPF_K, dst, 0, 0, offset)
#define MAP_AND_KEY(fd)                                                                        \
    INSN(BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, fd), INSN(0, 0, 0, 0, 0), \
        POINT(BPF_REG_2, KEY)

/* counts[reason]++, as instructions: it is too small to need a compiler for BPF in the build.  The
 * kernel does not run it within itself on one CPU, and each CPU has its own value. */
static int load_program(int map_fd, bool has_reason)
{
    enum {
        KEY = -4,
        ONE = -16
    };
    /* NOLINTBEGIN(misc-redundant-expression): some of the opcodes' parts are 0. */
    const struct bpf_insn code[] = {
        has_reason ? INSN(BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_6, BPF_REG_1, 8 * REASON_ARGUMENT, 0)
                   : MOVE(BPF_REG_6, -1),
        INSN(BPF_STX | BPF_MEM | BPF_W, BPF_REG_10, BPF_REG_6, KEY, 0),
        MAP_AND_KEY(map_fd),
        CALL(BPF_FUNC_map_lookup_elem),
        INSN(BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 4, 0),
        MOVE(BPF_REG_1, 1),
        INSN(BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_0, BPF_REG_1, 0, BPF_ADD),
        MOVE(BPF_REG_0, 0),
        INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),

        /* If another CPU has added the key meanwhile, this sets only our value of it. */
        INSN(BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, ONE, 1),
        MAP_AND_KEY(map_fd),
        POINT(BPF_REG_3, ONE),
        MOVE(BPF_REG_4, BPF_ANY),
        CALL(BPF_FUNC_map_update_elem),
        MOVE(BPF_REG_0, 0),
        INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
    };
    /* NOLINTEND(misc-redundant-expression) */
    return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "dpscope_drops", "", code, DPS_COUNT(code),
                         NULL);
}

static int attach(struct dps_drop_reasons *reasons, bool has_reason, bool probe)
{
    dps_close(&reasons->program_fd);
    reasons->program_fd = load_program(reasons->map_fd, has_reason);
    if (reasons->program_fd < 0 || probe)
        return DPS_MIN(reasons->program_fd, 0);
    reasons->link_fd = bpf_raw_tracepoint_open("kfree_skb", reasons->program_fd);
    return DPS_MIN(reasons->link_fd, 0);
}

int dps_drop_reasons_open(struct dps_drop_reasons *reasons, bool probe, struct dps_error *err)
{
    *reasons = (struct dps_drop_reasons){ -1, -1, -1 };
    int n_cpus = libbpf_num_possible_cpus();
    if (n_cpus <= 0 || !dps_array_reserve(&reasons->per_cpu, (size_t)n_cpus))
        return dps_no_memory(err);
    reasons->per_cpu.n = (size_t)n_cpus;
    reasons->map_fd = bpf_map_create(BPF_MAP_TYPE_PERCPU_HASH, "dpscope_drops", sizeof(uint32_t),
                                     sizeof(uint64_t), MOST_REASONS, NULL);
    if (reasons->map_fd >= 0 && !probe)
        learn_names(reasons);
    int rc = reasons->map_fd < 0 ? reasons->map_fd : attach(reasons, true, probe);

    /* Before Linux 5.17 the tracepoint has no such argument. */
    if (rc == -EINVAL && reasons->map_fd >= 0 && add_reason(reasons, UINT32_MAX, "NOT_SPECIFIED"))
        rc = attach(reasons, false, probe);
    if (rc)
        dps_fail(err, rc, "cannot count drops by reason");
    if (rc == -EPERM || rc == -EACCES)
        dps_error_remedy(err, "run as root, or with CAP_BPF and CAP_PERFMON");
    return rc;
}

void dps_drop_reasons_close(struct dps_drop_reasons *reasons)
{
    dps_close(&reasons->link_fd);
    dps_close(&reasons->program_fd);
    dps_close(&reasons->map_fd);
    dps_array_free(&reasons->per_cpu);
    dps_intern_free(&reasons->numbers);
    dps_array_free(&reasons->known);
    dps_block_free(&reasons->expected);
}

static struct dps_row *row_of(struct dps_drop_reason *reason, struct dps_block *block,
                              int64_t previous_ns)
{
    const char *name = reason->name;
    if (!reason->row && (reason->row = dps_block_add(block, &name))) {
        reason->row->born_ns = previous_ns;
        reason->row->flags = dps_slice_index(dps_slice_of(name), routine) < 0 ? DPS_ROW_ALERT : 0;
    }
    return reason->row;
}

static int read_counts(struct dps_drop_reasons *reasons, struct dps_block *block,
                       int64_t previous_ns, struct dps_error *err)
{
    uint32_t number;
    for (const uint32_t *last = NULL; !bpf_map_get_next_key(reasons->map_fd, last, &number);
         last = &number) {
        if (bpf_map_lookup_elem(reasons->map_fd, &number, reasons->per_cpu.at))
            return dps_fail(err, -errno, "cannot read the drops");
        uint64_t sum = 0;
        DPS_EACH (count, &reasons->per_cpu)
            sum += *count;
        struct dps_drop_reason *reason = find_reason(reasons, number);
        if (!reason || !row_of(reason, block, previous_ns))
            return dps_no_memory(err);
        dps_values_set(dps_block_values(block, reason->row), 0, sum);
    }
    return 0;
}

static bool can_occur(const struct dps_drop_reason *reason)
{
    return reason->is_named && *reason->name != '_' &&
           dps_slice_index(dps_slice_of(reason->name), markers) < 0;
}

/* With these, /metrics has a series at zero for each reason before its first drop. */
static bool list_expected(struct dps_drop_reasons *reasons, struct dps_block *block)
{
    struct dps_block *expected = &reasons->expected;
    expected->table = block->table;
    block->expected = expected;
    dps_block_begin(expected);
    bool ok = true;
    DPS_EACH (reason, &reasons->known) {
        if (reason->row) {
            dps_block_retire(expected, reason->expected);
            reason->expected = NULL;
        } else if (reason->expected || can_occur(reason)) {
            const char *name = reason->name;
            reason->expected = reason->expected ?: dps_block_add(expected, &name);
            ok &= !!reason->expected;
        }
        if (reason->expected)
            dps_values_set(dps_block_values(expected, reason->expected), 0, 0);
    }
    dps_block_end(expected);
    return ok;
}

int dps_drop_reasons_read(struct dps_drop_reasons *reasons, struct dps_block *block,
                          int64_t previous_ns, struct dps_error *err)
{
    block->expected = NULL;
    return read_counts(reasons, block, previous_ns, err)
               ?: list_expected(reasons, block) ? 0
                                                : dps_no_memory(err);
}

uint64_t dps_drop_reasons_missed(const struct dps_drop_reasons *reasons)
{
    struct bpf_prog_info info = { 0 };
    uint32_t len = sizeof info;
    bpf_obj_get_info_by_fd(reasons->program_fd, &info, &len);
    return info.recursion_misses;
}
