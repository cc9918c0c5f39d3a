/* Reads the output of ovs-ofctl show, dump-ports-desc and dump-tlv-map. */
#include "ovs/flow/config/reader.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"

#define N_TUNNEL_OPTIONS 64
#define LONGEST_TUNNEL_OPTION 124

static struct dps_listing *open_ports(const struct dps_listing_reader *reader)
{
    return dps_reader_listing(reader, DPS_LISTS_OF10_PORTS)
               ?: dps_reader_listing(reader, DPS_LISTS_OF11_PORTS);
}

/* The line is " 1(eth0): addr:aa:55:aa:55:00:03". */
static bool read_port(struct dps_listing_reader *reader, struct dps_slice line)
{
    const char *end = dps_slice_find(line, "): addr:");
    if (!end)
        return false;
    struct dps_slice name = dps_slice_span(line.at, end), head = dps_slice_cut(&name, '(');
    uint64_t number;
    if (!name.len ||
        !dps_read_port_number(dps_slice_after_last(dps_cut_last_word(&head), ':'), &number) ||
        number > DPS_PORT_LOCAL)
        return false;
    /* Where grep has taken the headers out, a bridge ends with its own port. */
    struct dps_listing *listing = open_ports(reader);
    if (!listing || (!listing->is_whole && listing->bridge.len))
        listing = dps_reader_start(reader, DPS_LISTS_OF10_PORTS, line.at, false);
    struct dps_bridge_port port = dps_port_called(dps_reader_copy(reader, name));
    port.number = (uint32_t)number;
    if (listing && number == DPS_PORT_LOCAL)
        listing->bridge = name;
    reader->failed |= listing && port.name && !dps_array_push(&listing->config.ports, port);
    return true;
}

static void read_flags(struct dps_bridge_port *port, struct dps_slice flags)
{
    while (flags.len) {
        struct dps_slice flag = dps_slice_cut(&flags, ' ');
        bool is_blocked = dps_word_in(flag, "STP_BLOCK STP_LEARN");
        port->no_forward |= is_blocked || dps_slice_is(flag, "NO_FWD");
        port->no_receive |= is_blocked || dps_slice_is(flag, "NO_RECV");
        port->no_flood |= dps_slice_is(flag, "NO_FLOOD");
        if (dps_slice_is(flag, "LIVE"))
            port->liveness = DPS_PORT_IS_LIVE;
        else if (dps_slice_is(flag, "LINK_DOWN") && !port->liveness)
            port->liveness = DPS_PORT_IS_DOWN;
    }
}

/* The last line of "show" is of the bridge whose ports precede it. */
static void read_fragment_mode(struct dps_listing_reader *reader, struct dps_slice mode)
{
    const struct dps_listing *ports = open_ports(reader);
    struct dps_slice bridge = ports ? ports->bridge : DPS_SLICE("");
    struct dps_listing *listing = dps_reader_start(reader, DPS_LISTS_FRAGMENT_MODE, mode.at, true);
    if (!listing)
        return;
    listing->bridge = bridge;
    listing->config.fragments = dps_slice_starts(mode, "nx-match") ? DPS_FRAGMENTS_MATCHED
                                : dps_slice_starts(mode, "drop")   ? DPS_FRAGMENTS_DROPPED
                                                                   : DPS_FRAGMENTS_NORMAL;
}

bool dps_read_ofctl_port_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    struct dps_slice rest = line;
    if (dps_slice_find(line, "OFPT_FEATURES_REPLY") ||
        dps_slice_find(line, "OFPST_PORT_DESC reply")) {
        bool is_later = dps_slice_find(line, "(OF1.");
        dps_reader_take_reply(reader, is_later ? DPS_LISTS_OF11_PORTS : DPS_LISTS_OF10_PORTS, line);
        return true;
    }
    if (dps_slice_find(line, "OFPT_GET_CONFIG_REPLY") && dps_slice_eat_through(&rest, "frags=")) {
        read_fragment_mode(reader, rest);
        return true;
    }
    if (read_port(reader, line))
        return true;
    struct dps_listing *listing = open_ports(reader);
    if (!listing || !listing->config.ports.n ||
        !(dps_slice_eat_through(&rest, "config: ") || dps_slice_eat_through(&rest, "state: ")))
        return false;
    read_flags(&listing->config.ports.at[listing->config.ports.n - 1], rest);
    return true;
}

/* A row is "0x102  0x80  4  tun_metadata0". */
bool dps_read_tunnel_option_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    if (dps_slice_find(line, "NXT_TLV_TABLE_REPLY")) {
        dps_reader_take_reply(reader, DPS_LISTS_TUNNEL_OPTIONS, line);
        return true;
    }
    struct dps_listing *listing = dps_reader_listing(reader, DPS_LISTS_TUNNEL_OPTIONS);
    if (!listing)
        return false;
    struct dps_slice field = dps_cut_last_word(&line);
    uint64_t index, length, type, option_class;
    if (!dps_slice_eat(&field, "tun_metadata") || !dps_read_u64(field, &index) ||
        !dps_read_u64(dps_cut_last_word(&line), &length) ||
        !dps_read_u64(dps_cut_last_word(&line), &type) ||
        !dps_read_u64(dps_cut_last_word(&line), &option_class) || index >= N_TUNNEL_OPTIONS ||
        length > LONGEST_TUNNEL_OPTION || type > UINT8_MAX || option_class > UINT16_MAX)
        return false;
    struct dps_tunnel_option option = { (uint16_t)option_class, (uint8_t)type, (uint8_t)length,
                                        (uint8_t)index };
    reader->failed |= !dps_array_push(&listing->config.tunnel_options, option);
    return true;
}
