/* Sends the sightings of followed packets to the source. */
#pragma once

#include "source/follow/describe.bpf.h"

#define offset_of(member) __builtin_offsetof(struct dps_sighting, member)

/* Sends a record that has no more than this. */
static __always_inline void tell_briefly(struct look *look, const struct tracked *packet,
                                         enum dps_hook hook, __u64 device)
{
    struct dps_sighting *record = &look->aside.brief;
    __builtin_memset(record, 0, offset_of(freeing));
    record->hook = hook;
    record->id = packet->id;
    record->device = device;
    if (packet->id)
        send_record(record, offset_of(freeing));
}

static __always_inline bool has_no_tracepoint(const struct net_device *device)
{
    __u32 kind = kind_of(device);
    return kind == KIND('v', 'l', 'a', 'n') || kind == KIND('m', 'a', 'c', 'v') ||
           kind == KIND('i', 'p', 'v', 'l') || kind == KIND('b', 'o', 'n', 'd') ||
           kind == KIND('t', 'e', 'a', 'm') || kind == KIND('v', 'r', 'f', 0);
}

/* A VLAN, a macvlan or a bond takes a packet over from its lower device unseen, and so does the
 * target of bpf_redirect_peer().  But the packet keeps the index of the last one. */
__noinline int dpscope_tell_entry(struct look *look, struct tracked *packet)
{
    if (!look || !packet)
        return 0;
    const struct net *net = look->net ?: packet->net;
    const struct net_device *device = find_device(net, look->in_ifindex);
    if (!look->net && !has_no_tracepoint(device) && look->sighting.hook != DPS_HOOK_DROP) {
        /* A UDP packet that is being read no longer tells its namespace. */
        const struct task_struct *task = as_pointer(bpf_get_current_task());
        net = BPF_CORE_READ(task, nsproxy, net_ns);
        device = find_device(net, look->in_ifindex);
    }
    if (!device || (!has_no_tracepoint(device) && (!look->net || net == packet->net)))
        return 0;
    packet->net = net;
    packet->ifindex = look->in_ifindex;
    tell_briefly(look, packet, DPS_HOOK_ENTERED,
                 key_of_device(look, device, probe_device(device), NULL));
    return 0;
}

static __always_inline bool has_entered_unseen(const struct look *look,
                                               const struct tracked *packet)
{
    return packet->hook == DPS_HOOK_RECEIVE && look->in_ifindex &&
           (look->in_ifindex != packet->ifindex || (look->net && look->net != packet->net));
}

static __always_inline __u32 hash_layers(const struct look *look)
{
    const struct dps_layers *layers = &look->sighting.layers;
    __u64 hash = mix((__u64)look->identity.source << 32 | look->identity.destination,
                     (__u64)layers->tunnel_id << 32 | layers->vlan << 16 | layers->dscp << 8 |
                         layers->inner.protocol);
    hash = mix(hash, layers->tunnel << 16 | layers->fragment << 8 | layers->is_opaque);
    if (layers->tunnel)
        hash = mix(hash, (__u64)hash_endpoint(layers->outer.source, 0) << 32 |
                             hash_endpoint(layers->outer.destination, 0));
    return hash | 1;
}

/* Adds the names that the hook has to give. */
static __always_inline void complete(struct look *look, enum dps_hook hook)
{
    struct dps_sighting *sighting = &look->sighting;
    if (hook <= DPS_HOOK_RECEIVE)
        sighting->device = key_of_device(look, look->device, look->device_hash, look->qdisc);
    else if (hook == DPS_HOOK_DROP && look->device)
        sighting->device = key_of_device(look, look->device, probe_device(look->device), NULL);
    if (hook == DPS_HOOK_CONSUME || hook == DPS_HOOK_DROP)
        dpscope_describe_freeing(look);
    if (hook == DPS_HOOK_READ ||
        (hook == DPS_HOOK_CONSUME && sighting->flags & DPS_SIGHTING_UDP_QUEUED))
        dpscope_describe_process(&sighting->reader);
    if (is_at_socket(hook)) {
        struct reached_socket *socket = socket_at((__u64)look->sk);
        socket->address = (__u64)look->sk;
        socket->front = look->front;
        sighting->reader.socket_inode = look->socket_inode;
    }
}

/* Without 'is_dissected', the packet's layers are taken to be as they were. */
static __always_inline void tell(struct look *look, enum dps_hook hook, struct tracked *packet,
                                 bool is_dissected)
{
    struct dps_sighting *sighting = &look->sighting;
    if (!packet->id)
        return;
    complete(look, hook);
    sighting->id = packet->id;
    if (packet->traits & HAS_GAP)
        sighting->flags |= DPS_SIGHTING_AFTER_GAP;

    __u32 layers = is_dissected ? hash_layers(look) : packet->layers;
    bool is_sent = layers != packet->layers
                       ? send_record(sighting, sizeof *sighting)
                       : send_record(sighting, hook > DPS_HOOK_UPCALL ? offset_of(layers)
                                                                      : offset_of(freeing));
    packet->layers = layers;
    if (!is_sent)
        packet->traits |= HAS_GAP;
}
