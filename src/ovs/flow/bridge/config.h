/* What an input tells of a bridge besides its flows: its ports, groups, meters and settings. */
#pragma once

#include "base/intern.h"
#include "ovs/flow/scan.h"

enum dps_liveness {
    DPS_LIVENESS_UNKNOWN,
    DPS_PORT_IS_LIVE,
    DPS_PORT_IS_DOWN, /* Its link is, or BFD, CFM or LACP have disabled it. */
};

/* A string is NULL, and a number DPS_NO_ID, if the input does not tell it. */
struct dps_bridge_port {
    const char *name;         /* The interface's.  Never NULL. */
    uint32_t number;          /* In OpenFlow 1.0's 16 bits, so the bridge's own port is 65534. */
    uint32_t datapath_number; /* Tunnels of one type share one, and a patch port has none. */
    const char *type;         /* Such as "system", "internal", "patch" or "geneve". */
    const char *peer;         /* The port at the other end of a patch port. */
    const char *remote_ip;    /* Only a tunnel has this.  It may be "flow". */
    const char *local_ip, *key;
    const char *logical_port; /* Its iface-id. */
    const char *pod;          /* NAMESPACE/NAME, where a CNI has noted that on the interface. */
    const char *mac, *ip; /* Of what is attached, as a CNI has noted: "10.0.0.5/24,fd00::5/64". */
    enum dps_liveness liveness;
    bool no_forward, no_flood, no_receive;
};

/* A group or a meter, which is decoded only when a packet meets it. */
struct dps_numbered_text {
    uint32_t id;
    struct dps_slice text; /* On one line, from "group_id=" or "meter=" on. */
    bool is_cut;           /* Its end may be missing. */
};

typedef DPS_ARRAY(struct dps_numbered_text) dps_numbered_texts;

#define DPS_MOST_JUMPS 6

/* Where the buckets of a group send a packet, also by way of other groups. */
struct dps_group_exits {
    size_t n_buckets;
    uint32_t n_tables, tables[DPS_MOST_JUMPS];
    uint32_t n_jumps; /* The most that one packet takes, up to DPS_MOST_JUMPS. */
    bool outputs, to_controller;
    bool is_unknown; /* It may have other exits than these. */
};

/* A row of dump-tlv-map: the Geneve option that tun_metadataINDEX stands for. */
struct dps_tunnel_option {
    uint16_t option_class;
    uint8_t type, length, index;
};

/* A row of fdb/show. */
struct dps_learned_mac {
    uint64_t mac;
    uint32_t port;
    uint16_t vlan;
};

enum dps_fragment_mode {
    DPS_FRAGMENTS_NORMAL, /* Flows see no TCP or UDP ports in a fragment. */
    DPS_FRAGMENTS_MATCHED,
    DPS_FRAGMENTS_DROPPED,
};

/* All zeros tells nothing.  Each list has a name or an id at most once. */
struct dps_bridge_config {
    /* By number; in a datapath's dump, by datapath_number. */
    DPS_ARRAY(struct dps_bridge_port) ports;
    dps_numbered_texts groups, meters;             /* By id. */
    DPS_ARRAY(struct dps_group_exits) group_exits; /* One for each of 'groups'. */
    DPS_ARRAY(struct dps_tunnel_option) tunnel_options;
    DPS_ARRAY(struct dps_learned_mac) learned_macs;
    bool has_all_ports, has_all_groups, has_learned_macs;
    enum dps_fragment_mode fragments;
    struct dps_arena strings;
};

/* NULL if 'list' lacks that id. */
static inline const struct dps_numbered_text *dps_find_numbered(const dps_numbered_texts *list,
                                                                uint64_t id)
{
    size_t i = DPS_LOWER_BOUND(item, list, item->id < id);
    return i < list->n && list->at[i].id == id ? &list->at[i] : NULL;
}

/* NULL if the input lacks that group. */
static inline const struct dps_group_exits *dps_find_exits(const struct dps_bridge_config *config,
                                                           uint64_t group_id)
{
    const struct dps_numbered_text *text = dps_find_numbered(&config->groups, group_id);
    return text ? &config->group_exits.at[text - config->groups.at] : NULL;
}

static inline bool dps_group_is_dead(const struct dps_group_exits *exits)
{
    return !exits->outputs && !exits->to_controller && !exits->is_unknown && !exits->n_jumps;
}

/* NULL if the input does not tell which port has that number. */
static inline const struct dps_bridge_port *dps_find_port(const struct dps_bridge_config *config,
                                                          uint64_t number)
{
    size_t i = DPS_LOWER_BOUND(port, &config->ports, port->number < number);
    return i < config->ports.n && config->ports.at[i].number == number ? &config->ports.at[i]
                                                                       : NULL;
}

static inline void dps_bridge_config_free(struct dps_bridge_config *config)
{
    dps_array_free(&config->ports);
    dps_array_free(&config->groups);
    dps_array_free(&config->group_exits);
    dps_array_free(&config->meters);
    dps_array_free(&config->tunnel_options);
    dps_array_free(&config->learned_macs);
    dps_arena_free(&config->strings);
    *config = (struct dps_bridge_config){ 0 };
}
