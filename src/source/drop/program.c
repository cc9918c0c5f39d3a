#include "source/drop/program.h"

#include <bpf/bpf.h>
#include <drops.bpf.skel.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>

#include "source/common/libbpf_quiet.h"

#define SLOTS_BYTES (DPS_DROP_SLOTS * sizeof(struct dps_drop_slot))
#define STRIPE_BYTES (DPS_DROP_SLOTS * sizeof(__u64))

static void unload(struct dps_drop_program *program)
{
    if (program->slots)
        munmap(program->slots, SLOTS_BYTES);
    if (program->counts)
        munmap(program->counts, program->n_stripes * STRIPE_BYTES);
    drops_bpf__destroy(program->bpf);
    *program = (struct dps_drop_program){ .per_cpu = program->per_cpu };
}

static void *share(const struct bpf_map *map, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void choose(struct dps_drop_program *program, struct bpf_program *chosen)
{
    struct bpf_program *each;
    bpf_object__for_each_program(each, program->bpf->obj)
        bpf_program__set_autoload(each, each == chosen);
    program->loaded = chosen;
}

static int load_by_place(struct dps_drop_program *program, bool is_direct)
{
    struct drops_bpf *bpf = program->bpf = drops_bpf__open();
    if (!bpf || getrandom(bpf->rodata->dpscope_seeds, sizeof bpf->rodata->dpscope_seeds, 0) < 0)
        return -errno;
    program->n_stripes = 1;
    while (program->n_stripes < DPS_MIN(program->per_cpu.n, (size_t)DPS_DROP_MAX_STRIPES))
        program->n_stripes *= 2;
    bpf->rodata->dpscope_stripe_mask = (__u32)program->n_stripes - 1;
    bpf_map__set_max_entries(bpf->maps.dpscope_counts, (__u32)program->n_stripes * DPS_DROP_SLOTS);
    choose(program, is_direct ? bpf->progs.dpscope_drops : bpf->progs.dpscope_drops_probing);
    int rc = drops_bpf__load(bpf);
    if (rc)
        return rc;

    program->index = &bpf->bss->dpscope_index;
    program->slots = share(bpf->maps.dpscope_slots, SLOTS_BYTES);
    program->counts = share(bpf->maps.dpscope_counts, program->n_stripes * STRIPE_BYTES);
    return program->slots && program->counts ? drops_bpf__attach(bpf) : -errno;
}

static int load_by_reason(struct dps_drop_program *program)
{
    struct drops_bpf *bpf = program->bpf = drops_bpf__open();
    if (!bpf)
        return -errno;
    choose(program, bpf->progs.dpscope_drops_by_reason);
    bpf_map__set_autocreate(bpf->maps.dpscope_slots, false);
    bpf_map__set_autocreate(bpf->maps.dpscope_counts, false);
    bpf_map__set_autocreate(bpf->maps.dpscope_recent, false);
    return drops_bpf__load(bpf) ?: drops_bpf__attach(bpf);
}

static int load(struct dps_drop_program *program)
{
    /* A load that must fail would double the time of the start. */
    struct utsname kernel;
    int rc = uname(&kernel) || strverscmp(kernel.release, "6.2") < 0 ? -ENOSYS
                                                                     : load_by_place(program, true);
    if (rc) {
        unload(program);
        rc = load_by_place(program, false);
    }
    if (rc) {
        unload(program);
        program->places_error = rc;
        rc = load_by_reason(program);
    }
    return rc;
}

int dps_drop_program_open(struct dps_drop_program *program, struct dps_error *err)
{
    *program = (struct dps_drop_program){ 0 };
    int n_cpus = libbpf_num_possible_cpus();
    if (n_cpus <= 0 || !dps_array_reserve(&program->per_cpu, (size_t)n_cpus))
        return dps_no_memory(err);
    program->per_cpu.n = (size_t)n_cpus;

    dps_libbpf_quiet_begin();
    int rc = load(program);
    dps_libbpf_quiet_end();
    if (rc == -ESRCH)
        return dps_reject(err, rc,
                          "cannot count drops by reason: the kernel has no BTF "
                          "(needs CONFIG_DEBUG_INFO_BTF, and /sys/kernel/btf/vmlinux)");
    if (rc)
        dps_fail(err, rc, "cannot count drops by reason");
    if (rc == -EPERM || rc == -EACCES)
        dps_error_remedy(err, "run as root, or with CAP_BPF and CAP_PERFMON");
    return rc;
}

void dps_drop_program_close(struct dps_drop_program *program)
{
    unload(program);
    dps_array_free(&program->per_cpu);
}

int dps_drop_program_read_unplaced(struct dps_drop_program *program,
                                   bool (*take)(void *context, uint32_t reason, uint64_t total),
                                   void *context, struct dps_error *err)
{
    int map_fd = bpf_map__fd(program->bpf->maps.dpscope_reasons);
    uint32_t reason;
    for (const uint32_t *last = NULL; !bpf_map_get_next_key(map_fd, last, &reason);
         last = &reason) {
        if (bpf_map_lookup_elem(map_fd, &reason, program->per_cpu.at))
            return dps_fail(err, -errno, "cannot read the drops");
        uint64_t total = 0;
        DPS_EACH (count, &program->per_cpu)
            total += *count;
        if (!take(context, reason, total))
            return dps_no_memory(err);
    }
    return 0;
}

uint64_t dps_drop_program_missed(const struct dps_drop_program *program)
{
    struct bpf_prog_info info = { 0 };
    uint32_t len = sizeof info;
    bpf_obj_get_info_by_fd(bpf_program__fd(program->loaded), &info, &len);
    return info.recursion_misses;
}
