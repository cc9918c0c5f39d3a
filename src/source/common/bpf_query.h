/* Small questions to the kernel about BPF programs.  None keeps a descriptor, which would keep a
 * program alive after its owner has left. */
#pragma once

#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>

#define DPS_BPF_NAME_BYTES 128

/* The name of the program with this id.  Returns a negative errno, and leaves the name empty, if
 * the program has gone or the caller lacks CAP_SYS_ADMIN.  A program may also have no name. */
int dps_bpf_name_by_id(uint32_t id, char name[DPS_BPF_NAME_BYTES]);

/* 'name' has the 15 characters that the kernel keeps.  This adds the rest, if the program has BTF.
 */
void dps_bpf_complete_name(int program_fd, char name[DPS_BPF_NAME_BYTES]);

/* Attach types of Linux 6.6 and 6.7, which are newer than our headers. */
enum dps_bpf_device_hook {
    DPS_TCX_INGRESS = 46,
    DPS_TCX_EGRESS = 47,
    DPS_NETKIT_PRIMARY = 54,
    DPS_NETKIT_PEER = 55,
};

#define DPS_MAX_HOOK_PROGRAMS 64

/* The programs on a hook of an interface in the calling thread's namespace, in the order in which
 * they run.  Returns how many there are, or a negative errno: -EINVAL if the kernel lacks the hook,
 * -EPERM without CAP_NET_ADMIN. */
int dps_bpf_query_device(int ifindex, enum dps_bpf_device_hook hook,
                         uint32_t ids[DPS_MAX_HOOK_PROGRAMS]);
