/* What the readers of the several kinds of listing share.  Each looks for its own words anywhere in
 * a line, since a mail, a log or pdsh may have put something before them. */
#pragma once

#include "ovs/flow/config/lines.h"
#include "ovs/flow/config/listing.h"
#include "ovs/flow/model/port.h"

/* The columns of an interface that "list interface" has given so far. */
struct dps_interface_record {
    struct dps_bridge_port port;
    const char *start;
    unsigned columns;    /* A bit for each. */
    bool is_up, is_down; /* Its link or BFD says so. */
    bool is_missing;     /* The switch could not add it. */
    bool has_sandbox;
    const char *pod_name, *pod_namespace;
};

struct dps_listing_reader {
    struct dps_listings *listings;
    struct dps_input_section *section;
    struct dps_slice rest;     /* The lines after the current one, up to the next flow. */
    struct dps_slice previous; /* The last line before it that was not blank. */
    size_t open;               /* 1 + the index of the listing that may go on, or 0. */
    bool goes_on;              /* The header of that listing has "flags=[more]". */
    bool in_interface;         /* The lines of ovs-vsctl show are those of the last port. */
    struct dps_interface_record record;
    size_t shared[2]; /* As 'open', for the latest listings of interfaces and of dpctl/show. */
    struct dps_buf joined;
    bool failed;
};

/* These return NULL if no listing of that type is open, and if memory ran out.  A listing moves
 * when another is started. */
struct dps_listing *dps_reader_listing(const struct dps_listing_reader *reader,
                                       enum dps_listing_type type);
struct dps_listing *dps_reader_start(struct dps_listing_reader *reader, enum dps_listing_type type,
                                     const char *start, bool has_header);

/* Takes the header of an OpenFlow reply, which may be the next part of the open listing. */
void dps_reader_take_reply(struct dps_listing_reader *reader, enum dps_listing_type type,
                           struct dps_slice line);

/* Adds a port to the listing of 'type' that is of all bridges of the host. */
void dps_reader_add_shared(struct dps_listing_reader *reader, enum dps_listing_type type,
                           const char *start, const struct dps_bridge_port *port);

/* A copy that lives as long as the listings.  NULL for empty text. */
const char *dps_reader_copy(struct dps_listing_reader *reader, struct dps_slice text);

/* Returns what stands between the bracket that starts 'text' and 'closer', which ends this line or,
 * after wrapping, a later one.  If that is missing, so is the last item.  The result lasts until
 * the next call. */
struct dps_slice dps_reader_unwrap(struct dps_listing_reader *reader, struct dps_slice text,
                                   char closer);

/* A port of which nothing but the name is known. */
static inline struct dps_bridge_port dps_port_called(const char *name)
{
    return (struct dps_bridge_port){ name, DPS_NO_ID, DPS_NO_ID };
}

/* Takes the last word off 'text'. */
static inline struct dps_slice dps_cut_last_word(struct dps_slice *text)
{
    struct dps_slice word = dps_slice_after_last(dps_slice_after_last(*text, ' '), '\t');
    *text = dps_slice_trim_right(dps_slice_take(*text, text->len - word.len));
    return word;
}

/* Each of these returns false for a line that is not its own. */
bool dps_read_group_line(struct dps_listing_reader *reader, struct dps_slice line);
bool dps_read_meter_line(struct dps_listing_reader *reader, struct dps_slice line);
bool dps_read_ofctl_port_line(struct dps_listing_reader *reader, struct dps_slice line);
bool dps_read_tunnel_option_line(struct dps_listing_reader *reader, struct dps_slice line);
bool dps_read_learned_mac_line(struct dps_listing_reader *reader, struct dps_slice line);
bool dps_read_dpif_line(struct dps_listing_reader *reader, struct dps_slice line);
bool dps_read_dpctl_line(struct dps_listing_reader *reader, struct dps_slice line);
bool dps_read_vsctl_show_line(struct dps_listing_reader *reader, struct dps_slice line);
bool dps_read_interface_line(struct dps_listing_reader *reader, struct dps_slice line);

bool dps_is_dpif_port(struct dps_slice line);

/* database.c. */
void dps_read_database(struct dps_listing_reader *reader, const struct dps_interfaces *interfaces);

/* The keys that dps_record_take_entry() knows. */
#define DPS_PORT_OPTIONS "peer remote_ip local_ip key"
#define DPS_PORT_EXTERNAL_IDS                                                                     \
    "iface-id attached-mac attached_mac ip ip-address ip_address ip_addresses pod-name pod_name " \
    "pod-namespace pod_namespace sandbox"

/* interface.c.  These take the entries of an interface's maps, from whichever command or database.
 * 'column' is "options", "external_ids" or "bfd_status". */
void dps_record_take_entry(struct dps_listing_reader *reader, struct dps_interface_record *record,
                           struct dps_slice column, struct dps_slice key, struct dps_slice value);
void dps_record_take_map(struct dps_listing_reader *reader, struct dps_interface_record *record,
                         struct dps_slice column, struct dps_slice entries);

/* The port that the record describes.  It must have been given all columns. */
struct dps_bridge_port dps_record_port(struct dps_listing_reader *reader,
                                       const struct dps_interface_record *record);

/* vsctl.c.  The first ends the record that "list interface" has begun, if any.  The second adds the
 * listings of the interfaces whose bridges can be told. */
void dps_finish_interface(struct dps_listing_reader *reader);
void dps_bind_interfaces(struct dps_listing_reader *reader);
