#include "source/common/bpf_query.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void dps_bpf_complete_name(int program_fd, char name[DPS_BPF_NAME_BYTES])
{
    struct bpf_func_info function = { 0 };
    struct bpf_prog_info info = {
        .nr_func_info = 1,
        .func_info_rec_size = sizeof function,
        .func_info = (uintptr_t)&function,
    };
    uint32_t len = sizeof info;
    if (bpf_obj_get_info_by_fd(program_fd, &info, &len) || !info.btf_id || !info.nr_func_info)
        return;

    struct btf *btf = btf__load_from_kernel_by_id(info.btf_id);
    const struct btf_type *type = btf ? btf__type_by_id(btf, function.type_id) : NULL;
    const char *whole = type ? btf__name_by_offset(btf, type->name_off) : NULL;
    if (whole && !strncmp(whole, name, BPF_OBJ_NAME_LEN - 1))
        snprintf(name, DPS_BPF_NAME_BYTES, "%s", whole);
    btf__free(btf);
}

int dps_bpf_name_by_id(uint32_t id, char name[DPS_BPF_NAME_BYTES])
{
    *name = '\0';
    int fd = bpf_prog_get_fd_by_id(id);
    if (fd < 0)
        return -errno;
    struct bpf_prog_info info = { 0 };
    int rc = bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof info }) ? -errno : 0;
    snprintf(name, DPS_BPF_NAME_BYTES, "%.*s", (int)BPF_OBJ_NAME_LEN, info.name);
    if (strlen(name) == BPF_OBJ_NAME_LEN - 1)
        dps_bpf_complete_name(fd, name);
    close(fd);
    return rc;
}

int dps_bpf_query_device(int ifindex, enum dps_bpf_device_hook hook,
                         uint32_t ids[DPS_MAX_HOOK_PROGRAMS])
{
    uint32_t n = DPS_MAX_HOOK_PROGRAMS;
    return bpf_prog_query(ifindex, (enum bpf_attach_type)hook, 0, NULL, ids, &n) ? -errno : (int)n;
}
