#include "source/follow/program.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <malloc.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "source/common/libbpf_quiet.h"

/* After the types that it names. */
#include <follow.bpf.skel.h>

/* A run may begin with this many seconds' worth of packets at once. */
#define BURST_NS (5 * DPS_SECOND)

#define RECORDS_A_DRAIN 50000

static bool has_tracepoint(const struct btf *kernel, const char *type)
{
    return btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0;
}

static int configure(struct follow_bpf *bpf, const struct dps_packet_filter *filter, uint64_t rate,
                     struct dps_error *err)
{
    struct stat pid_namespace;
    if (stat("/proc/self/ns/pid", &pid_namespace))
        return dps_fail(err, -errno, "cannot read /proc/self/ns/pid");
    bpf->rodata->dpscope_pid_namespace = (__u32)pid_namespace.st_ino;
    bpf->rodata->dpscope_interval_ns = DPS_SECOND / rate;
    bpf->rodata->dpscope_burst_ns = BURST_NS;

    struct btf *kernel = btf__parse_raw("/sys/kernel/btf/vmlinux");
    if (!kernel)
        return dps_reject(err, -ESRCH,
                          "cannot follow packets: the kernel has no BTF (needs "
                          "CONFIG_DEBUG_INFO_BTF, and /sys/kernel/btf/vmlinux)");
    bpf_program__set_autoload(bpf->progs.dpscope_socket,
                              has_tracepoint(kernel, "btf_trace_sk_data_ready"));
    bpf_program__set_autoload(bpf->progs.dpscope_reader,
                              has_tracepoint(kernel, "btf_trace_sock_recv_length"));
    bpf->rodata->dpscope_has_cast =
        btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC) > 0;
    bpf_program__set_autoattach(bpf->progs.dpscope_upcall, false);
    bpf_program__set_autoattach(bpf->progs.dpscope_inspect, false);
    int rc = dps_packet_filter_install(filter, bpf->obj, kernel, err);
    btf__free(kernel);
    return rc;
}

static int take_record(void *context, void *record, size_t size)
{
    struct dps_follow_program *program = context;
    program->take(program->context, record, size);
    return --program->n_left ? 0 : -EAGAIN;
}

static int refuse(struct dps_error *err, int rc)
{
    dps_fail(err, rc, "cannot follow packets");
    dps_error_remedy(err, "%s",
                     rc == -EPERM
                         ? "run as root, or with CAP_BPF and CAP_PERFMON"
                         : "the kernel does not load the programs, which need Linux 6.1 or later");
    return rc;
}

static int load(struct dps_follow_program *program, const struct dps_packet_filter *filter,
                uint64_t rate, struct dps_error *err)
{
    struct follow_bpf *bpf = program->bpf = follow_bpf__open();
    if (!bpf)
        return dps_fail(err, -errno, "cannot follow packets");
    int rc = configure(bpf, filter, rate, err);
    if (rc)
        return rc;
    rc = follow_bpf__load(bpf) ?: follow_bpf__attach(bpf);
    if (!rc) {
        program->switches = &bpf->bss->dpscope_switches;
        program->ring =
            ring_buffer__new(bpf_map__fd(bpf->maps.dpscope_ring), take_record, program, NULL);
        rc = program->ring ? 0 : -errno;
    }
    return rc ? refuse(err, rc) : 0;
}

int dps_follow_program_probe(struct dps_error *err)
{
    return libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL) > 0 ? 0
                                                                              : refuse(err, -EPERM);
}

int dps_follow_program_open(struct dps_follow_program *program,
                            const struct dps_packet_filter *filter, uint64_t rate,
                            struct dps_error *err)
{
    int n_cpus = libbpf_num_possible_cpus();
    if (n_cpus <= 0 || !dps_array_reserve(&program->per_cpu, (size_t)n_cpus))
        return dps_no_memory(err);
    program->per_cpu.n = (size_t)n_cpus;

    dps_libbpf_quiet_begin();
    int rc = load(program, filter, rate, err);
    dps_libbpf_quiet_end();
    if (!rc)
        dps_follow_program_attach_switch(program);

    /* The BTF took megabytes, which malloc() would otherwise keep for the whole run. */
    malloc_trim(0);
    return rc;
}

void dps_follow_program_close(struct dps_follow_program *program)
{
    ring_buffer__free(program->ring);
    follow_bpf__destroy(program->bpf);
    dps_array_free(&program->per_cpu);
}

bool dps_follow_program_drain(struct dps_follow_program *program)
{
    program->n_left = RECORDS_A_DRAIN;
    return ring_buffer__consume(program->ring) >= 0;
}

void dps_follow_program_attach_switch(struct dps_follow_program *program)
{
    struct follow_bpf *bpf = program->bpf;
    if (bpf->links.dpscope_upcall)
        return;
    dps_libbpf_quiet_begin();
    bpf->links.dpscope_upcall = bpf_program__attach(bpf->progs.dpscope_upcall);
    dps_libbpf_quiet_end();
}

void dps_follow_program_inspect(const struct dps_follow_program *program, uint32_t slot,
                                uint32_t id, uint16_t port)
{
    __u64 arguments[] = { slot, id, port };
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
    bpf_prog_test_run_opts(bpf_program__fd(program->bpf->progs.dpscope_inspect), &run);
}

int dps_follow_program_count(struct dps_follow_program *program, struct dps_follow_counts *counts,
                             uint64_t *n_missed, struct dps_error *err)
{
    uint32_t zero = 0;
    if (bpf_map_lookup_elem(bpf_map__fd(program->bpf->maps.dpscope_counts), &zero,
                            program->per_cpu.at))
        return dps_fail(err, -errno, "cannot read the counts of followed packets");
    *counts = (struct dps_follow_counts){ 0 };
    DPS_EACH (cpu, &program->per_cpu) {
        counts->sampled_out += cpu->sampled_out;
        counts->no_room += cpu->no_room;
        counts->under_way += cpu->under_way;
        counts->unjudged += cpu->unjudged;
        counts->ring_full += cpu->ring_full;
    }

    *n_missed = 0;
    struct bpf_program *each;
    bpf_object__for_each_program(each, program->bpf->obj)
    {
        struct bpf_prog_info info = { 0 };
        uint32_t len = sizeof info;
        if (bpf_program__autoload(each) &&
            !bpf_obj_get_info_by_fd(bpf_program__fd(each), &info, &len))
            *n_missed += info.recursion_misses;
    }
    return 0;
}
