/* Tells the source of the devices, the functions and the processes that sightings name.  Each is
 * described once, and sightings then carry its key. */
#pragma once

#include "source/common/objects.bpf.h"
#include "source/follow/state.bpf.h"

#define DESCRIBED_BITS 12
#define SOCKET_BITS 12
#define MAX_PID_LEVELS 8

/* The first four letters of a device's or a qdisc's kind. */
#define KIND(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

__u64 dpscope_described[1 << DESCRIBED_BITS];

/* The sockets that have got a followed packet.  A newer one takes the place of an older one. */
static struct reached_socket {
    __u64 address;
    __u64 front;      /* The skb that was last seen at the front of a UDP socket's queue. */
    __u64 told_inode; /* Its inode, once its reader has been told.  Addresses are used again. */
} dpscope_sockets[1 << SOCKET_BITS];

static __always_inline __u64 *described_at(__u64 key)
{
    return &dpscope_described[key >> (64 - DESCRIBED_BITS)];
}

static __always_inline struct reached_socket *socket_at(__u64 address)
{
    return &dpscope_sockets[address * GOLDEN >> (64 - SOCKET_BITS)];
}

/* 0 for hardware and the loopback device. */
static __always_inline __u32 kind_of(const struct net_device *device)
{
    __u32 kind = 0;
    bpf_probe_read_kernel(&kind, sizeof kind, BPF_CORE_READ(device, rtnl_link_ops, kind));
    return kind;
}

__noinline int dpscope_describe_device(struct look *look, __u64 key, __u64 device_address,
                                       __u64 qdisc_address)
{
    if (!look)
        return 0;
    const struct net_device *device = as_pointer(device_address);
    const struct Qdisc *qdisc = as_pointer(qdisc_address);
    const struct net *net = BPF_CORE_READ(device, nd_net.net);
    __u64 flags = BPF_CORE_READ_BITFIELD_PROBED(device, priv_flags);
    struct dps_device_record *record = &look->aside.device;
    __builtin_memset(record, 0, sizeof *record);
    record->type = DPS_RECORD_DEVICE;
    record->key = key;
    record->is_bridge_port = flags & IFF_BRIDGE_PORT;
    record->is_ovs_port = flags & IFF_OVS_DATAPATH;
    record->is_loopback = BPF_CORE_READ(device, type) == ARPHRD_LOOPBACK;
    record->netns_inode = BPF_CORE_READ(net, ns.inum);
    record->netns_cookie = BPF_CORE_READ(net, net_cookie);
    BPF_CORE_READ_STR_INTO(&record->name, device, name);
    bpf_probe_read_kernel_str(record->kind, sizeof record->kind,
                              BPF_CORE_READ(device, rtnl_link_ops, kind));
    if (qdisc) {
        BPF_CORE_READ_STR_INTO(&record->qdisc, qdisc, ops, id);
        record->qdisc_handle = BPF_CORE_READ(qdisc, handle);
    }
    if (send_record(record, sizeof *record))
        *described_at(key) = key;
    return 0;
}

static __always_inline __u64 hash_device(__u64 cookie, __u32 ifindex, const __u32 *name,
                                         __u32 flags)
{
    __u64 hash = mix(mix(cookie, ifindex), (__u64)name[0] << 32 | name[1]);
    return mix(mix(hash, (__u64)name[2] << 32 | name[3]),
               flags & (IFF_BRIDGE_PORT | IFF_OVS_DATAPATH));
}

static __always_inline __u64 key_of_device(struct look *look, const struct net_device *device,
                                           __u64 hash, const struct Qdisc *qdisc)
{
    if (qdisc)
        hash = mix(mix(hash, (__u64)BPF_CORE_READ(qdisc, ops)), BPF_CORE_READ(qdisc, handle));
    hash |= 1;
    if (*described_at(hash) != hash)
        dpscope_describe_device(look, hash, (__u64)device, (__u64)qdisc);
    return hash;
}

/* For a device that is no typed pointer. */
static __always_inline __u64 probe_device(const struct net_device *device)
{
    __u32 name[4];
    bpf_core_read(name, sizeof name, &device->name);
    return hash_device(BPF_CORE_READ(device, nd_net.net, net_cookie),
                       BPF_CORE_READ(device, ifindex), name,
                       BPF_CORE_READ_BITFIELD_PROBED(device, priv_flags));
}

__noinline int dpscope_describe_freeing(struct look *look)
{
    if (!look || !look->location)
        return 0;
    __u64 key = look->sighting.freeing = mix(mix(0, look->location), look->reason) | 1;
    if (*described_at(key) == key)
        return 0;
    struct dps_freeing_record *record = &look->aside.freeing;
    __builtin_memset(record, 0, sizeof *record);
    record->type = DPS_RECORD_FREEING;
    record->key = key;
    record->reason = look->reason;
    name_function(record->function, sizeof record->function, look->location);
    name_reason(record->reason_name, sizeof record->reason_name, &look->reason);
    if (send_record(record, sizeof *record))
        *described_at(key) = key;
    return 0;
}

/* Names the process that is running. */
__noinline int dpscope_describe_process(struct dps_socket_reader *reader)
{
    if (!reader)
        return 0;
    const struct task_struct *leader = bpf_get_current_task_btf()->group_leader;
    __builtin_memcpy(reader->process, __builtin_assume_aligned(leader->comm, 4),
                     sizeof reader->process);
    const struct pid *pid = leader->thread_pid;
    const void *numbers = pid->numbers;
#pragma nounroll
    for (__u32 level = 0; level < MAX_PID_LEVELS && level <= pid->level; level++) {
        const struct upid *number =
            as_pointer(address_of(numbers) + (__u64)level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == dpscope_pid_namespace) {
            reader->pid = BPF_CORE_READ(number, nr);
            break;
        }
    }
    return 0;
}

static __always_inline __u32 inode_of(const struct sock *sk)
{
    return BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino);
}
