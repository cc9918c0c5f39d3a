/* Reads the output of ovs-appctl dpif/show, dpctl/show and fdb/show. */
#include "ovs/flow/config/reader.h"
#include "ovs/flow/parse/number.h"

#define N_VLANS 4096

/* The parts of "eth0 1/3: (system)", or of "to-b 2/none: (patch: peer=to-a)". */
struct dpif_row {
    struct dps_slice name, description;
    uint64_t number, datapath_number;
};

static bool split_dpif_row(struct dps_slice line, struct dpif_row *row)
{
    /* Before version 2.1, a port of the type "system" has nothing after the colon. */
    const char *colon = dps_slice_find(line, ": (");
    if (!colon && dps_slice_last(line) != ':')
        return false;
    struct dps_slice head = dps_slice_span(line.at, colon ?: dps_slice_end(line) - 1);
    row->description = dps_slice_skip(line, head.len + strlen(": "));
    struct dps_slice second = dps_cut_last_word(&head), first = dps_slice_cut(&second, '/');
    row->name = dps_cut_last_word(&head);
    row->datapath_number = DPS_NO_ID;
    return row->name.len && dps_read_u64(first, &row->number) && row->number <= DPS_PORT_LOCAL &&
           (dps_slice_is(second, "none") ||
            (dps_read_u64(second, &row->datapath_number) && row->datapath_number < DPS_NO_ID));
}

bool dps_is_dpif_port(struct dps_slice line)
{
    return split_dpif_row(line, &(struct dpif_row){ 0 });
}

/* 'description' is "(TYPE)", "(TYPE: OPTIONS)" or empty. */
static struct dps_bridge_port describe_port(struct dps_listing_reader *reader,
                                            struct dps_slice name, struct dps_slice description)
{
    struct dps_interface_record record = { dps_port_called(dps_reader_copy(reader, name)) };
    struct dps_slice options =
        description.len ? dps_reader_unwrap(reader, description, ')') : DPS_SLICE("system");
    record.port.type = dps_reader_copy(reader, dps_slice_cut(&options, ':'));
    dps_record_take_map(reader, &record, DPS_SLICE("options"), options);
    return record.port;
}

bool dps_read_dpif_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    struct dpif_row row;
    if (!split_dpif_row(line, &row))
        return false;
    struct dps_listing *listing = dps_reader_listing(reader, DPS_LISTS_DPIF_PORTS);
    struct dps_slice heading = reader->previous;
    if (dps_slice_last(heading) == ':' && !dps_is_dpif_port(heading)) {
        heading.len--;
        listing = dps_reader_start(reader, DPS_LISTS_DPIF_PORTS, heading.at, true);
        if (listing)
            listing->bridge = dps_cut_last_word(&heading);
    }
    struct dps_bridge_port port = describe_port(reader, row.name, row.description);
    port.number = (uint32_t)row.number;
    port.datapath_number = (uint32_t)row.datapath_number;
    if (listing && port.name)
        reader->failed |= !dps_array_push(&listing->config.ports, port);
    else if (port.name)
        dps_reader_add_shared(reader, DPS_LISTS_INTERFACES, line.at, &port);
    return true;
}

/* A row is "port 3: eth0", or "port 4: genev_sys_6081 (geneve: packet_type=ptap)". */
bool dps_read_dpctl_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    struct dps_slice rest = line;
    uint64_t number;
    if (!dps_slice_eat_through(&rest, "port ") ||
        !dps_read_u64(dps_slice_cut(&rest, ':'), &number) || number >= DPS_NO_ID ||
        !dps_slice_eat(&rest, " "))
        return false;
    struct dps_slice name = dps_slice_cut(&rest, ' ');
    if (!name.len || dps_slice_chr(name, '=') || (rest.len && *rest.at != '('))
        return false;
    struct dps_bridge_port port = dps_port_called(dps_reader_copy(reader, name));
    port.type = describe_port(reader, name, rest).type;
    port.datapath_number = (uint32_t)number;
    if (port.name)
        dps_reader_add_shared(reader, DPS_LISTS_DPCTL_PORTS, line.at, &port);
    return true;
}

/* The columns are "port", "VLAN", "MAC" and "Age". */
bool dps_read_learned_mac_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    const char *start = line.at;
    struct dps_slice age = dps_cut_last_word(&line), mac = dps_cut_last_word(&line);
    if (dps_slice_is(age, "Age") && dps_slice_is(mac, "MAC") && dps_slice_ends(line, "VLAN")) {
        dps_reader_start(reader, DPS_LISTS_LEARNED_MACS, start, true);
        return true;
    }
    struct dps_listing *listing = dps_reader_listing(reader, DPS_LISTS_LEARNED_MACS);
    struct dps_masked address;
    uint64_t vlan, port;
    if (!listing || !dps_read_mac(mac, &address) ||
        !dps_read_u64(dps_cut_last_word(&line), &vlan) || vlan >= N_VLANS ||
        !dps_read_port_number(dps_cut_last_word(&line), &port) || port > DPS_PORT_LOCAL)
        return false;
    struct dps_learned_mac entry = { address.value.limbs[0], (uint32_t)port, (uint16_t)vlan };
    reader->failed |= !dps_array_push(&listing->config.learned_macs, entry);
    return true;
}
