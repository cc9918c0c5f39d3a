#include "metric/followed.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/slice.h"
#include "render/units.h"

#define MAX_NAMED_READERS 3
#define MAX_PACKET_NS ((uint64_t)DPS_SECOND * 24 * 3600)

bool dps_follow_places_equal(const struct dps_follow_place *a, const struct dps_follow_place *b)
{
    return !strcmp(a->netns, b->netns) && !strcmp(a->interface, b->interface);
}

void dps_follow_put_place(struct dps_buf *out, const struct dps_follow_place *place)
{
    dps_buf_printf(out, "%s%s%s", place->netns, *place->interface ? "/" : "", place->interface);
}

static void put_endpoint(struct dps_buf *out, const char *address, int32_t port)
{
    dps_buf_printf(out, strchr(address, ':') ? "[%s]:%d" : "%s:%d", address, port);
}

void dps_follow_put_flow(struct dps_buf *out, const char *protocol,
                         const struct dps_follow_flow *flow)
{
    if (!*flow->source && !*flow->destination) {
        dps_buf_puts(out, protocol);
    } else if (flow->source_port >= 0 && flow->destination_port >= 0) {
        put_endpoint(out, flow->source, flow->source_port);
        dps_buf_puts(out, " > ");
        put_endpoint(out, flow->destination, flow->destination_port);
        dps_buf_printf(out, " %s", protocol);
    } else {
        dps_buf_printf(out, "%s > %s %s", flow->source, flow->destination, protocol);
        if (flow->source_port >= 0)
            dps_buf_printf(out, " from %d", flow->source_port);
        if (flow->destination_port >= 0)
            dps_buf_printf(out, " %d", flow->destination_port);
    }
}

const struct dps_cause *dps_follow_end_cause(const struct dps_follow_end *end)
{
    if (!dps_follow_end_is(end, DPS_FOLLOW_END_DROPPED))
        return NULL;
    if (*end->qdisc)
        return dps_cause_by_key("qdisc");
    if (!strcmp(end->reason, DPS_FOLLOW_OVS_DROP))
        return dps_cause_by_key("ovs_flow");
    if (!strcmp(end->reason, DPS_FOLLOW_SYN_DROP))
        return dps_cause_by_key("listen_queue");
    return dps_cause_of_drop(end->reason, end->function);
}

static void put_receiver(struct dps_buf *out, const struct dps_follow_end *end)
{
    size_t n_named = DPS_MIN(end->n_readers, (size_t)MAX_NAMED_READERS);
    for (size_t i = 0; i < n_named; i++) {
        const struct dps_follow_reader *reader = &end->readers[i];
        dps_buf_printf(out, "%s%s", i ? ", " : "",
                       *reader->process ? reader->process : "a process");
        if (reader->pid)
            dps_buf_printf(out, " (pid %" PRId64 ")", reader->pid);
    }
    dps_put_more(out, end->n_readers, n_named);
    if (*end->socket)
        dps_buf_printf(out, "%s %s", n_named ? " on" : "the socket", end->socket);
}

static void put_drop(struct dps_buf *out, const struct dps_follow_end *end)
{
    if (*end->qdisc) {
        dps_buf_printf(out, "dropped by the qdisc %s of ", end->qdisc);
        dps_follow_put_place(out, &end->place);
        return;
    }
    if (!strcmp(end->reason, DPS_FOLLOW_SYN_DROP)) {
        dps_buf_puts(out, *end->socket || end->n_readers ? "dropped unanswered by "
                                                         : "dropped unanswered by a socket");
        put_receiver(out, end);
        dps_buf_puts(out, " (its listen queue may be full)");
        return;
    }
    const struct dps_cause *cause = dps_follow_end_cause(end);
    const char *reason = dps_sound_reason(end->reason, end->function);
    bool has_reason = *reason && !dps_matches_any("NOT_SPECIFIED " DPS_FOLLOW_OVS_DROP, reason);
    dps_buf_printf(out, "dropped %s (", cause ? cause->words : "by the kernel");
    if (has_reason)
        dps_buf_printf(out, "%s ", reason);
    if (*end->function && !(has_reason && cause && cause->key))
        dps_buf_printf(out, "in %s ", end->function);
    dps_buf_puts(out, *end->place.interface ? "at " : "in ");
    dps_follow_put_place(out, &end->place);
    dps_buf_putc(out, ')');
    if (*end->socket || end->n_readers) {
        dps_buf_puts(out, ", on the way to ");
        put_receiver(out, end);
    }
}

static void put_loss_of_sight(struct dps_buf *out, const struct dps_follow_end *end)
{
    static const char *const words[][2] = {
        { DPS_FOLLOW_LOST_QUEUED, "still in the queue" },
        { DPS_FOLLOW_LOST_CONSUMED, "freed without a drop" },
        { DPS_FOLLOW_LOST_MISSED, "a sighting was missed" },
        { DPS_FOLLOW_LOST_UNSEEN,
          "not seen again (it may still wait for ARP or ND, or in a netfilter queue)" },
    };
    const char *why = end->reason;
    for (size_t i = 0; i < DPS_COUNT(words); i++)
        why = strcmp(end->reason, words[i][0]) ? why : words[i][1];
    dps_buf_printf(out, "lost sight of %s ", *end->place.interface ? "at" : "in");
    dps_follow_put_place(out, &end->place);
    if (*why)
        dps_buf_printf(out, ": %s", why);
    if (*end->function)
        dps_buf_printf(out, " (in %s)", end->function);
}

void dps_follow_put_end(struct dps_buf *out, const struct dps_follow_end *end)
{
    if (dps_follow_end_is(end, DPS_FOLLOW_END_DELIVERED)) {
        dps_buf_puts(out, "delivered to ");
        put_receiver(out, end);
        if (!*end->socket && !end->n_readers)
            dps_buf_printf(out, "the kernel in %s", end->place.netns);
    } else if (dps_follow_end_is(end, DPS_FOLLOW_END_SENT)) {
        dps_buf_puts(out, *end->place.interface ? "sent out of " : "sent out");
        if (*end->place.interface)
            dps_follow_put_place(out, &end->place);
    } else if (dps_follow_end_is(end, DPS_FOLLOW_END_UPCALL)) {
        dps_buf_puts(out, "handed to ovs-vswitchd, and not handed back");
    } else if (dps_follow_end_is(end, DPS_FOLLOW_END_DROPPED)) {
        put_drop(out, end);
    } else if (dps_follow_end_is_reassembly(end)) {
        dps_buf_printf(out, "taken for reassembly in %s (a datagram goes on as its first fragment)",
                       end->place.netns);
    } else if (dps_follow_end_is(end, DPS_FOLLOW_END_LOST)) {
        put_loss_of_sight(out, end);
    } else {
        dps_buf_puts(out, *end->kind ? end->kind : "an unknown end");
    }
}

/* The value of an unsigned field, or -1 if there is none or it exceeds 'max'. */
static int64_t number_of(const struct dps_event *event, const char *name, uint64_t max)
{
    struct dps_field field;
    bool is_there = dps_event_find(event, name, DPS_FIELD_UINT, &field) && field.uint <= max;
    return is_there ? (int64_t)field.uint : -1;
}

static struct dps_cursor list_of(const struct dps_event *event, const char *name,
                                 enum dps_field_kind kind)
{
    struct dps_field field;
    return dps_event_find(event, name, kind, &field) ? field.list : dps_cursor_over("", 0);
}

static void read_hops(const struct dps_event *event, dps_netns_namer *name, const void *context,
                      struct dps_followed_packet *packet)
{
    struct dps_cursor namespaces = list_of(event, "hop_netns", DPS_FIELD_TEXTS),
                      interfaces = list_of(event, "hop_interfaces", DPS_FIELD_TEXTS),
                      times = list_of(event, "hop_ns", DPS_FIELD_UINTS);
    int64_t timed = DPS_MAX(number_of(event, "timed_hops", INT64_MAX), 0), latest_ns = 0;
    size_t n = 0;
    for (; n < DPS_FOLLOW_MAX_HOPS && dps_cursor_left(&interfaces); n++) {
        struct dps_followed_hop *hop = &packet->hops[n];
        hop->place.netns = name(context, dps_get_string(&namespaces));
        hop->place.interface = dps_get_string(&interfaces);
        uint64_t ns = dps_get_varint(&times);
        bool is_timed =
            timed >> n & 1 && !times.bad && ns <= MAX_PACKET_NS && (int64_t)ns >= latest_ns;
        hop->ns = is_timed ? (int64_t)ns : -1;
        latest_ns = DPS_MAX(latest_ns, hop->ns);
    }
    packet->n_hops = n;
    int64_t end_ns = number_of(event, "end_ns", MAX_PACKET_NS);
    packet->end_ns = end_ns >= latest_ns ? end_ns : -1;
}

bool dps_followed_packet_read(const struct dps_event *event, dps_netns_namer *name,
                              const void *context, struct dps_followed_packet *packet)
{
    if (strcmp(event->type, DPS_EVENT_FOLLOW_PACKET) != 0)
        return false;
    packet->time_ns = event->time_ns;
    packet->path = dps_event_text_of(event, "path");
    packet->protocol = dps_event_text_of(event, "protocol");
    packet->flow = (struct dps_follow_flow){
        .source = dps_event_text_of(event, "source"),
        .destination = dps_event_text_of(event, "destination"),
        .source_port = (int32_t)number_of(event, "source_port", UINT16_MAX),
        .destination_port = (int32_t)number_of(event, "destination_port", UINT16_MAX),
        .packets = 1,
    };
    packet->bytes = (uint64_t)DPS_MAX(number_of(event, "bytes", INT64_MAX), 0);
    packet->segments = (uint64_t)DPS_MAX(number_of(event, "segments", INT64_MAX), 1);
    packet->reader = (struct dps_follow_reader){ dps_event_text_of(event, "process"),
                                                 dps_event_int_of(event, "pid") };
    packet->end = (struct dps_follow_end){
        .kind = dps_event_text_of(event, "end"),
        .place = { name(context, dps_event_text_of(event, "netns")),
                   dps_event_text_of(event, "interface") },
        .reason = dps_event_text_of(event, "reason"),
        .function = dps_event_text_of(event, "function"),
        .qdisc = dps_event_text_of(event, "qdisc"),
        .socket = dps_event_text_of(event, "socket"),
        .readers = &packet->reader,
        .n_readers = *packet->reader.process || packet->reader.pid,
    };
    read_hops(event, name, context, packet);
    return true;
}
