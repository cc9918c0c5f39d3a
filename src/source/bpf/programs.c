#include "source/bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <unistd.h>

/* Newer than libbpf 1.1, which has no name for it. */
#define PROG_TYPE_NETFILTER 32

/* The kernel keeps 15 characters of a name.  The program's BTF, if it has any, has the rest. */
static void complete_name(int fd, struct dps_program *program)
{
    struct bpf_func_info function = { 0 };
    struct bpf_prog_info info = {
        .nr_func_info = 1,
        .func_info_rec_size = sizeof function,
        .func_info = (uintptr_t)&function,
    };
    uint32_t len = sizeof info;
    if (bpf_obj_get_info_by_fd(fd, &info, &len) || !info.btf_id || !info.nr_func_info)
        return;

    struct btf *btf = btf__load_from_kernel_by_id(info.btf_id);
    const struct btf_type *type = btf ? btf__type_by_id(btf, function.type_id) : NULL;
    const char *name = type ? btf__name_by_offset(btf, type->name_off) : NULL;
    if (name && !strncmp(name, program->name, BPF_OBJ_NAME_LEN - 1))
        snprintf(program->name, sizeof program->name, "%s", name);
    btf__free(btf);
}

static void describe(const struct dps_programs *programs, int fd, const struct bpf_prog_info *info,
                     struct dps_program *program)
{
    *program = (struct dps_program){ .id = info->id, .type = info->type };
    snprintf(program->id_label, sizeof program->id_label, "%u", info->id);
    snprintf(program->name, sizeof program->name, "%.*s", (int)BPF_OBJ_NAME_LEN, info->name);

    const char *type =
        info->type == PROG_TYPE_NETFILTER ? "netfilter" : libbpf_bpf_prog_type_str(info->type);
    if (type)
        snprintf(program->type_label, sizeof program->type_label, "%s", type);
    else
        snprintf(program->type_label, sizeof program->type_label, "%u", info->type);

    program->chosen = dps_names_match(programs->patterns, program->name);
    if (strlen(program->name) == BPF_OBJ_NAME_LEN - 1) {
        complete_name(fd, program);
        program->chosen |= dps_names_match(programs->patterns, program->name);
    }
}

static int insert(struct dps_programs *programs, size_t index, int fd,
                  const struct bpf_prog_info *info)
{
    if (!dps_array_reserve(&programs->list, programs->list.n + 1))
        return -ENOMEM;
    struct dps_program *program = &programs->list.at[index];
    memmove(program + 1, program, (programs->list.n++ - index) * sizeof *program);
    describe(programs, fd, info, program);
    return 0;
}

/* Program 'id' is at 'index' of the list, or belongs there. */
static int read_program(struct dps_programs *programs, size_t index, uint32_t id,
                        dps_program_fn *seen, void *context)
{
    bool known = index < programs->list.n && programs->list.at[index].id == id;
    if (known && (!seen || !programs->list.at[index].chosen))
        return 0;

    int fd = bpf_prog_get_fd_by_id(id);
    if (fd < 0)
        return -errno;
    struct bpf_prog_info info = { 0 };
    uint32_t len = sizeof info;
    int rc = bpf_obj_get_info_by_fd(fd, &info, &len) ? -errno : 0;
    if (!rc && !known)
        rc = insert(programs, index, fd, &info);
    close(fd);

    if (!rc && seen && programs->list.at[index].chosen)
        seen(context, &programs->list.at[index], &info);
    return rc;
}

/* Forgets the programs from 'index' on whose ids are below 'id'. */
static void forget_below(struct dps_programs *programs, size_t index, uint64_t id)
{
    size_t end = index;
    while (end < programs->list.n && programs->list.at[end].id < id)
        end++;
    if (end == index)
        return;
    memmove(&programs->list.at[index], &programs->list.at[end],
            (programs->list.n - end) * sizeof(struct dps_program));
    programs->list.n -= end - index;
}

int dps_programs_refresh(struct dps_programs *programs, dps_program_fn *seen, void *context,
                         struct dps_error *err)
{
    size_t index = 0;
    for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);) {
        forget_below(programs, index, id);
        int rc = read_program(programs, index, id, seen, context);
        if (rc && rc != -ENOENT)
            return dps_fail(err, rc, "cannot read program %u", id);
        index += !rc;
    }
    if (errno != ENOENT)
        return dps_fail(err, -errno, "cannot list the programs");
    forget_below(programs, index, UINT64_MAX);
    return 0;
}

static int compare_ids(const void *id, const void *program)
{
    return DPS_COMPARE(*(const uint32_t *)id, ((const struct dps_program *)program)->id);
}

const struct dps_program *dps_programs_find(const struct dps_programs *programs, uint32_t id)
{
    if (!programs->list.n)
        return NULL;
    const struct dps_program *program =
        bsearch(&id, programs->list.at, programs->list.n, sizeof *program, compare_ids);
    return program && program->chosen ? program : NULL;
}

void dps_programs_free(struct dps_programs *programs)
{
    dps_array_free(&programs->list);
}
