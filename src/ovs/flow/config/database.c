/* Reads the ports of each bridge from the switch's database, conf.db. */
#include <stdio.h>

#include "ovs/db/interfaces.h"
#include "ovs/flow/config/reader.h"

static void take_keys(struct dps_listing_reader *reader, struct dps_interface_record *record,
                      const struct dps_interface *interface, const char *column, const char *keys)
{
    for (struct dps_slice rest = dps_slice_of(keys); rest.len;) {
        struct dps_slice key = dps_slice_cut(&rest, ' ');
        char name[32];
        snprintf(name, sizeof name, "%.*s", DPS_SLICE_ARGS(key));
        const char *value = dps_interface_lookup(interface, column, name);
        if (value)
            dps_record_take_entry(reader, record, dps_slice_of(column), key, dps_slice_of(value));
    }
}

static struct dps_bridge_port port_of(struct dps_listing_reader *reader,
                                      const struct dps_interface *interface)
{
    struct dps_interface_record record = { dps_port_called(interface->name) };
    record.port.number = (uint32_t)interface->ofport;
    record.port.type = *interface->type ? interface->type : "system";
    record.is_down = !strcmp(interface->link_state, "down");
    take_keys(reader, &record, interface, "options", DPS_PORT_OPTIONS);
    take_keys(reader, &record, interface, "external_ids", DPS_PORT_EXTERNAL_IDS);
    take_keys(reader, &record, interface, "bfd_status", "forwarding");
    return dps_record_port(reader, &record);
}

void dps_read_database(struct dps_listing_reader *reader, const struct dps_interfaces *interfaces)
{
    struct dps_listing *listing = NULL;
    DPS_EACH (interface, &interfaces->all) {
        /* The switch could not add an interface that has no number. */
        if (interface->ofport < 0 || interface->ofport > DPS_PORT_LOCAL || !*interface->name)
            continue;
        if (!listing || !dps_slice_is(listing->bridge, interface->bridge))
            listing = dps_reader_start(reader, DPS_LISTS_DATABASE, NULL, !interfaces->db.cut_short);
        if (!listing)
            return;
        listing->bridge = dps_slice_of(interface->bridge);
        reader->failed |= !dps_array_push(&listing->config.ports, port_of(reader, interface));
    }
}
