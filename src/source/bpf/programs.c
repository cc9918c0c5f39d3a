#include "source/bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <unistd.h>

#include "source/common/bpf_query.h"

/* Newer than libbpf 1.1, which has no name for it. */
#define PROG_TYPE_NETFILTER 32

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
        dps_bpf_complete_name(fd, program->name);
        program->chosen |= dps_names_match(programs->patterns, program->name);
    }
}

static int compare_ids(const void *id, const void *program)
{
    return DPS_COMPARE(*(const uint32_t *)id, ((const struct dps_program *)program)->id);
}

static const struct dps_program *find(const struct dps_programs *programs, uint32_t id)
{
    size_t n = programs->list.n;
    return n ? bsearch(&id, programs->list.at, n, sizeof(struct dps_program), compare_ids) : NULL;
}

static int read_program(struct dps_programs *programs, uint32_t id, dps_program_fn *seen,
                        void *context, struct dps_program *program)
{
    const struct dps_program *known = find(programs, id);
    if (known)
        *program = *known;
    if (known && (!seen || !known->chosen))
        return 0;
    int fd = bpf_prog_get_fd_by_id(id);
    if (fd < 0)
        return -errno;
    struct bpf_prog_info info = { 0 };
    int rc = bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof info }) ? -errno : 0;
    if (!rc && !known)
        describe(programs, fd, &info, program);
    close(fd);
    if (!rc && seen && program->chosen)
        seen(context, program, &info);
    return rc;
}

int dps_programs_refresh(struct dps_programs *programs, dps_program_fn *seen, void *context,
                         struct dps_error *err)
{
    programs->fresh.n = 0;
    for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);) {
        struct dps_program program;
        int rc = read_program(programs, id, seen, context, &program);
        if (!rc && !dps_array_push(&programs->fresh, program))
            rc = -ENOMEM;
        if (rc && rc != -ENOENT)
            return dps_fail(err, rc, "cannot read program %u", id);
    }
    if (errno != ENOENT)
        return dps_fail(err, -errno, "cannot list the programs");
    __typeof__(programs->list) spare = programs->list;
    programs->list = programs->fresh;
    programs->fresh = spare;
    return 0;
}

const struct dps_program *dps_programs_find(const struct dps_programs *programs, uint32_t id)
{
    const struct dps_program *program = find(programs, id);
    return program && program->chosen ? program : NULL;
}

void dps_programs_free(struct dps_programs *programs)
{
    dps_array_free(&programs->list);
    dps_array_free(&programs->fresh);
}
