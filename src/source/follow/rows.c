#include "source/follow/rows.h"

#include "render/units.h"

/* The keyed rows note it themselves if memory runs out. */
static void add(struct dps_sample *sample, enum dps_follow_table table, const char *const *labels,
                size_t metric, uint64_t amount)
{
    struct dps_values *values =
        dps_keyed_values(&sample->keyed[table], labels, sample->previous_ns);
    if (values)
        dps_values_add(values, metric, amount);
}

static const char *direction_of(bool is_outgoing)
{
    return is_outgoing ? "out" : "in";
}

static bool set_hops(struct dps_seen_path *path, struct dps_sample *sample)
{
    bool is_whole = true;
    for (size_t i = 0; i < path->hops.n; i++) {
        struct dps_seen_hop *hop = &path->hops.at[i];
        const struct dps_follow_device *device = hop->device;
        struct dps_human number = dps_human_printf("%zu", i);
        if (device) {
            const char *labels[] = { path->id,
                                     number.text,
                                     device->netns,
                                     device->name,
                                     direction_of(hop->is_outgoing),
                                     device->kind,
                                     device->port_of,
                                     device->qdisc,
                                     hop->via };
            add(sample, DPS_FOLLOW_HOPS, labels, DPS_FOLLOW_QUEUED_NS, hop->queued_ns);
        }
        is_whole &=
            dps_latency_set_rows(&hop->latency, &sample->blocks[DPS_FOLLOW_PATH_LATENCY],
                                 (const char *[]){ path->id, number.text }, sample->previous_ns);
    }
    return is_whole;
}

static bool set_path(struct dps_seen_path *path, struct dps_sample *sample)
{
    const char *labels[] = { path->id,       path->protocol,  path->end,
                             path->netns,    path->interface, path->reason,
                             path->function, path->qdisc,     path->socket };
    add(sample, DPS_FOLLOW_PATHS, labels, DPS_FOLLOW_PACKETS, path->n_packets);
    add(sample, DPS_FOLLOW_PATHS, labels, DPS_FOLLOW_SEGMENTS, path->n_segments);
    add(sample, DPS_FOLLOW_PATHS, labels, DPS_FOLLOW_BYTES, path->n_bytes);
    add(sample, DPS_FOLLOW_PATHS, labels, DPS_FOLLOW_UNREAD, path->n_unread);
    DPS_EACH (flow, &path->flows)
        add(sample, DPS_FOLLOW_FLOWS,
            (const char *[]){ path->id, flow->source, flow->source_port, flow->destination,
                              flow->destination_port },
            DPS_FOLLOW_PACKETS, flow->n_packets);
    DPS_EACH (rewrite, &path->rewrites) {
        struct dps_human hop = dps_human_printf("%u", rewrite->hop);
        add(sample, DPS_FOLLOW_REWRITES,
            (const char *[]){ path->id, hop.text, dps_rewrite_names[rewrite->kind], rewrite->from,
                              rewrite->to },
            DPS_FOLLOW_PACKETS, rewrite->n_packets);
    }
    for (size_t i = 0; i < path->n_readers; i++) {
        const struct dps_socket_reader *reader = &path->readers[i];
        struct dps_human pid = dps_human_printf("%u", reader->pid);
        dps_keyed_set(&sample->keyed[DPS_FOLLOW_READERS],
                      (const char *[]){ path->id, reader->process, reader->pid ? pid.text : "" }, 0,
                      1);
    }
    return set_hops(path, sample);
}

int dps_follow_set_rows(struct dps_seen_paths *paths, struct dps_sample *sample,
                        struct dps_error *err)
{
    bool is_whole = !paths->failed;
    paths->failed = false;
    DPS_EACH (path, &paths->all)
        is_whole &= set_path(path, sample);
    DPS_EACH (interface, &paths->interfaces) {
        const char *labels[] = { interface->device->netns, interface->device->name,
                                 direction_of(interface->is_outgoing) };
        is_whole &=
            dps_latency_set_rows(&interface->latency, &sample->blocks[DPS_FOLLOW_HOP_LATENCY],
                                 labels, sample->previous_ns);
    }
    return is_whole ? 0 : dps_no_memory(err);
}

static void put_flow(struct dps_buf *events, const struct dps_packet_flow *flow)
{
    char address[INET6_ADDRSTRLEN];
    dps_put_address(address, flow, flow->source);
    dps_event_text(events, "source", address);
    dps_put_address(address, flow, flow->destination);
    dps_event_text(events, "destination", address);
    if (dps_packet_has_ports(flow)) {
        dps_event_uint(events, "source_port", flow->source_port);
        dps_event_uint(events, "destination_port", flow->destination_port);
    }
}

static void put_hops(struct dps_buf *events, const struct dps_journey *journey)
{
    const char *namespaces[DPS_FOLLOW_MAX_HOPS], *interfaces[DPS_FOLLOW_MAX_HOPS];
    uint64_t times[DPS_FOLLOW_MAX_HOPS], timed = 0;
    for (size_t i = 0; i < journey->steps.n; i++) {
        const struct dps_journey_step *step = &journey->steps.at[i];
        bool is_timed = step->time_ns >= journey->start_ns;
        namespaces[i] = step->device->netns;
        interfaces[i] = step->device->name;
        times[i] = is_timed ? (uint64_t)(step->time_ns - journey->start_ns) : 0;
        timed |= is_timed ? DPS_BIT(i) : 0;
    }
    dps_event_texts(events, "hop_netns", namespaces, journey->steps.n);
    dps_event_texts(events, "hop_interfaces", interfaces, journey->steps.n);
    dps_event_uints(events, "hop_ns", times, journey->steps.n);
    dps_event_uint(events, "timed_hops", timed);
}

static void put_end(struct dps_buf *events, const struct dps_seen_path *path)
{
    const char *const fields[][2] = { { "end", path->end },
                                      { "netns", path->netns },
                                      { "interface", path->interface },
                                      { "reason", path->reason },
                                      { "function", path->function },
                                      { "qdisc", path->qdisc },
                                      { "socket", path->socket } };
    for (size_t i = 0; i < DPS_COUNT(fields); i++)
        dps_event_text(events, fields[i][0], fields[i][1]);
}

void dps_follow_put_events(struct dps_buf *events, const struct dps_journey *journey,
                           const struct dps_journey_end *end, const struct dps_seen_path *path,
                           const struct dps_socket_reader *reader)
{
    for (unsigned i = 0; i < end->n_packets; i++) {
        size_t start = dps_event_begin(events, DPS_EVENT_FOLLOW_PACKET, journey->start_ns);
        dps_event_text(events, "path", path->id);
        dps_event_text(events, "protocol", path->protocol);
        put_flow(events, dps_journey_first_flow(journey));
        if (end->n_packets == 1)
            dps_event_uint(events, "bytes", dps_journey_bytes(journey, end));
        dps_event_uint(events, "segments", dps_journey_segments(journey, end) / end->n_packets);
        put_hops(events, journey);
        put_end(events, path);
        if (end->time_ns >= journey->start_ns)
            dps_event_uint(events, "end_ns", (uint64_t)(end->time_ns - journey->start_ns));
        if (reader)
            dps_event_text(events, "process", reader->process);
        if (reader && reader->pid)
            dps_event_int(events, "pid", reader->pid);
        dps_event_end(events, start);
    }
}
