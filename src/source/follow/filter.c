#include "source/follow/filter.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/array.h"
#include "source/follow/filter_pcap.h"
#include "source/follow/filter_text.h"
#include "source/follow/filter_translate.h"
#include "source/follow/filter_view.h"

/* libpcap's optimizer takes seconds for more. */
#define MAX_TEXT_BYTES 8192

struct dps_packet_filter {
    struct sock_fprog program;
    struct dps_filter_facts *facts; /* Of each instruction. */
};

static int compile(const char *typed, struct sock_fprog *program, struct dps_error *err)
{
    const struct dps_module *module = NULL;
    int rc = dps_module_load("follow", &module, err);
    if (rc)
        return rc;

    struct dps_buf clean = { 0 }, lifted = { 0 };
    dps_filter_text_clean(typed, &clean);
    dps_filter_text_lift_vlan(dps_buf_str(&clean), &lifted);
    const char *text = dps_buf_str(&lifted);
    if (clean.failed || lifted.failed)
        rc = dps_no_memory(err);
    else if (clean.len > MAX_TEXT_BYTES)
        rc = dps_reject(err, -EINVAL, "the filter is too long: it has %zu bytes, and may have %d",
                        clean.len, MAX_TEXT_BYTES);
    else
        rc = ((const struct dps_pcap_module *)module)->compile(text, program, err);
    dps_buf_free(&clean);
    dps_buf_free(&lifted);
    return rc;
}

/* It tries both ways to read a packet, so that a filter which one kernel takes suits all. */
static int check(struct dps_packet_filter *filter, struct dps_error *err)
{
    filter->facts = calloc(filter->program.len, sizeof *filter->facts);
    if (!filter->facts)
        return dps_no_memory(err);
    int rc = dps_filter_find_facts(&filter->program, filter->facts, err);
    for (int32_t id = 0; id <= 1 && !rc; id++)
        rc = dps_filter_translate(&filter->program, filter->facts,
                                  (struct dps_filter_cast){ id, id }, NULL, err);
    return rc;
}

int dps_packet_filter_new(const char *text, struct dps_packet_filter **filterp,
                          struct dps_error *err)
{
    struct dps_packet_filter *filter = calloc(1, sizeof *filter);
    if (!filter)
        return dps_no_memory(err);
    int rc = compile(text, &filter->program, err) ?: check(filter, err);
    if (rc) {
        dps_packet_filter_free(filter);
        return rc;
    }
    *filterp = filter;
    return 0;
}

void dps_packet_filter_free(struct dps_packet_filter *filter)
{
    if (!filter)
        return;
    free(filter->program.filter);
    free(filter->facts);
    free(filter);
}

bool dps_packet_filter_names_port(const struct dps_packet_filter *filter, uint16_t port)
{
    for (size_t i = 0; i < filter->program.len; i++) {
        const struct sock_filter *insn = &filter->program.filter[i];
        if (insn->code == (BPF_JMP | BPF_JEQ | BPF_K) && insn->k == port &&
            filter->facts[i].a.is_port)
            return true;
    }
    return false;
}

/* Linux has bpf_rdonly_cast() since 6.2.  The verifier allows any load within an array, and this
 * struct starts with one of 65 bytes that uname() keeps from ever changing. */
static struct dps_filter_cast find_cast(const struct btf *kernel)
{
    struct dps_filter_cast cast = {
        .function = btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC),
        .type = btf__find_by_name_kind(kernel, "new_utsname", BTF_KIND_STRUCT),
    };
    return cast.function > 0 && cast.type > 0 ? cast : (struct dps_filter_cast){ 0 };
}

/* Keeps the program's length, so that libbpf's relocations still hold. */
static int patch(struct bpf_program *program, const struct bpf_insn *code, struct dps_error *err)
{
    const struct bpf_insn *insns = bpf_program__insns(program);
    size_t n_insns = bpf_program__insn_cnt(program), at = 0;
    while (at + DPS_FILTER_ROOM <= n_insns &&
           (insns[at].code != (BPF_ALU64 | BPF_MOV | BPF_K) || insns[at].imm != DPS_FILTER_MARKER))
        at++;
    if (at + DPS_FILTER_ROOM > n_insns)
        return 0;

    struct bpf_insn *patched = calloc(n_insns, sizeof *patched);
    if (!patched)
        return dps_no_memory(err);
    memcpy(patched, insns, n_insns * sizeof *patched);
    memcpy(patched + at, code, DPS_FILTER_ROOM * sizeof *patched);
    int rc = bpf_program__set_insns(program, patched, n_insns);
    free(patched);
    return rc ? dps_fail(err, rc, "cannot put the filter into %s", bpf_program__name(program)) : 0;
}

int dps_packet_filter_install(const struct dps_packet_filter *filter, struct bpf_object *object,
                              const struct btf *kernel, struct dps_error *err)
{
    struct bpf_insn *code = calloc(DPS_FILTER_ROOM, sizeof *code);
    if (!code)
        return dps_no_memory(err);
    int rc = dps_filter_translate(&filter->program, filter->facts, find_cast(kernel), code, err);
    for (struct bpf_program *program = bpf_object__next_program(object, NULL); program && !rc;
         program = bpf_object__next_program(object, program))
        rc = patch(program, code, err);
    free(code);
    return rc;
}
