/* Reads the output of ovs-vsctl show, and of "list interface" and "find interface". */
#include "ovs/flow/config/reader.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"

#define COLUMNS \
    "_uuid name ofport type link_state cfm_fault lacp_current options external_ids bfd_status"

enum interface_column {
    UUID,
    NAME,
    OFPORT,
    TYPE,
    LINK_STATE,
    CFM_FAULT,
    LACP_CURRENT,
};

static struct dps_slice last_word_but_one(struct dps_slice line)
{
    dps_cut_last_word(&line);
    return dps_cut_last_word(&line);
}

bool dps_heads_ports(struct dps_slice text)
{
    struct dps_slice line = dps_next_listing_line(&text), next = dps_next_listing_line(&text);
    return dps_is_dpif_port(line) || dps_is_dpif_port(next) ||
           dps_word_in(last_word_but_one(line), "Port Interface") ||
           (dps_slice_is(last_word_but_one(line), "Bridge") &&
            dps_word_in(last_word_but_one(next), "Port Controller fail_mode: datapath_type:"));
}

/* Reads a line below "Interface NAME". */
static bool read_detail(struct dps_listing_reader *reader, struct dps_listing *listing,
                        struct dps_slice line)
{
    struct dps_bridge_port *port = &listing->config.ports.at[listing->config.ports.n - 1];
    const char *brace = dps_slice_find(line, ": {");
    struct dps_slice head = brace ? dps_slice_span(line.at, brace) : line;
    struct dps_slice word = dps_cut_last_word(&head);
    if (brace && dps_word_in(word, "options bfd_status")) {
        struct dps_interface_record record = { *port };
        struct dps_slice map = dps_slice_from(line, brace + strlen(": "));
        dps_record_take_map(reader, &record, word, dps_reader_unwrap(reader, map, '}'));
        *port = dps_record_port(reader, &record);
    } else if (dps_slice_is(dps_cut_last_word(&head), "type:")) {
        port->type = dps_reader_copy(reader, dps_unquote(word)) ?: port->type;
    } else if (dps_slice_find(line, "error: \"could not ")) {
        listing->config.ports.n--;
        reader->in_interface = false;
    } else {
        return false;
    }
    return true;
}

bool dps_read_vsctl_show_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    struct dps_slice head = line, name = dps_unquote(dps_cut_last_word(&head));
    struct dps_slice table = dps_cut_last_word(&head);
    struct dps_listing *listing = dps_reader_listing(reader, DPS_LISTS_VSCTL_PORTS);
    if (dps_slice_is(table, "Bridge")) {
        listing = dps_reader_start(reader, DPS_LISTS_VSCTL_PORTS, line.at, true);
        if (listing)
            listing->bridge = name;
    } else if (listing && dps_slice_is(table, "Port")) {
        reader->in_interface = false;
    } else if (listing && dps_slice_is(table, "Interface") && name.len) {
        struct dps_bridge_port port = dps_port_called(dps_reader_copy(reader, name));
        port.type = "system";
        if (dps_slice_equal(name, listing->bridge))
            port.number = DPS_PORT_LOCAL;
        reader->in_interface = port.name && dps_array_push(&listing->config.ports, port);
        reader->failed |= !reader->in_interface;
    } else {
        return listing && reader->in_interface && read_detail(reader, listing, line);
    }
    return true;
}

/* The records of other tables have names too. */
void dps_finish_interface(struct dps_listing_reader *reader)
{
    struct dps_interface_record *record = &reader->record;
    if (record->port.name && !record->is_missing &&
        (record->columns & DPS_BIT(OFPORT) || record->port.logical_port || record->pod_name)) {
        struct dps_bridge_port port = dps_record_port(reader, record);
        dps_reader_add_shared(reader, DPS_LISTS_INTERFACES, record->start, &port);
    }
    *record = (struct dps_interface_record){ 0 };
}

static void read_column(struct dps_listing_reader *reader, enum interface_column column,
                        struct dps_slice value)
{
    struct dps_interface_record *record = &reader->record;
    uint64_t number;
    switch (column) {
    case NAME:
        record->port.name = dps_reader_copy(reader, value);
        break;
    case OFPORT:
        record->is_missing = !dps_read_u64(value, &number) || number > DPS_PORT_LOCAL;
        record->port.number = record->is_missing ? DPS_NO_ID : (uint32_t)number;
        break;
    case TYPE:
        record->port.type = dps_reader_copy(reader, value) ?: "system";
        break;
    case LINK_STATE:
        /* Only a whole record also shows that BFD, CFM and LACP have nothing against the link. */
        record->is_up |= dps_slice_is(value, "up") && record->columns & DPS_BIT(CFM_FAULT);
        record->is_down |= dps_slice_is(value, "down");
        break;
    case CFM_FAULT:
    case LACP_CURRENT:
        record->is_down |= dps_slice_is(value, column == CFM_FAULT ? "true" : "false");
        break;
    case UUID:
        break;
    }
}

/* A line is "COLUMN   : VALUE".  With --columns there is no _uuid, so a record also ends where a
 * column comes again. */
bool dps_read_interface_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    struct dps_slice value = line, head = dps_slice_trim_right(dps_slice_cut_at(&value, " : "));
    struct dps_slice name = dps_cut_last_word(&head);
    int column = value.len ? dps_slice_index(name, COLUMNS) : -1;
    if (column < 0)
        return false;
    struct dps_interface_record *record = &reader->record;
    if (column == UUID || record->columns & DPS_BIT(column))
        dps_finish_interface(reader);
    if (!record->columns)
        *record = (struct dps_interface_record){ dps_port_called(NULL), line.at };
    record->columns |= 1U << column;
    value = dps_slice_trim_left(value);
    if (column <= LACP_CURRENT)
        read_column(reader, column, dps_unquote(value));
    else if (dps_slice_first(value) == '{')
        dps_record_take_map(reader, record, name, dps_reader_unwrap(reader, value, '}'));
    return true;
}

/* An interface does not name its bridge.  But each bridge has one of its own name, so it shows when
 * there is just one bridge; and OVN, Neutron and Antrea attach their ports to br-int. */
static void bind_interfaces(struct dps_listing_reader *reader, size_t index)
{
    const struct dps_listing all = reader->listings->list.at[index];
    const char *bridge = NULL;
    size_t n_bridges = 0;
    bool has_integration_bridge = false;
    DPS_EACH (port, &all.config.ports) {
        if (port->number == DPS_PORT_LOCAL) {
            n_bridges++;
            bridge = port->name;
            has_integration_bridge |= !strcmp(bridge, "br-int");
        }
    }
    if (n_bridges > 1 && !has_integration_bridge)
        return;
    reader->section = all.section;
    struct dps_listing *bound = dps_reader_start(reader, DPS_LISTS_BOUND_PORTS, all.start, false);
    if (!bound)
        return;
    bound->bridge = dps_slice_of(n_bridges == 1 ? bridge : "br-int");
    DPS_EACH (port, &all.config.ports) {
        if (n_bridges == 1 || port->logical_port || port->pod)
            reader->failed |= !dps_array_push(&bound->config.ports, *port);
    }
}

void dps_bind_interfaces(struct dps_listing_reader *reader)
{
    for (size_t i = 0, n = reader->listings->list.n; i < n; i++) {
        if (reader->listings->list.at[i].type == DPS_LISTS_INTERFACES)
            bind_interfaces(reader, i);
    }
}
