/* Finds and names the kernel's devices, functions and drop reasons, for BPF programs. */
#pragma once

#include "source/common/kernel.bpf.h"

#define MAX_DEVICES_IN_CHAIN 32

/* skb->dev shares its bytes with a pointer of a tree of skbs, and with UDP's scratch space.  The
 * argument must be one of a tracepoint's typed pointers. */
static __always_inline bool is_device(const struct net_device *device)
{
    if ((long)device >= 0)
        return false;
    const struct net *net = device->nd_net.net;
    return net && net->loopback_dev->nd_net.net == net && device->ifindex > 0;
}

/* Does what dev_get_by_index_rcu() does. */
static __always_inline const struct net_device *find_device(const struct net *net, __u32 ifindex)
{
    void **chains = (void *)BPF_CORE_READ(net, dev_index_head);
    void *node;
    if (bpf_probe_read_kernel(&node, sizeof node, &chains[ifindex % NETDEV_HASHENTRIES]))
        return NULL;
#pragma nounroll
    for (int i = 0; i < MAX_DEVICES_IN_CHAIN && node; i++) {
        const struct net_device *device =
            node - bpf_core_field_offset(((struct net_device *)0)->index_hlist);
        if (BPF_CORE_READ(device, ifindex) == ifindex)
            return device;
        bpf_probe_read_kernel(&node, sizeof node, node);
    }
    return NULL;
}

static __always_inline void name_function(char *to, __u32 size, __u64 address)
{
    static const char format[] = "%ps";
    bpf_snprintf(to, size, format, &address, sizeof address);
}

/* Gives the member of enum skb_drop_reason, or else the number. */
static __always_inline void name_reason(char *to, __u32 size, __u32 *reason)
{
    struct btf_ptr value = { reason, bpf_core_type_id_kernel(enum skb_drop_reason) };
    bpf_snprintf_btf(to, size, &value, sizeof value, BTF_F_COMPACT | BTF_F_NONAME);
}
