#include "ovs/flow/trace/connections.h"

#include <netinet/in.h>

#include "ovs/flow/parse/pair.h"

static bool read_tuple(struct dps_slice text, struct dps_ct_tuple *tuple)
{
    struct dps_masked source, destination;
    uint64_t source_port, destination_port;
    dps_slice_eat(&text, "(");
    text = dps_slice_cut(&text, ')');
    if (!dps_read_ip(dps_kv_find(text, "src"), &source) ||
        !dps_read_ip(dps_kv_find(text, "dst"), &destination) ||
        !dps_read_u64(dps_kv_find(text, "sport"), &source_port) ||
        !dps_read_u64(dps_kv_find(text, "dport"), &destination_port))
        return false;
    tuple->is_ipv6 = source.bits == DPS_IPV6_BITS;
    memcpy(tuple->source, source.value.limbs, source.bits == DPS_IPV6_BITS ? 16 : 8);
    memcpy(tuple->destination, destination.value.limbs, destination.bits == DPS_IPV6_BITS ? 16 : 8);
    tuple->source_port = (uint16_t)source_port;
    tuple->destination_port = (uint16_t)destination_port;
    return true;
}

static bool read_connection(struct dps_slice line, struct dps_ct_entry *connection)
{
    static const uint8_t protocols[] = { IPPROTO_TCP, IPPROTO_UDP, IPPROTO_SCTP };
    int protocol = dps_slice_index(dps_slice_cut(&line, ','), "tcp udp sctp");
    struct dps_slice zone_text = dps_kv_find(line, "zone");
    uint64_t zone = 0;
    if (protocol < 0 || (zone_text.len && !dps_read_u64(zone_text, &zone)))
        return false;
    const struct dps_ct_tuple shared = { .zone = (uint16_t)zone, .protocol = protocols[protocol] };
    *connection = (struct dps_ct_entry){ shared, shared, dps_kv_find(line, "mark"),
                                         dps_kv_find(line, "labels") };
    return read_tuple(dps_kv_find(line, "orig"), &connection->original) &&
           read_tuple(dps_kv_find(line, "reply"), &connection->reply);
}

bool dps_connections_read(struct dps_connections *connections, struct dps_slice text)
{
    bool ok = true;
    while (ok && text.len) {
        struct dps_slice line =
            dps_slice_trim(dps_slice_strip_right(dps_slice_cut(&text, '\n'), "\r"));
        struct dps_ct_entry connection;
        if (read_connection(line, &connection))
            ok = dps_map_add(&connections->lines, DPS_BYTES_OF(connection.original), line) &&
                 dps_map_add(&connections->lines, DPS_BYTES_OF(connection.reply), line);
    }
    return ok;
}

void dps_connections_free(struct dps_connections *connections)
{
    dps_map_free(&connections->lines);
}

bool dps_ct_tuple_of(const struct dps_packet *packet, uint16_t zone, struct dps_ct_tuple *tuple)
{
    const bool is_ipv6 = dps_packet_has(packet, DPS_NEEDS_IPV6);
    const uint8_t protocol = (uint8_t)dps_packet_get(packet, DPS_SLOT_IP_PROTO);
    *tuple = (struct dps_ct_tuple){
        .source_port = (uint16_t)dps_packet_get(packet, DPS_SLOT_TP_SRC),
        .destination_port = (uint16_t)dps_packet_get(packet, DPS_SLOT_TP_DST),
        .zone = zone,
        .protocol = protocol,
        .is_ipv6 = is_ipv6,
    };
    for (unsigned i = 0; i <= is_ipv6; i++) {
        tuple->source[i] =
            dps_packet_get(packet, (is_ipv6 ? DPS_SLOT_IPV6_SRC : DPS_SLOT_IP_SRC) + i);
        tuple->destination[i] =
            dps_packet_get(packet, (is_ipv6 ? DPS_SLOT_IPV6_DST : DPS_SLOT_IP_DST) + i);
    }
    return !packet->has_unknown && dps_packet_has(packet, DPS_NEEDS_IP) &&
           (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP);
}

struct dps_ct_tuple dps_ct_tuple_reversed(const struct dps_ct_tuple *tuple)
{
    struct dps_ct_tuple reversed = *tuple;
    memcpy(reversed.source, tuple->destination, sizeof reversed.source);
    memcpy(reversed.destination, tuple->source, sizeof reversed.destination);
    reversed.source_port = tuple->destination_port;
    reversed.destination_port = tuple->source_port;
    return reversed;
}

bool dps_connections_find(const struct dps_connections *connections,
                          const struct dps_ct_tuple *tuple, struct dps_ct_entry *connection)
{
    const struct dps_slice *line = dps_map_find(&connections->lines, DPS_BYTES_OF(*tuple));
    return line && read_connection(*line, connection);
}

bool dps_connections_have_like(const struct dps_connections *connections,
                               const struct dps_ct_tuple *tuple, bool is_reply)
{
    DPS_EACH (key, &connections->lines.keys.keys) {
        struct dps_ct_tuple own, like = *tuple;
        struct dps_ct_entry connection;
        memcpy(&own, key->at, sizeof own);
        like.zone = own.zone;
        if (is_reply)
            like.destination_port = own.destination_port;
        else
            like.source_port = own.source_port;
        if (dps_ct_tuple_equal(&like, &own) &&
            dps_connections_find(connections, &own, &connection) &&
            dps_ct_tuple_equal(&own, is_reply ? &connection.reply : &connection.original))
            return true;
    }
    return false;
}
