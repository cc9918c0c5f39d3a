/* The slices of a track must nest, and packets overlap.  So a path has several tracks, its lanes.
 * They share their name, and the viewer therefore shows them as one. */
#include "export/perfetto/packets.h"

#include "export/perfetto/instants.h"
#include "metric/followed.h"

/* The lanes of one path, and of all together.  Each path gets its first in any case. */
#define MAX_PATH_LANES 256
#define MAX_LANES 4096

/* The follow source lists fewer.  The packets of any more are left to the caller. */
#define MAX_PATHS 1024

struct packet_lane {
    uint64_t track;
    int64_t last_ns;
};

struct dps_traced_path {
    DPS_ARRAY(struct packet_lane) lanes;
    uint64_t crowded_track; /* For the packets that find no lane; 0 until the first. */
};

static bool is_dropped(const struct dps_followed_packet *packet)
{
    return dps_follow_end_is(&packet->end, DPS_FOLLOW_END_DROPPED);
}

static const char *kind_of(const struct dps_followed_packet *packet)
{
    return dps_follow_end_is_reassembly(&packet->end) ? "reassembly" : packet->end.kind;
}

static void put_end_name(struct dps_buf *name, const struct dps_followed_packet *packet)
{
    dps_buf_printf(name, "%s%s%s", kind_of(packet), *packet->end.reason ? ": " : "",
                   packet->end.reason);
}

void dps_pf_packets_read_names(struct dps_pf_packets *packets, const struct dps_frame *frame)
{
    for (size_t i = 0; i < frame->n_blocks && !packets->own_netns.len; i++) {
        const struct dps_block *block = frame->blocks[i];
        if (strcmp(block->table->name, "netns.names") != 0)
            continue;
        DPS_EACH (row, &block->rows) {
            if (!packets->own_netns.len && !*dps_label_of(block->table, *row, "netns"))
                dps_buf_puts(&packets->own_netns, dps_label_of(block->table, *row, "name"));
        }
    }
}

static const char *name_netns(const void *own_name, const char *label)
{
    return *label ? label : own_name;
}

static uint64_t packets_group(struct dps_pf_trace *trace)
{
    return dps_pf_group(trace, 0, "Followed packets");
}

/* The end comes first, since the viewer cuts a long name.  The path's label keeps apart the tracks
 * of paths that differ only in their rewrites or their socket. */
static uint64_t make_track(struct dps_pf_trace *trace, const struct dps_followed_packet *packet)
{
    uint64_t group = packets_group(trace);
    struct dps_buf *name = &trace->name;
    name->len = 0;
    dps_buf_printf(name, "%s %s:", packet->protocol, kind_of(packet));
    for (size_t i = 0; i < packet->n_hops; i++) {
        dps_buf_puts(name, i ? " -> " : " ");
        dps_follow_put_place(name, &packet->hops[i].place);
    }
    dps_buf_printf(name, " (path %s)", packet->path);
    return dps_pf_track(trace, group, dps_buf_str(name));
}

/* The track of a lane that is free from 'start_ns' on, which is then taken; or 0. */
static uint64_t take_lane(struct dps_pf_packets *packets, struct dps_traced_path *path,
                          struct dps_pf_trace *trace, const struct dps_followed_packet *packet,
                          int64_t start_ns, int64_t end_ns)
{
    DPS_EACH (lane, &path->lanes) {
        if (lane->last_ns < start_ns) {
            lane->last_ns = end_ns;
            return lane->track;
        }
    }
    if (path->lanes.n >= MAX_PATH_LANES || (path->lanes.n && packets->n_lanes >= MAX_LANES))
        return 0;
    struct packet_lane lane = { make_track(trace, packet), end_ns };
    trace->out->failed |= !dps_array_push(&path->lanes, lane);
    packets->n_lanes++;
    return lane.track;
}

/* Opens an event with the name that is in the trace's scratch space, and empties that. */
static struct dps_perfetto_packet
open_named(struct dps_pf_trace *trace, enum dps_pb_event_type type, uint64_t track, int64_t time_ns)
{
    struct dps_perfetto_packet opened = dps_pf_open_event(trace, type, track, time_ns);
    dps_pb_text(trace->out, EVENT_NAME, dps_buf_str(&trace->name));
    trace->name.len = 0;
    return opened;
}

/* Writes the packet's own slice or instant.  The viewer colours by name, so the name has no ports,
 * and that of a drop is another. */
static void put_packet(struct dps_pf_trace *trace, enum dps_pb_event_type type, uint64_t track,
                       int64_t time_ns, const struct dps_event *event,
                       const struct dps_followed_packet *packet)
{
    struct dps_buf *name = &trace->name;
    name->len = 0;
    dps_buf_printf(name, "%s%s %s > %s", is_dropped(packet) ? "DROPPED " : "", packet->protocol,
                   packet->flow.source, packet->flow.destination);
    struct dps_perfetto_packet opened = open_named(trace, type, track, time_ns);

    dps_follow_put_flow(name, packet->protocol, &packet->flow);
    dps_pf_put_argument(trace->out,
                        (struct dps_field){ "flow", DPS_FIELD_TEXT, .text = dps_buf_str(name) });
    name->len = 0;

    /* A slice has its hops as children, and an instant as arguments. */
    struct dps_cursor fields = event->fields;
    for (struct dps_field field; dps_field_next(&fields, &field);) {
        bool is_of_hops = field.kind == DPS_FIELD_UINTS || field.kind == DPS_FIELD_TEXTS ||
                          !strcmp(field.name, "timed_hops");
        if (is_of_hops ? type == TYPE_INSTANT : field.kind != DPS_FIELD_TEXT || *field.text)
            dps_pf_put_argument(trace->out, field);
    }
    dps_pf_close(trace, opened);
}

/* Writes a child with the name in the trace's scratch space. */
static void put_child(struct dps_pf_trace *trace, uint64_t track, int64_t from_ns, int64_t to_ns)
{
    dps_pf_close(trace, open_named(trace, TYPE_BEGIN, track, from_ns));
    dps_pf_close(trace, dps_pf_open_event(trace, TYPE_END, track, to_ns));
}

/* A hop lasts from the hop before until the packet passed it.  One that was not timed is an
 * instant, and its time is part of the next one's. */
static void put_hops(struct dps_pf_trace *trace, uint64_t track, int64_t start_ns,
                     const struct dps_followed_packet *packet)
{
    int64_t passed_ns = 0;
    for (const struct dps_followed_hop *hop = packet->hops; hop < packet->hops + packet->n_hops;
         hop++) {
        dps_follow_put_place(&trace->name, &hop->place);
        if (hop->ns >= 0) {
            put_child(trace, track, start_ns + passed_ns, start_ns + hop->ns);
            passed_ns = hop->ns;
            continue;
        }
        struct dps_perfetto_packet opened =
            open_named(trace, TYPE_INSTANT, track, start_ns + passed_ns);
        dps_pf_put_argument(trace->out,
                            (struct dps_field){ "how", DPS_FIELD_TEXT, .text = "not timed" });
        dps_pf_close(trace, opened);
    }
    if (packet->end_ns > passed_ns) {
        put_end_name(&trace->name, packet);
        put_child(trace, track, start_ns + passed_ns, start_ns + packet->end_ns);
    }
}

bool dps_pf_packets_add(struct dps_pf_packets *packets, struct dps_pf_trace *trace,
                        const struct dps_event *event)
{
    struct dps_followed_packet packet;
    if (!dps_followed_packet_read(
            event, name_netns, packets->own_netns.len ? dps_buf_str(&packets->own_netns) : "host",
            &packet))
        return false;
    struct dps_slice key = dps_slice_of(packet.path);
    struct dps_traced_path *path =
        packets->paths.n < MAX_PATHS
            ? dps_map_add(&packets->paths, key, (struct dps_traced_path){ 0 })
            : dps_map_find(&packets->paths, key);
    if (!path)
        return false;

    int64_t lasted_ns = DPS_MAX(packet.end_ns, 0);
    for (size_t i = 0; i < packet.n_hops; i++)
        lasted_ns = DPS_MAX(lasted_ns, packet.hops[i].ns);
    int64_t start_ns = event->time_ns, end_ns;
    if (__builtin_add_overflow(start_ns, lasted_ns, &end_ns))
        return false;
    trace->end_ns = DPS_MAX(trace->end_ns, end_ns);

    uint64_t track = take_lane(packets, path, trace, &packet, start_ns, end_ns);
    if (track) {
        put_packet(trace, TYPE_BEGIN, track, start_ns, event, &packet);
        put_hops(trace, track, start_ns, &packet);
        dps_pf_close(trace, dps_pf_open_event(trace, TYPE_END, track, end_ns));
    } else {
        path->crowded_track = path->crowded_track ?: make_track(trace, &packet);
        put_packet(trace, TYPE_INSTANT, path->crowded_track, start_ns, event, &packet);
        packets->n_crowded++;
    }

    /* A slice of microseconds cannot be seen in a trace of seconds, but an instant can. */
    if (is_dropped(&packet)) {
        uint64_t drops = dps_pf_group(trace, packets_group(trace), "Drops");
        put_end_name(&trace->name, &packet);
        struct dps_perfetto_packet opened = open_named(trace, TYPE_INSTANT, drops, end_ns);
        dps_pf_put_argument(trace->out,
                            (struct dps_field){ "path", DPS_FIELD_TEXT, .text = packet.path });
        dps_pf_close(trace, opened);
    }
    return true;
}

void dps_pf_packets_free(struct dps_pf_packets *packets)
{
    DPS_EACH (path, &packets->paths)
        dps_array_free(&path->lanes);
    dps_map_free(&packets->paths);
    dps_buf_free(&packets->own_netns);
}
