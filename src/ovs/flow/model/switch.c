#include "ovs/flow/model/switch.h"

#include "ovs/flow/model/match.h"

/* Ports of which only the name is known get numbers from here downwards.  Open vSwitch itself hands
 * out only numbers below 32768. */
#define FIRST_GUESSED_PORT (DPS_FIRST_RESERVED_PORT - 1)
#define MOST_GUESSED_PORTS 16384

/* OpenFlow cuts a port's name to this length, and so do ovs-ofctl show and dump-flows --names. */
#define OPENFLOW_NAME_BYTES 15

static bool add_port(struct dps_bridge *bridge, const struct dps_bridge_port *port)
{
    return dps_map_add(&bridge->ports_by_name, dps_slice_of(port->name), port) &&
           dps_map_add(&bridge->ports_by_number, DPS_BYTES_OF(port->number), port);
}

/* Gives a port whose number the input lacks one that stands in for it. */
static const struct dps_bridge_port *guess_port(struct dps_bridge *bridge,
                                                struct dps_bridge_port known)
{
    struct dps_bridge_port *port = dps_arena_alloc(&bridge->decoder.arena, sizeof *port);
    if (port && known.name && bridge->n_guessed_ports < MOST_GUESSED_PORTS) {
        *port = known;
        port->number = FIRST_GUESSED_PORT - bridge->n_guessed_ports++;
        if (add_port(bridge, port))
            return port;
    }
    bridge->decoder.failed = true;
    return NULL;
}

static uint64_t number_port(void *arg, struct dps_slice name, uint64_t number)
{
    struct dps_bridge *bridge = arg;
    if (!(number & DPS_NAMED_PORT_BIT))
        return number;
    const struct dps_bridge_port *port = dps_bridge_port_named(bridge, name);
    if (!port && bridge->name && dps_slice_is(name, bridge->name))
        return DPS_PORT_LOCAL;
    if (!port)
        port = guess_port(
            bridge, (struct dps_bridge_port){ dps_slices_join(&bridge->decoder.arena, &name, 1).at,
                                              .datapath_number = DPS_NO_ID });
    return port ? port->number : DPS_PORT_NONE;
}

static bool sort_into_tables(struct dps_bridge *bridge)
{
    struct dps_switch_table *table = NULL;
    DPS_EACH (flow, &bridge->dump->flows) {
        if (!table || flow->table != flow[-1].table)
            table = dps_map_add(&bridge->tables, DPS_BYTES_OF(flow->table),
                                (struct dps_switch_table){ 0 });
        if (!table || !dps_array_push(&table->flows, flow))
            return false;
        bridge->last_table = DPS_MAX(bridge->last_table, flow->table);
    }
    /* A dump starts with table 0, whatever that is called. */
    const struct dps_flow *first = bridge->dump->flows.at;
    if (bridge->dump->flows.n && first->table >= DPS_FIRST_NAMED_TABLE &&
        !dps_map_find(&bridge->tables, DPS_BYTES_OF(bridge->entry)))
        bridge->entry = first->table;
    return true;
}

/* A dump that names no bridge may be in a file that is called after one. */
static const char *name_bridge(struct dps_bridge *bridge)
{
    struct dps_location location = { 0 };
    if (bridge->dump->bridge)
        return bridge->dump->bridge;
    dps_location_set_file(&location, dps_slice_of(bridge->dump->path ?: ""));
    return dps_looks_like_bridge(location.bridge)
               ? dps_slices_join(&bridge->decoder.arena, &location.bridge, 1).at
               : NULL;
}

static bool make_bridge(struct dps_bridge *bridge, const struct dps_dump *dump)
{
    *bridge = (struct dps_bridge){ dump, .port_table = DPS_NO_ID,
                                   .port_reader = { number_port, bridge } };
    bridge->decoder.ports = &bridge->port_reader;
    bridge->name = name_bridge(bridge);
    bool ok = (bridge->actions = calloc(dump->flows.n + 1, sizeof *bridge->actions));
    DPS_EACH (port, &dump->config.ports)
        ok = ok &&
             (port->number == DPS_NO_ID ? !!guess_port(bridge, *port) : add_port(bridge, port));
    DPS_EACH (port, &dump->config.ports) {
        struct dps_slice name = dps_slice_of(port->name);
        const struct dps_bridge_port *added = dps_bridge_port_named(bridge, name);
        ok = ok &&
             dps_map_add(&bridge->ports_by_name, dps_slice_take(name, OPENFLOW_NAME_BYTES), added);
    }
    return ok && sort_into_tables(bridge);
}

int dps_switch_make(struct dps_switch *model, const struct dps_dump *dumps, size_t n_dumps,
                    struct dps_error *err)
{
    bool ok = dps_array_reserve(&model->bridges, n_dumps);
    for (size_t i = 0; ok && i < n_dumps; i++)
        ok = make_bridge(&model->bridges.at[model->bridges.n++], &dumps[i]);
    return ok ? 0 : dps_no_memory(err);
}

void dps_switch_free(struct dps_switch *model)
{
    DPS_EACH (bridge, &model->bridges) {
        DPS_EACH (table, &bridge->tables) {
            dps_array_free(&table->flows);
            dps_classifier_free(&table->classifier);
        }
        dps_map_free(&bridge->tables);
        dps_map_free(&bridge->groups);
        dps_map_free(&bridge->ports_by_name);
        dps_map_free(&bridge->ports_by_number);
        dps_action_decoder_free(&bridge->decoder);
        free(bridge->actions);
    }
    dps_array_free(&model->bridges);
}

bool dps_switch_failed(const struct dps_switch *model)
{
    bool failed = false;
    DPS_EACH (bridge, &model->bridges)
        failed |= bridge->decoder.failed;
    return failed;
}

int dps_switch_check(const struct dps_switch *model, struct dps_error *err)
{
    DPS_EACH (bridge, &model->bridges) {
        if (bridge->decoder.failed && bridge->n_guessed_ports == MOST_GUESSED_PORTS)
            return dps_reject(err, -E2BIG, "the flows name more than the limit of %d ports",
                              MOST_GUESSED_PORTS);
    }
    return dps_switch_failed(model) ? dps_no_memory(err) : 0;
}

const struct dps_bridge_port *dps_bridge_port_named(const struct dps_bridge *bridge,
                                                    struct dps_slice name)
{
    const struct dps_bridge_port **port = dps_map_find(&bridge->ports_by_name, name);
    if (!port && name.len > OPENFLOW_NAME_BYTES) {
        port = dps_map_find(&bridge->ports_by_name, dps_slice_take(name, OPENFLOW_NAME_BYTES));
        return port && strlen((*port)->name) == OPENFLOW_NAME_BYTES ? *port : NULL;
    }
    return port ? *port : NULL;
}

const struct dps_bridge_port *dps_bridge_port_at(const struct dps_bridge *bridge, uint64_t number)
{
    uint32_t key = (uint32_t)number;
    const struct dps_bridge_port **port = dps_map_find(&bridge->ports_by_number, DPS_BYTES_OF(key));
    return port ? *port : NULL;
}

const struct dps_bridge_port *dps_switch_find_port(const struct dps_switch *model,
                                                   struct dps_slice name,
                                                   struct dps_bridge **bridgep)
{
    DPS_EACH (bridge, &model->bridges) {
        const struct dps_bridge_port *port = dps_bridge_port_named(bridge, name);
        if (port) {
            *bridgep = bridge;
            return port;
        }
    }
    return NULL;
}

bool dps_bridge_guesses_port(const struct dps_bridge *bridge, uint64_t number)
{
    return number <= FIRST_GUESSED_PORT && number > FIRST_GUESSED_PORT - bridge->n_guessed_ports;
}

void dps_put_port_name(struct dps_buf *out, const struct dps_bridge *bridge, uint64_t number)
{
    const struct dps_bridge_port *port = dps_bridge_port_at(bridge, number);
    const char *name = port ? port->name : number == DPS_PORT_LOCAL ? bridge->name : NULL;
    if (name || dps_reserved_port_name(number))
        dps_buf_puts(out, name ?: dps_reserved_port_name(number));
    else
        dps_buf_put_u64(out, number);
}

/* ovs-ofctl drops a condition whose prerequisite a flow lacks, such as nw_dst without ip.  So it is
 * not known what a flow in a file for add-flows will match if it has such a condition. */
static bool lacks_prerequisite(const struct dps_flow *flow, const struct dps_match *match)
{
    struct dps_packet least = { 0 };
    dps_packet_apply(&least, dps_match_terms(match));
    struct dps_slice rest = dps_flow_match(flow);
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_FIELDS, pair.key);
        enum dps_prerequisite needs = name ? name->key->needs : DPS_NEEDS_NOTHING;
        bool fits_arp = (needs == DPS_NEEDS_IP || needs == DPS_NEEDS_IPV4) &&
                        dps_packet_has(&least, DPS_NEEDS_ARP);
        if (needs > DPS_NEEDS_VLAN && needs <= DPS_NEEDS_ICMPV6 && !fits_arp &&
            !dps_packet_has(&least, needs))
            return true;
    }
    return false;
}

static void index_table(struct dps_bridge *bridge, struct dps_switch_table *table)
{
    bool ok = true;
    DPS_EACH (flow, &table->flows) {
        struct dps_match match;
        dps_flow_prefetch_ahead(*flow);
        dps_match_read(&match, *flow, &bridge->port_reader, NULL);
        struct dps_match_term last =
            match.n ? match.terms[match.n - 1] : (struct dps_match_term){ 0 };
        if (!(*flow)->dumped && last.slot >= DPS_SLOT_MPLS && lacks_prerequisite(*flow, &match)) {
            while (match.n && match.terms[match.n - 1].slot >= DPS_SLOT_MPLS)
                match.n--;
            match.partial = true;
        }
        ok = ok && dps_classifier_add(&table->classifier, *flow, &match);
    }
    bridge->decoder.failed |= !ok || !dps_classifier_sort(&table->classifier);
    table->is_indexed = true;
}

const struct dps_switch_table *dps_bridge_table(struct dps_bridge *bridge, uint32_t table)
{
    struct dps_switch_table *found = dps_map_find(&bridge->tables, DPS_BYTES_OF(table));
    if (found && !found->is_indexed)
        index_table(bridge, found);
    return found;
}

const struct dps_switch_table *dps_bridge_port_table(struct dps_bridge *bridge)
{
    const dps_flows *flows = &bridge->dump->flows;
    for (size_t i = 0; i < flows->n && bridge->port_table == DPS_NO_ID; i++) {
        if (dps_kv_find(dps_flow_match(&flows->at[i]), "in_port").len)
            bridge->port_table = flows->at[i].table;
    }
    if (bridge->port_table == DPS_NO_ID)
        bridge->port_table = bridge->entry;
    return dps_bridge_table(bridge, bridge->port_table);
}

struct dps_actions dps_bridge_actions(struct dps_bridge *bridge, const struct dps_flow *flow)
{
    struct dps_actions *actions = &bridge->actions[flow - bridge->dump->flows.at];
    if (!actions->at)
        *actions = dps_decode_actions(&bridge->decoder, flow);
    return *actions;
}

static struct dps_actions actions_of(void *bridge, const struct dps_flow *flow)
{
    return dps_bridge_actions(bridge, flow);
}

struct dps_lookup dps_bridge_lookup(struct dps_bridge *bridge, uint32_t table,
                                    struct dps_packet *packet)
{
    const struct dps_switch_table *found = dps_bridge_table(bridge, table);
    if (!found)
        return (struct dps_lookup){ 0 };
    struct dps_lookup lookup = dps_classifier_lookup(
        &found->classifier, packet, &(struct dps_action_source){ actions_of, bridge });
    bridge->decoder.failed |= lookup.failed;
    return lookup;
}

uint32_t dps_bridge_damage_in(const struct dps_bridge *bridge, uint32_t table)
{
    const dps_flows *flows = &bridge->dump->flows;
    DPS_EACH (damage, &bridge->dump->damages) {
        /* A switch dumps its tables in order, so the neighbours of a flow bound its table. */
        size_t next = DPS_LOWER_BOUND(flow, flows, flow->line <= damage->line);
        uint32_t low = next ? flows->at[next - 1].table : 0;
        uint32_t high = next < flows->n ? flows->at[next].table : UINT32_MAX;
        if (low > high || !flows->n || !flows->at->dumped || (table >= low && table <= high))
            return damage->line;
    }
    return 0;
}

bool dps_bridge_group(struct dps_bridge *bridge, uint64_t id, struct dps_group *group)
{
    const struct dps_numbered_text *text = dps_find_numbered(&bridge->dump->config.groups, id);
    if (!text)
        return false;
    const struct dps_group *known =
        dps_map_add(&bridge->groups, DPS_BYTES_OF(id), dps_decode_group(&bridge->decoder, text));
    bridge->decoder.failed |= !known;
    *group = known ? *known : (struct dps_group){ .is_garbled = true };
    return true;
}
