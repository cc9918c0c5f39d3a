#include "source/follow/names.h"

#include <stdio.h>

#include "metric/causes.h"

#define MAX_NAMES 65536
#define FIRST_CHOSEN_HANDLE 0x80000000

static const char *keep(struct dps_follow_names *names, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = dps_arena_alloc(&names->arena, size);
    return copy ? memcpy(copy, text, size) : "";
}

void dps_follow_names_add_device(struct dps_follow_names *names,
                                 const struct dps_device_record *record)
{
    if (names->devices.n >= MAX_NAMES || dps_follow_names_device(names, record->key))
        return;
    struct dps_follow_device *device = dps_arena_alloc(&names->arena, sizeof *device);
    if (!device)
        return;
    char netns[DPS_NETNS_LABEL_BYTES], qdisc[32] = "";
    dps_netns_label_for(names->finder, record->netns_inode, record->netns_cookie, netns);

    /* The queues of a multiqueue device each have a qdisc without a handle, which tc shows as 0:.
     */
    if (*record->qdisc)
        snprintf(qdisc, sizeof qdisc, "%s %x:", record->qdisc, record->qdisc_handle >> 16);
    *device = (struct dps_follow_device){
        .hash = dps_mix_text(dps_mix_text(0, netns), record->name),
        .qdisc_hash = dps_mix_text(
            record->qdisc_handle < FIRST_CHOSEN_HANDLE ? record->qdisc_handle : 0, record->qdisc),
        .netns_inode = record->netns_inode,
        .netns = keep(names, netns),
        .name = keep(names, record->name),
        .kind = keep(names, record->kind),
        .port_of = record->is_ovs_port      ? "openvswitch"
                   : record->is_bridge_port ? "bridge"
                                            : "",
        .qdisc = keep(names, qdisc),
        .is_ovs_port = record->is_ovs_port,
        .is_exit =
            *record->kind ? dps_matches_any("tun dummy", record->kind) : !record->is_loopback,
        .is_stacking = *record->kind && !dps_matches_any("tun dummy veth", record->kind),
    };
    (void)dps_map_add(&names->devices, DPS_BYTES_OF(record->key), device);
}

void dps_follow_names_add_freeing(struct dps_follow_names *names,
                                  const struct dps_freeing_record *record)
{
    if (names->freeings.n >= MAX_NAMES || dps_follow_names_freeing(names, record->key))
        return;
    struct dps_follow_freeing *freeing = dps_arena_alloc(&names->arena, sizeof *freeing);
    if (!freeing)
        return;
    char function[DPS_DROP_FUNCTION_BYTES];
    dps_drop_function_name(record->function, function);
    const struct dps_drop_reason *reason =
        dps_drop_reasons_find(&names->reasons, record->reason, record->reason_name);
    freeing->function = keep(names, function);
    freeing->reason = keep(names, dps_sound_reason(reason ? reason->name : "", function));
    (void)dps_map_add(&names->freeings, DPS_BYTES_OF(record->key), freeing);
}

const struct dps_follow_device *dps_follow_names_device(const struct dps_follow_names *names,
                                                        uint64_t key)
{
    struct dps_follow_device *const *device = dps_map_find(&names->devices, DPS_BYTES_OF(key));
    return device ? *device : NULL;
}

const struct dps_follow_freeing *dps_follow_names_freeing(const struct dps_follow_names *names,
                                                          uint64_t key)
{
    struct dps_follow_freeing *const *freeing = dps_map_find(&names->freeings, DPS_BYTES_OF(key));
    return freeing ? *freeing : NULL;
}

void dps_follow_names_free(struct dps_follow_names *names)
{
    dps_map_free(&names->devices);
    dps_map_free(&names->freeings);
    dps_drop_reasons_free(&names->reasons);
    dps_arena_free(&names->arena);
}
