/* An OpenFlow group, decoded from its line in dump-groups. */
#pragma once

#include "ovs/flow/model/action.h"

enum dps_group_type {
    DPS_GROUP_ALL, /* Or indirect, which is the same with one bucket. */
    DPS_GROUP_SELECT,
    DPS_GROUP_FAILOVER,
};

struct dps_bucket {
    uint64_t id; /* Its position, if the dump is of a version without ids. */
    uint64_t weight;
    uint64_t watch_port;  /* DPS_PORT_NONE if it watches none. */
    uint64_t watch_group; /* UINT32_MAX if it watches none. */
    struct dps_actions actions;
};

struct dps_group {
    enum dps_group_type type;
    bool hashes_fields; /* It selects by a hash of its own, and not by the datapath's. */
    bool is_garbled;    /* Its text is cut short, or is not understood. */
    struct {
        const struct dps_bucket *at;
        size_t n;
    } buckets;
};

/* What the group holds lives in the decoder's arena. */
struct dps_group dps_decode_group(struct dps_action_decoder *decoder,
                                  const struct dps_numbered_text *text);
