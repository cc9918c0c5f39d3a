#include "source/follow/filter.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/array.h"
#include "source/follow/filter_pcap.h"
#include "source/follow/filter_text.h"
#include "source/follow/filter_translate.h"
#include "source/follow/filter_view.h"

/* The time of libpcap's optimizer grows with the cube: it is a second for 200 ports. */
#define MAX_TERMS 256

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
    size_t n_terms = dps_filter_text_count_terms(dps_buf_str(&clean));
    if (clean.failed || lifted.failed)
        rc = dps_no_memory(err);
    else if (n_terms > MAX_TERMS)
        rc = dps_reject(
            err, -EINVAL,
            "the filter is too long: it has %zu terms, and may have %d (try 'net' or 'portrange')",
            n_terms, MAX_TERMS);
    else
        rc = ((const struct dps_pcap_module *)module)->compile(text, program, err);
    dps_buf_free(&clean);
    dps_buf_free(&lifted);
    return rc;
}

/* It tries both ways to read a packet, so that a filter which one kernel takes suits all. */
static int check(struct dps_packet_filter *filter, struct dps_error *err)
{
    filter->facts = calloc(filter->program.len ?: 1, sizeof *filter->facts);
    if (!filter->facts)
        return dps_no_memory(err);
    int rc = dps_filter_find_facts(&filter->program, filter->facts, err);
    dps_bpf_insns trial = { 0 };
    for (int32_t id = 0; id <= 1 && !rc; id++)
        rc = dps_filter_translate(&filter->program, filter->facts,
                                  (struct dps_filter_cast){ id, id }, 0, &trial, err);
    dps_array_free(&trial);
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

static bool is_placeholder(const struct bpf_insn *insn)
{
    return insn->code == (BPF_ALU64 | BPF_MOV | BPF_K) && insn->imm == DPS_FILTER_MARKER;
}

/* The filter goes behind the program's own instructions, which stay where libbpf's relocations
 * expect them.  Room among those would cost the verifier time even if it were not used. */
static int append_filter(const struct dps_packet_filter *filter, struct dps_filter_cast cast,
                         struct bpf_program *program, struct dps_error *err)
{
    const struct bpf_insn *own = bpf_program__insns(program);
    size_t n_own = bpf_program__insn_cnt(program), at = 0;
    while (at < n_own && !is_placeholder(&own[at]))
        at++;
    if (at == n_own)
        return 0;
    const char *name = bpf_program__name(program);
    if (n_own - at + DPS_FILTER_MAX_INSNS > INT16_MAX)
        return dps_reject(err, -ERANGE, "%s is too long for a jump to its filter", name);

    dps_bpf_insns insns = { 0 };
    if (!dps_array_reserve(&insns, n_own))
        return dps_no_memory(err);
    memcpy(insns.at, own, n_own * sizeof *own);
    insns.n = n_own;
    insns.at[at] = SKIP(n_own - (at + 1));
    int rc = dps_filter_translate(&filter->program, filter->facts, cast, at + 1, &insns, err);
    if (!rc && bpf_program__set_insns(program, insns.at, insns.n))
        rc = dps_fail(err, -errno, "cannot put the filter into %s", name);
    dps_array_free(&insns);
    return rc;
}

int dps_packet_filter_install(const struct dps_packet_filter *filter, struct bpf_object *object,
                              const struct btf *kernel, struct dps_error *err)
{
    struct dps_filter_cast cast = find_cast(kernel);
    int rc = 0;
    for (struct bpf_program *program = bpf_object__next_program(object, NULL); program && !rc;
         program = bpf_object__next_program(object, program))
        rc = append_filter(filter, cast, program, err);
    return rc;
}
