/* A listing is what one command tells of one bridge's configuration, such as its ports or its
 * groups.  reader.c finds the listings of an input, place.c finds each one's bridge, and merge.c
 * makes one configuration of all that a bridge has got. */
#pragma once

#include "base/map.h"
#include "ovs/flow/bridge/sections.h"

/* OpenFlow cuts the name of a port to this length. */
#define DPS_OPENFLOW_NAME_BYTES 15

/* Where two listings of ports disagree, the type that is later here counts. */
enum dps_listing_type {
    DPS_LISTS_DATABASE,    /* conf.db */
    DPS_LISTS_VSCTL_PORTS, /* ovs-vsctl show */
    DPS_LISTS_BOUND_PORTS, /* Those interfaces of "list interface" whose bridge can be told. */
    DPS_LISTS_DPIF_PORTS,  /* ovs-appctl dpif/show */
    DPS_LISTS_OF10_PORTS,  /* ovs-ofctl show and dump-ports-desc, which alone tell of NO_FLOOD. */
    DPS_LISTS_OF11_PORTS,  /* The same in a later version of OpenFlow, which alone tells of LIVE. */
    DPS_LISTS_INTERFACES,  /* ovs-vsctl list interface, which is of all bridges. */
    DPS_LISTS_DPCTL_PORTS, /* ovs-appctl dpctl/show, which is too. */
    DPS_LISTS_FRAGMENT_MODE,
    DPS_LISTS_GROUPS,
    DPS_LISTS_METERS,
    DPS_LISTS_TUNNEL_OPTIONS,
    DPS_LISTS_LEARNED_MACS,
    DPS_LISTS_STATISTICS, /* It has only its 'section', which is for bridge/statistics.c. */
    DPS_N_LISTING_TYPES
};

struct dps_listing {
    enum dps_listing_type type;
    struct dps_input_section *section; /* Where it starts. */
    const char *start;                 /* In the text of that section's input. */
    struct dps_slice bridge;           /* Empty unless the listing itself names its bridge. */
    bool is_whole;                     /* No entry is left out. */

    /* The entries are in the order of the input, and may repeat.  Their text is in the arena of
     * the listings, so 'config.strings' is unused. */
    struct dps_bridge_config config;

    /* Only in a listing of all bridges: the index of a port, by name and by dps_put_port_key(). */
    DPS_MAP(size_t) port_index;
    DPS_MAP(size_t) tunnel_devices; /* By type; SIZE_MAX if the datapath has several of it. */
};

typedef DPS_ARRAY(const struct dps_listing *) dps_listing_list;

/* All zeros is empty. */
struct dps_listings {
    DPS_ARRAY(struct dps_listing) list; /* In the order of the input. */
    struct dps_arena arena;
};

static inline bool dps_lists_all_bridges(const struct dps_listing *listing)
{
    return listing->type == DPS_LISTS_INTERFACES || listing->type == DPS_LISTS_DPCTL_PORTS;
}

/* Reads the text between the flows of 'sections', which must outlive 'listings'.  False if memory
 * ran out; call dps_listings_free() even then. */
bool dps_listings_read(struct dps_listings *listings, struct dps_sections *sections);
void dps_listings_free(struct dps_listings *listings);

/* Whether the first line of 'text' is one of dpif/show or of ovs-vsctl show that may look like a
 * heading. */
bool dps_heads_ports(struct dps_slice text);

/* A port is known by its name, and to OpenFlow by its number and the start of its name.  This puts
 * the second key into 'key', unlike any name. */
void dps_put_port_key(struct dps_buf *key, const struct dps_bridge_port *port);

/* merge.c.  Lets 'port' take what 'news' knows, apart from its name. */
void dps_update_port(struct dps_bridge_port *port, const struct dps_bridge_port *news);

/* Fills 'config', which is empty, from listings in the order of the inputs.  False if
 * memory ran out. */
bool dps_merge_listings(struct dps_bridge_config *config, const dps_listing_list *listings);

/* The same for a datapath, which gets only 'ports', by 'datapath_number' and without a 'number'. */
bool dps_merge_datapath_listings(struct dps_bridge_config *config,
                                 const dps_listing_list *listings);
