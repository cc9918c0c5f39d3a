/* Makes one configuration of all the listings of a bridge. */
#include "ovs/flow/config/listing.h"
#include "ovs/flow/model/port.h"

struct merged_port {
    struct dps_bridge_port port;
    bool has_short_name; /* OpenFlow may have cut it. */
    bool is_listed;      /* The listing that is being merged has it. */
};

struct merger {
    struct dps_bridge_config *config;
    const dps_listing_list *listings;
    DPS_MAP(struct merged_port) ports; /* By name; a short name has its number too. */
    struct dps_buf key;
    bool failed;
};

/* The index of the first listing of 'type' that no later, whole one replaces. */
static size_t first_in_force(const dps_listing_list *listings, enum dps_listing_type type)
{
    size_t first = listings->n;
    for (size_t i = listings->n; i-- > 0;) {
        if (listings->at[i]->type == type && (first = i, listings->at[i]->is_whole))
            break;
    }
    return first;
}

void dps_update_port(struct dps_bridge_port *port, const struct dps_bridge_port *news)
{
    port->number = news->number != DPS_NO_ID ? news->number : port->number;
    if (news->datapath_number != DPS_NO_ID)
        port->datapath_number = news->datapath_number;
    port->type = news->type ?: port->type;
    port->peer = news->peer ?: port->peer;
    port->remote_ip = news->remote_ip ?: port->remote_ip;
    port->local_ip = news->local_ip ?: port->local_ip;
    port->key = news->key ?: port->key;
    port->logical_port = news->logical_port ?: port->logical_port;
    port->pod = news->pod ?: port->pod;
    port->mac = news->mac ?: port->mac;
    port->ip = news->ip ?: port->ip;
    port->liveness = news->liveness ?: port->liveness;
    port->no_forward |= news->no_forward;
    port->no_flood |= news->no_flood;
    port->no_receive |= news->no_receive;
}

/* The ports that OpenFlow would call by one short name. */
struct namesakes {
    size_t n, first; /* 'first' is an index of the merger's ports. */
    size_t n_listed; /* How many the listing of OpenFlow has. */
    bool differ_in_type;
};

typedef DPS_MAP(struct namesakes) namesake_map;

/* Finds the ports with long names by the key of OpenFlow, or by the short name alone if their
 * numbers are not known. */
static void index_long_names(struct merger *merger, const struct dps_listing *listing,
                             namesake_map *index)
{
    DPS_EACH (entry, &merger->ports) {
        if (strlen(entry->port.name) < DPS_OPENFLOW_NAME_BYTES)
            continue;
        dps_put_port_key(&merger->key, &entry->port);
        struct namesakes fresh = { .first = (size_t)(entry - merger->ports.at) };
        struct namesakes *found = dps_map_add(index, dps_buf_slice(&merger->key), fresh);
        if (!found) {
            merger->failed = true;
            return;
        }
        const char *type = merger->ports.at[found->first].port.type;
        found->differ_in_type |= strcmp(type ?: "", entry->port.type ?: "") != 0;
        found->n++;
    }
    DPS_EACH (port, &listing->config.ports) {
        dps_put_port_key(&merger->key, &(struct dps_bridge_port){ port->name, DPS_NO_ID });
        struct namesakes *found = dps_map_find(index, dps_buf_slice(&merger->key));
        if (found)
            found->n_listed++;
    }
}

static struct merged_port *find_cut_port(struct merger *merger, const struct dps_bridge_port *port,
                                         const namesake_map *index)
{
    struct merged_port fresh = { *port, .has_short_name = true };
    dps_put_port_key(&merger->key, &(struct dps_bridge_port){ port->name, DPS_NO_ID });
    const struct namesakes *unnumbered = dps_map_find(index, dps_buf_slice(&merger->key));
    dps_put_port_key(&merger->key, port);
    const struct namesakes *numbered = dps_map_find(index, dps_buf_slice(&merger->key));
    if (numbered || (unnumbered && unnumbered->n == 1 && unnumbered->n_listed == 1))
        return &merger->ports.at[(numbered ?: unnumbered)->first];
    if (unnumbered && !unnumbered->differ_in_type)
        fresh.port.type = merger->ports.at[unnumbered->first].port.type;
    return dps_map_add(&merger->ports, dps_buf_slice(&merger->key), fresh);
}

static void merge_ports(struct merger *merger, const struct dps_listing *listing)
{
    bool cuts_names = listing->type >= DPS_LISTS_OF10_PORTS, tells_live = false;
    namesake_map index = { 0 };
    DPS_EACH (port, &listing->config.ports)
        tells_live |= cuts_names && port->liveness == DPS_PORT_IS_LIVE;
    /* This keeps the time linear where a session has many excerpts. */
    if (cuts_names && (listing->is_whole || 2 * listing->config.ports.n >= merger->ports.n ||
                       merger->listings->n <= DPS_MAX_CALLS))
        index_long_names(merger, listing, &index);
    DPS_EACH (port, &listing->config.ports) {
        struct merged_port *entry = cuts_names && strlen(port->name) == DPS_OPENFLOW_NAME_BYTES
                                        ? find_cut_port(merger, port, &index)
                                        : dps_map_add(&merger->ports, dps_slice_of(port->name),
                                                      (struct merged_port){ *port });
        merger->failed |= !entry;
        if (!entry)
            break;
        dps_update_port(&entry->port, port);
        /* A switch that marks some ports as live marks all that are. */
        if (tells_live && !port->liveness)
            entry->port.liveness = DPS_PORT_IS_DOWN;
        entry->is_listed = true;
    }
    dps_map_free(&index);
}

static void merge_ports_of_type(struct merger *merger, enum dps_listing_type type)
{
    const dps_listing_list *listings = merger->listings;
    for (size_t i = first_in_force(listings, type); i < listings->n; i++) {
        const struct dps_listing *listing = listings->at[i];
        if (listing->type != type)
            continue;
        /* A whole listing with numbers shows that the bridge has no other port. */
        if (listing->is_whole && type != DPS_LISTS_VSCTL_PORTS) {
            merger->config->has_all_ports = true;
            DPS_EACH (entry, &merger->ports)
                entry->is_listed = false;
        }
        merge_ports(merger, listing);
    }
}

/* All tunnels of one type share a port of the datapath, which has a name of its own. */
static uint32_t find_tunnel_device(const struct dps_listing *listing, const char *type)
{
    const size_t *index = dps_map_find(&listing->tunnel_devices, dps_slice_of(type));
    return index && *index != SIZE_MAX ? listing->config.ports.at[*index].datapath_number
                                       : DPS_NO_ID;
}

/* Takes what a listing of all bridges has of one port. */
static void complete_port(struct merger *merger, struct merged_port *entry,
                          const struct dps_listing *listing)
{
    struct dps_bridge_port *port = &entry->port;
    dps_put_port_key(&merger->key, port);
    const size_t *index = dps_map_find(&listing->port_index, dps_buf_slice(&merger->key));
    if (!entry->has_short_name || !index)
        index = dps_map_find(&listing->port_index, dps_slice_of(port->name));
    if (!index) {
        if (port->remote_ip && port->type && port->datapath_number == DPS_NO_ID)
            port->datapath_number = find_tunnel_device(listing, port->type);
        return;
    }
    struct dps_bridge_port known = listing->config.ports.at[*index];
    if (known.number != DPS_NO_ID && port->number != DPS_NO_ID && known.number != port->number)
        return;
    dps_update_port(&known, port);
    *port = known;
    entry->has_short_name = false;
}

static const char *keep(struct merger *merger, const char *text)
{
    if (!text)
        return NULL;
    struct dps_slice slice = dps_slice_of(text);
    const char *copy = dps_slices_join(&merger->config->strings, &slice, 1).at;
    merger->failed |= !copy;
    return copy;
}

static void add_port(struct merger *merger, struct dps_bridge_port port)
{
    const char **const strings[] = {
        &port.name, &port.type,         &port.peer, &port.remote_ip, &port.local_ip,
        &port.key,  &port.logical_port, &port.pod,  &port.mac,       &port.ip
    };
    for (size_t i = 0; i < DPS_COUNT(strings); i++)
        *strings[i] = keep(merger, *strings[i]);
    merger->failed |= port.name && !dps_array_push(&merger->config->ports, port);
}

static int compare_ports(const void *a_, const void *b_)
{
    const struct dps_bridge_port *a = a_, *b = b_;
    return DPS_COMPARE(a->number, b->number) ?: strcmp(a->name, b->name);
}

/* Where OpenFlow has cut two names alike, ovs-ofctl too calls the ports by their numbers.  Where a
 * number has gone to a new port, the port of the later listing keeps it. */
static void add_ports(struct merger *merger)
{
    DPS_MAP(size_t) n_namesakes = { 0 };
    DPS_MAP(const struct merged_port *) holders = { 0 };
    DPS_EACH (entry, &merger->ports) {
        if (!entry->is_listed)
            continue;
        size_t *count = dps_map_add(&n_namesakes, dps_slice_of(entry->port.name), 0);
        merger->failed |= !count || !dps_map_set(&holders, DPS_BYTES_OF(entry->port.number), entry);
        if (count)
            ++*count;
    }
    DPS_EACH (entry, &merger->ports) {
        struct dps_bridge_port port = entry->port;
        const struct merged_port **holder = dps_map_find(&holders, DPS_BYTES_OF(port.number));
        const size_t *count = dps_map_find(&n_namesakes, dps_slice_of(port.name));
        if (!entry->is_listed || !holder || !count ||
            (port.number != DPS_NO_ID && *holder != entry))
            continue;
        if (entry->has_short_name && *count > 1) {
            dps_buf_clear(&merger->key);
            dps_buf_put_u64(&merger->key, port.number);
            port.name = dps_buf_str(&merger->key);
        }
        add_port(merger, port);
    }
    dps_array_sort(&merger->config->ports, compare_ports);
    dps_map_free(&n_namesakes);
    dps_map_free(&holders);
}

static int compare_ids(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_numbered_text *)a)->id,
                       ((const struct dps_numbered_text *)b)->id);
}

/* Merges groups or meters, and returns whether there are no others. */
static bool merge_numbered(struct merger *merger, enum dps_listing_type type,
                           dps_numbered_texts *merged)
{
    const dps_listing_list *listings = merger->listings;
    DPS_MAP(struct dps_numbered_text) latest = { 0 };
    size_t first = first_in_force(listings, type);
    for (size_t i = first; i < listings->n; i++) {
        const struct dps_bridge_config *config = &listings->at[i]->config;
        DPS_EACH (entry, type == DPS_LISTS_GROUPS ? &config->groups : &config->meters)
            merger->failed |= !dps_map_set(&latest, DPS_BYTES_OF(entry->id), *entry);
    }
    DPS_EACH (entry, &latest) {
        entry->text = dps_slices_join(&merger->config->strings, &entry->text, 1);
        merger->failed |= !entry->text.at || !dps_array_push(merged, *entry);
    }
    dps_map_free(&latest);
    dps_array_sort(merged, compare_ids);
    return first < listings->n && listings->at[first]->is_whole;
}

/* The latest listing of 'type', or NULL. */
static const struct dps_listing *find_latest(const dps_listing_list *listings,
                                             enum dps_listing_type type)
{
    for (size_t i = listings->n; i-- > 0;) {
        if (listings->at[i]->type == type)
            return listings->at[i];
    }
    return NULL;
}

static void take_latest_tables(struct merger *merger)
{
    struct dps_bridge_config *config = merger->config;
    const struct dps_listing *listing = find_latest(merger->listings, DPS_LISTS_FRAGMENT_MODE);
    if (listing)
        config->fragments = listing->config.fragments;
    if ((listing = find_latest(merger->listings, DPS_LISTS_TUNNEL_OPTIONS))) {
        DPS_EACH (option, &listing->config.tunnel_options)
            merger->failed |= !dps_array_push(&config->tunnel_options, *option);
    }
    if ((listing = find_latest(merger->listings, DPS_LISTS_LEARNED_MACS))) {
        config->has_learned_macs = listing->is_whole;
        DPS_EACH (entry, &listing->config.learned_macs)
            merger->failed |= !dps_array_push(&config->learned_macs, *entry);
    }
}

bool dps_merge_listings(struct dps_bridge_config *config, const dps_listing_list *listings)
{
    struct merger merger = { config, listings };
    for (enum dps_listing_type type = 0; type <= DPS_LISTS_OF11_PORTS; type++)
        merge_ports_of_type(&merger, type);
    DPS_EACH (listing, listings) {
        for (size_t i = 0; dps_lists_all_bridges(*listing) && i < merger.ports.n; i++)
            complete_port(&merger, &merger.ports.at[i], *listing);
    }
    add_ports(&merger);
    config->has_all_groups = merge_numbered(&merger, DPS_LISTS_GROUPS, &config->groups);
    merge_numbered(&merger, DPS_LISTS_METERS, &config->meters);
    take_latest_tables(&merger);

    bool ok = !merger.failed && !merger.key.failed;
    dps_map_free(&merger.ports);
    dps_buf_free(&merger.key);
    return ok;
}

struct datapath_port {
    struct dps_bridge_port port;
    bool is_ambiguous;
};

static int compare_datapath_ports(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_bridge_port *)a)->datapath_number,
                       ((const struct dps_bridge_port *)b)->datapath_number);
}

/* dpctl/show has the device that all tunnels of one type share, and dpif/show each tunnel.  Other
 * ports have one number if they are of two datapaths or of two moments, and then neither counts. */
static void merge_datapath_port(struct datapath_port *known, const struct dps_bridge_port *port)
{
    if (!strcmp(known->port.name, port->name))
        return;
    if (!port->type || !known->port.type || strcmp(port->type, known->port.type) != 0 ||
        !(port->remote_ip || known->port.remote_ip))
        known->is_ambiguous = true;
    else if (!port->remote_ip)
        known->port = *port;
    else if (known->port.remote_ip)
        known->port.name = port->type;
}

bool dps_merge_datapath_listings(struct dps_bridge_config *config, const dps_listing_list *listings)
{
    struct merger merger = { config };
    DPS_MAP(struct datapath_port) ports = { 0 };
    DPS_EACH (listing, listings) {
        DPS_EACH (port, &(*listing)->config.ports) {
            struct datapath_port *known = dps_map_add(&ports, DPS_BYTES_OF(port->datapath_number),
                                                      (struct datapath_port){ *port });
            merger.failed |= !known;
            if (known)
                merge_datapath_port(known, port);
        }
    }
    DPS_EACH (known, &ports) {
        const struct dps_bridge_port *port = &known->port;
        if (!known->is_ambiguous && port->datapath_number != DPS_NO_ID)
            add_port(&merger, (struct dps_bridge_port){ port->name, DPS_NO_ID,
                                                        port->datapath_number, port->type });
    }
    dps_array_sort(&config->ports, compare_datapath_ports);
    dps_map_free(&ports);
    return !merger.failed;
}
