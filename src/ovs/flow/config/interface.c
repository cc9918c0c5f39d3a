/* What the options and the external ids of an interface tell of its port. */
#include "ovs/flow/config/reader.h"
#include "ovs/flow/parse/pair.h"

static void take_option(struct dps_listing_reader *reader, struct dps_bridge_port *port,
                        struct dps_slice key, struct dps_slice value)
{
    const char **const members[] = { &port->peer, &port->remote_ip, &port->local_ip, &port->key };
    int index = dps_slice_index(key, DPS_PORT_OPTIONS);
    if (index >= 0)
        *members[index] = dps_reader_copy(reader, value);
}

/* OVN, Neutron and libvirt write iface-id and attached-mac.  ovn-kubernetes writes attached_mac and
 * ip_addresses, which were once ip_address; Kube-OVN ip, pod_name and pod_namespace; and Antrea
 * ip-address, pod-name and pod-namespace. */
static void take_external_id(struct dps_listing_reader *reader, struct dps_interface_record *record,
                             struct dps_slice key, struct dps_slice value)
{
    struct dps_bridge_port *port = &record->port;
    if (dps_slice_is(key, "iface-id")) {
        port->logical_port = dps_reader_copy(reader, value);
    } else if (dps_word_in(key, "attached-mac attached_mac")) {
        port->mac = dps_reader_copy(reader, value);
    } else if (dps_word_in(key, "ip ip-address ip_address ip_addresses")) {
        port->ip = dps_reader_copy(reader, value);
    } else if (dps_word_in(key, "pod-name pod_name")) {
        record->pod_name = dps_reader_copy(reader, value);
    } else if (dps_word_in(key, "pod-namespace pod_namespace")) {
        record->pod_namespace = dps_reader_copy(reader, value);
    } else if (dps_slice_is(key, "sandbox")) {
        record->has_sandbox = true;
    }
}

void dps_record_take_entry(struct dps_listing_reader *reader, struct dps_interface_record *record,
                           struct dps_slice column, struct dps_slice key, struct dps_slice value)
{
    if (dps_slice_is(column, "options")) {
        take_option(reader, &record->port, key, value);
    } else if (dps_slice_is(column, "external_ids")) {
        take_external_id(reader, record, key, value);
    } else if (dps_slice_is(key, "forwarding")) {
        record->is_up |= dps_slice_is(value, "true");
        record->is_down |= dps_slice_is(value, "false");
    }
}

/* Takes a string, which may be in quotes, and the character that ends it. */
static struct dps_slice take_atom(struct dps_slice *rest, char end)
{
    *rest = dps_slice_trim_left(*rest);
    size_t len = 1;
    while (dps_slice_first(*rest) == '"' && len < rest->len && rest->at[len] != '"')
        len += rest->at[len] == '\\' ? 2 : 1;
    if (dps_slice_first(*rest) != '"')
        return dps_slice_trim_right(dps_slice_cut(rest, end));
    struct dps_slice atom = dps_slice_skip(dps_slice_take(*rest, len), 1);
    *rest = dps_slice_skip(*rest, len);
    dps_slice_cut(rest, end);
    return atom;
}

void dps_record_take_map(struct dps_listing_reader *reader, struct dps_interface_record *record,
                         struct dps_slice column, struct dps_slice entries)
{
    while (entries.len) {
        struct dps_slice key = take_atom(&entries, '=');
        dps_record_take_entry(reader, record, column, key, take_atom(&entries, ','));
    }
}

static const char *name_pod(struct dps_listing_reader *reader,
                            const struct dps_interface_record *record)
{
    struct dps_slice parts[] = { dps_slice_of(record->pod_namespace ?: ""), DPS_SLICE("/"),
                                 dps_slice_of(record->pod_name ?: "") };
    /* ovn-kubernetes calls a pod's port NAMESPACE_NAME, and neither may have an underscore.  The
     * ports of its secondary networks have a third part. */
    if (!record->pod_name && record->has_sandbox && record->port.logical_port) {
        parts[2] = dps_slice_of(record->port.logical_port);
        parts[0] = dps_slice_cut(&parts[2], '_');
    }
    if (!parts[0].len || !parts[2].len || dps_slice_chr(parts[2], '_'))
        return NULL;
    const char *pod = dps_slices_join(&reader->listings->arena, parts, DPS_COUNT(parts)).at;
    reader->failed |= !pod;
    return pod;
}

struct dps_bridge_port dps_record_port(struct dps_listing_reader *reader,
                                       const struct dps_interface_record *record)
{
    struct dps_bridge_port port = record->port;
    port.pod = name_pod(reader, record);
    if (record->is_down || record->is_up)
        port.liveness = record->is_down ? DPS_PORT_IS_DOWN : DPS_PORT_IS_LIVE;
    return port;
}
