/* Walks over the text between the flows of an input, and hands each line to the readers. */
#include "ovs/flow/config/reader.h"

#define MOST_WRAPPED_LINES 64

static struct dps_listing *listing_at(const struct dps_listing_reader *reader, size_t number)
{
    return number && reader->listings->list.at ? &reader->listings->list.at[number - 1] : NULL;
}

struct dps_listing *dps_reader_listing(const struct dps_listing_reader *reader,
                                       enum dps_listing_type type)
{
    struct dps_listing *listing = listing_at(reader, reader->open);
    return listing && listing->type == type ? listing : NULL;
}

struct dps_listing *dps_reader_start(struct dps_listing_reader *reader, enum dps_listing_type type,
                                     const char *start, bool has_header)
{
    struct dps_input_section *section = reader->section;
    bool is_filtered = section->type == DPS_CALL_STATISTICS && section->filter.len;
    struct dps_listing listing = { type, section, start, .is_whole = has_header && !is_filtered };
    reader->failed |= !dps_array_push(&reader->listings->list, listing);
    reader->open = reader->failed ? 0 : reader->listings->list.n;
    reader->goes_on = reader->in_interface = false;
    return listing_at(reader, reader->open);
}

void dps_reader_take_reply(struct dps_listing_reader *reader, enum dps_listing_type type,
                           struct dps_slice line)
{
    if (!reader->goes_on || !dps_reader_listing(reader, type))
        dps_reader_start(reader, type, line.at, true);
    reader->goes_on = dps_slice_find(line, "more]");
}

void dps_put_port_key(struct dps_buf *key, const struct dps_bridge_port *port)
{
    dps_buf_clear(key);
    dps_buf_printf(key, "\n%u %.*s", port->number, DPS_OPENFLOW_NAME_BYTES, port->name);
}

void dps_reader_add_shared(struct dps_listing_reader *reader, enum dps_listing_type type,
                           const char *start, const struct dps_bridge_port *port)
{
    /* People often ask for one interface after another. */
    size_t *latest = &reader->shared[type == DPS_LISTS_DPCTL_PORTS];
    struct dps_listing *listing = listing_at(reader, *latest);
    const struct dps_input_section *section = reader->section;
    if (!listing || listing->section->input != section->input ||
        !dps_slice_equal(listing->section->location.host, section->location.host)) {
        size_t open = reader->open;
        if (!(listing = dps_reader_start(reader, type, start, false)))
            return;
        *latest = reader->open;
        reader->open = open;
    }
    /* Antrea notes a pod in the record of its port, which has the name of its interface. */
    const size_t *known =
        dps_map_add(&listing->port_index, dps_slice_of(port->name), listing->config.ports.n);
    size_t index = known ? *known : SIZE_MAX;
    if (!known ||
        (index == listing->config.ports.n && !dps_array_push(&listing->config.ports, *port))) {
        reader->failed = true;
        return;
    }
    dps_update_port(&listing->config.ports.at[index], port);
    dps_put_port_key(&reader->joined, &listing->config.ports.at[index]);
    reader->failed |= !dps_map_set(&listing->port_index, dps_buf_slice(&reader->joined), index);
    if (type == DPS_LISTS_DPCTL_PORTS && port->type && strstr(port->name, "_sys")) {
        size_t *device = dps_map_add(&listing->tunnel_devices, dps_slice_of(port->type), index);
        reader->failed |= !device;
        if (device && *device < index &&
            listing->config.ports.at[*device].datapath_number != port->datapath_number)
            *device = SIZE_MAX;
    }
}

const char *dps_reader_copy(struct dps_listing_reader *reader, struct dps_slice text)
{
    const char *copy = text.len ? dps_slices_join(&reader->listings->arena, &text, 1).at : NULL;
    reader->failed |= text.len && !copy;
    return copy;
}

struct dps_slice dps_reader_unwrap(struct dps_listing_reader *reader, struct dps_slice text,
                                   char closer)
{
    struct dps_buf *joined = &reader->joined;
    struct dps_slice rest = reader->rest, piece = dps_slice_skip(text, 1);
    dps_buf_clear(joined);
    for (int i = 0; i < MOST_WRAPPED_LINES; i++) {
        dps_buf_put_slice(joined, piece);
        if (dps_slice_last(piece) == closer) {
            reader->rest = rest;
            return dps_slice_take(dps_buf_slice(joined), joined->len - 1);
        }
        piece = dps_next_listing_line(&rest);
        if (!piece.len || dps_slice_find(piece, " : ") || dps_slice_find(piece, ": (") ||
            dps_slice_find(piece, ": {"))
            break;
    }
    text = dps_slice_skip(text, 1);
    return dps_slice_take(text, text.len - dps_slice_after_last(text, ',').len);
}

/* Whether someone has marked a place where they have left lines out. */
static bool is_omission(struct dps_slice line)
{
    struct dps_slice word = dps_slice_skip_any(line, "<[(-*. ");
    return dps_slice_find(line, "...") || dps_slice_find(line, "…") ||
           dps_word_in(dps_slice_cut_while(&word, dps_is_letter),
                       "snip snipped cut omitted truncated skipped output etc");
}

static void read_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    if (dps_read_interface_line(reader, line) || dps_read_group_line(reader, line) ||
        dps_read_ofctl_port_line(reader, line) || dps_read_dpif_line(reader, line) ||
        dps_read_dpctl_line(reader, line) || dps_read_vsctl_show_line(reader, line) ||
        dps_read_meter_line(reader, line) || dps_read_tunnel_option_line(reader, line) ||
        dps_read_learned_mac_line(reader, line))
        return;
    struct dps_listing *listing = listing_at(reader, reader->open);
    if (dps_is_command_line(line)) {
        dps_finish_interface(reader);
        reader->open = 0;
    } else if (listing && is_omission(line)) {
        listing->is_whole = false;
    }
}

static void read_between_flows(void *reader_, struct dps_slice text)
{
    struct dps_listing_reader *reader = reader_;
    reader->rest = text;
    for (struct dps_slice line;
         !reader->failed && (line = dps_next_listing_line(&reader->rest)).len;) {
        read_line(reader, line);
        reader->previous = line;
    }
}

/* A listing of ports always has the bridge's own, which comes last in most. */
static void check_ports(struct dps_listing *listing)
{
    bool has_local = false;
    DPS_EACH (port, &listing->config.ports)
        has_local |= port->number == DPS_PORT_LOCAL;
    listing->is_whole &= has_local;
}

bool dps_listings_read(struct dps_listings *listings, struct dps_sections *sections)
{
    struct dps_listing_reader reader = { listings };
    DPS_EACH (section, &sections->list) {
        /* Only a line that looks like a heading divides a listing. */
        if (reader.section && (reader.section->input != section->input || reader.section->n_flows ||
                               section->spans.n > 1))
            reader.open = 0;
        reader.section = section;
        if (section->input->interfaces)
            dps_read_database(&reader, section->input->interfaces);
        dps_read_between_flows(section, read_between_flows, &reader);
        dps_finish_interface(&reader);
        if (section->has_statistics && !section->input->has_dump && section->spans.n)
            dps_reader_start(&reader, DPS_LISTS_STATISTICS, section->spans.at->text.at, false);
    }
    dps_bind_interfaces(&reader);
    DPS_EACH (listing, &listings->list) {
        if (listing->type <= DPS_LISTS_OF11_PORTS)
            check_ports(listing);
    }
    /* A header alone does not even tell whose ports are missing. */
    dps_array_keep(listing, &listings->list,
                   listing->type > DPS_LISTS_OF11_PORTS || listing->config.ports.at);
    bool ok = !reader.failed && !reader.joined.failed;
    dps_buf_free(&reader.joined);
    return ok;
}

void dps_listings_free(struct dps_listings *listings)
{
    DPS_EACH (listing, &listings->list) {
        dps_bridge_config_free(&listing->config);
        dps_map_free(&listing->port_index);
        dps_map_free(&listing->tunnel_devices);
    }
    dps_array_free(&listings->list);
    dps_arena_free(&listings->arena);
}
