#include "series/follow_packet.h"

/* An empty list if the event has none of that name and kind. */
static struct dps_cursor list_of(const struct dps_event *event, const char *name,
                                 enum dps_field_kind kind)
{
    struct dps_field field;
    return dps_event_find(event, name, kind, &field) ? field.list : dps_cursor_over("", 0);
}

/* Advances 'latest_ns' to a time since the first sighting, and returns it.  The clocks of two CPUs
 * may disagree a little, so a time before the latest counts as that. */
static int64_t advance(const struct dps_event *event, int64_t *latest_ns, uint64_t since_ns)
{
    if (since_ns > (uint64_t)(INT64_MAX - DPS_MAX(event->time_ns, 0)))
        return -1;
    return *latest_ns = DPS_MAX(*latest_ns, (int64_t)since_ns);
}

bool dps_followed_packet_of(const struct dps_event *event, struct dps_followed_packet *packet)
{
    if (strcmp(event->type, DPS_EVENT_FOLLOW_PACKET) != 0)
        return false;
    packet->path = dps_event_text_of(event, "path");
    packet->protocol = dps_event_text_of(event, "protocol");
    packet->end = dps_event_text_of(event, "end");
    packet->reason = dps_event_text_of(event, "reason");
    packet->socket = dps_event_text_of(event, "socket");

    struct dps_field field;
    uint64_t timed = dps_event_find(event, "timed_hops", DPS_FIELD_UINT, &field) ? field.uint : 0;
    struct dps_cursor namespaces = list_of(event, "hop_netns", DPS_FIELD_TEXTS);
    struct dps_cursor interfaces = list_of(event, "hop_interfaces", DPS_FIELD_TEXTS);
    struct dps_cursor times = list_of(event, "hop_ns", DPS_FIELD_UINTS);
    int64_t latest_ns = 0;
    size_t n = 0;
    for (; n < DPS_FOLLOW_MAX_HOPS && dps_cursor_left(&interfaces); n++) {
        bool is_timed = dps_cursor_left(&times) && timed & DPS_BIT(n);
        uint64_t since_ns = dps_cursor_left(&times) ? dps_get_varint(&times) : 0;
        packet->hops[n] = (struct dps_packet_hop){
            .netns = dps_cursor_left(&namespaces) ? dps_get_string(&namespaces) : "",
            .interface = dps_get_string(&interfaces),
            .time_ns = is_timed ? advance(event, &latest_ns, since_ns) : -1,
        };
    }
    packet->n_hops = n;
    packet->end_ns = dps_event_find(event, "end_ns", DPS_FIELD_UINT, &field)
                         ? advance(event, &latest_ns, field.uint)
                         : -1;
    return *packet->path;
}
