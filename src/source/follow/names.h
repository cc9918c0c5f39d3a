/* The devices and the places of freeing that the kernel has described, by their keys. */
#pragma once

#include "source/common/drop_reasons.h"
#include "source/common/netns_finder.h"
#include "source/follow/sighting.h"

struct dps_follow_device {
    uint64_t hash;       /* Of its labels, and so the same in every run. */
    uint64_t qdisc_hash; /* Of its qdisc, but not of a handle that the kernel has chosen. */
    uint32_t netns_inode;
    const char *netns, *name, *kind, *port_of, *qdisc;
    bool is_ovs_port;
    bool is_exit;     /* What it is given leaves the kernel, for a wire or a process. */
    bool is_stacking; /* It sends through other interfaces, as a bridge or a tunnel does. */
};

struct dps_follow_freeing {
    const char *reason, *function;
};

/* It starts as zeros, but for 'finder'. */
struct dps_follow_names {
    struct dps_netns_finder *finder;
    DPS_MAP(struct dps_follow_device *) devices;
    DPS_MAP(struct dps_follow_freeing *) freeings;
    struct dps_drop_reasons reasons;
    struct dps_arena arena;
};

/* Beyond a limit, or if memory runs out, these learn nothing. */
void dps_follow_names_add_device(struct dps_follow_names *names,
                                 const struct dps_device_record *record);
void dps_follow_names_add_freeing(struct dps_follow_names *names,
                                  const struct dps_freeing_record *record);

/* These return NULL for a key that is unknown.  The rest lasts as long as 'names'. */
const struct dps_follow_device *dps_follow_names_device(const struct dps_follow_names *names,
                                                        uint64_t key);
const struct dps_follow_freeing *dps_follow_names_freeing(const struct dps_follow_names *names,
                                                          uint64_t key);

void dps_follow_names_free(struct dps_follow_names *names);

static inline uint64_t dps_mix_text(uint64_t hash, const char *text)
{
    do
        hash = mix(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}
