#include "source/follow/paths.h"

#include <inttypes.h>
#include <stdio.h>

#include "metric/causes.h"
#include "render/units.h"

#define MAX_PATHS 256
#define MAX_HOPS_IN_ALL 2048
#define MAX_FLOWS 16
#define MAX_REWRITES 32

/* One journey, and what has been worked out about it. */
struct arrival {
    const struct dps_journey *journey;
    const struct dps_journey_end *end;
    bool is_reply;
    uint64_t rewrites[DPS_FOLLOW_MAX_HOPS + 1];
};

/* The leg that leads to hop 'i', or to the end. */
static struct dps_leg leg_to(const struct arrival *arrival, size_t i)
{
    const struct dps_journey *journey = arrival->journey;
    const struct dps_journey_step *before = i ? &journey->steps.at[i - 1] : NULL;
    const struct dps_journey_step *after = i < journey->steps.n ? &journey->steps.at[i] : NULL;
    struct dps_leg leg = { .after = after ? &journey->layers.at[after->layers]
                                          : dps_journey_layers(journey),
                           .from = before ? before->device : NULL,
                           .to = after ? after->device : NULL,
                           .marks = after ? after->marks : journey->marks,
                           .is_incoming = after && !after->queued_ns,
                           .is_reply = arrival->is_reply };
    leg.before = before ? &journey->layers.at[before->layers] : leg.after;
    return leg;
}

static uint16_t socket_port(const struct arrival *arrival)
{
    return arrival->is_reply ? 0 : dps_journey_layers(arrival->journey)->inner.destination_port;
}

static uint64_t hash_path(struct arrival *arrival)
{
    const struct dps_journey *journey = arrival->journey;
    const struct dps_journey_end *end = arrival->end;
    const struct dps_packet_flow *first = dps_journey_first_flow(journey);
    uint64_t hash = mix(first->ethertype, first->protocol);
    for (size_t i = 0; i <= journey->steps.n; i++) {
        struct dps_leg leg = leg_to(arrival, i);
        arrival->rewrites[i] = dps_leg_rewrites(&leg);
        hash = mix(hash, arrival->rewrites[i] & DPS_REWRITES_OF_PATH);
        if (leg.to) {
            hash = mix(mix(hash, leg.to->hash + leg.to->qdisc_hash),
                       (leg.marks & (DPS_MARK_UPCALL | DPS_MARK_MORE_HOPS)) << 1 | leg.is_incoming);
        }
    }
    hash = dps_mix_text(dps_mix_text(dps_mix_text(hash, end->kind), end->reason), end->function);
    hash = mix(hash, end->place->hash);
    if (end->has_socket) {
        const struct dps_packet_flow *flow = &dps_journey_layers(journey)->inner;
        hash = mix(hash, (uint64_t)flow->protocol << 32 |
                             hash_endpoint(flow->destination, socket_port(arrival)));
    }
    return hash;
}

static void describe_end(struct dps_seen_path *path, const struct arrival *arrival)
{
    const struct dps_journey_end *end = arrival->end;
    path->end = end->kind;
    path->netns = end->place->netns;
    path->interface = end->is_netns_only ? "" : end->place->name;
    path->reason = end->reason;
    path->qdisc = end->is_by_qdisc ? end->place->qdisc : "";
    snprintf(path->function, sizeof path->function, "%s%s", end->function,
             end->is_link_down ? DPS_LINK_DOWN_NOTE : "");
    if (!end->has_socket)
        return;
    const struct dps_packet_flow *flow = &dps_journey_layers(arrival->journey)->inner;
    char protocol[DPS_PROTOCOL_NAME_BYTES], endpoint[DPS_REWRITE_BYTES];
    dps_packet_protocol_name(flow, protocol);
    dps_put_endpoint(endpoint, flow, flow->destination,
                     !dps_packet_has_ports(flow) ? ""
                     : arrival->is_reply         ? "*"
                                         : dps_human_printf("%u", flow->destination_port).text);
    snprintf(path->socket, sizeof path->socket, "%s%s%s", protocol, *endpoint ? " " : "", endpoint);
}

static bool add_hop(struct dps_seen_paths *paths, struct dps_seen_path *path,
                    const struct dps_journey_step *step)
{
    struct dps_seen_hop hop = { step->device, step->queued_ns != 0,
                                step->marks & DPS_MARK_MORE_HOPS ? DPS_FOLLOW_VIA_MORE_HOPS
                                : step->marks & DPS_MARK_UPCALL  ? DPS_FOLLOW_VIA_UPCALL
                                                                 : "" };
    uint64_t key = mix(step->device->hash, hop.is_outgoing);
    const struct dps_seen_interface *interface =
        dps_map_add(&paths->interfaces, DPS_BYTES_OF(key),
                    (struct dps_seen_interface){ hop.device, hop.is_outgoing });
    hop.interface = interface ? (size_t)(interface - paths->interfaces.at) : 0;
    return interface && dps_array_push(&path->hops, hop);
}

static void free_path(struct dps_seen_path *path)
{
    DPS_EACH (hop, &path->hops)
        dps_latency_free(&hop->latency);
    dps_array_free(&path->hops);
    dps_array_free(&path->flows);
    dps_array_free(&path->rewrites);
}

static struct dps_seen_path *add_path(struct dps_seen_paths *paths, const struct arrival *arrival,
                                      uint64_t hash)
{
    const struct dps_journey *journey = arrival->journey;
    if (paths->all.n >= MAX_PATHS || paths->n_hops + journey->steps.n > MAX_HOPS_IN_ALL)
        return NULL;
    struct dps_seen_path path = { 0 }, *added = NULL;
    snprintf(path.id, sizeof path.id, "%010" PRIx64, hash >> 24);
    dps_packet_protocol_name(dps_journey_first_flow(journey), path.protocol);
    describe_end(&path, arrival);
    bool is_whole = true;
    DPS_EACH (step, &journey->steps)
        is_whole &= add_hop(paths, &path, step);
    if (is_whole && dps_array_push(&path.hops, (struct dps_seen_hop){ 0 }))
        added = dps_map_add(&paths->all, DPS_BYTES_OF(hash), path);
    if (!added)
        free_path(&path);
    paths->failed |= !added;
    paths->n_hops += journey->steps.n;
    return added;
}

static void time_hops(struct dps_seen_paths *paths, struct dps_seen_path *path,
                      const struct arrival *arrival)
{
    const struct dps_journey *journey = arrival->journey;
    int64_t before_ns = journey->steps.n ? journey->steps.at->queued_ns : 0;
    for (size_t i = 0; i < journey->steps.n; i++) {
        const struct dps_journey_step *step = &journey->steps.at[i];
        struct dps_seen_hop *hop = &path->hops.at[i];
        if (!step->time_ns)
            continue;
        if (before_ns && step->time_ns >= before_ns && !(step->marks & DPS_MARK_MORE_HOPS)) {
            uint64_t ns = (uint64_t)(step->time_ns - before_ns);
            paths->failed |= !dps_latency_add(&hop->latency, ns) ||
                             !dps_latency_add(&paths->interfaces.at[hop->interface].latency, ns);
            hop->queued_ns +=
                *step->device->qdisc ? (uint64_t)(step->time_ns - step->queued_ns) : 0;
        }
        before_ns = step->time_ns;
    }
    if (arrival->end->is_read && before_ns && arrival->end->time_ns >= before_ns)
        paths->failed |= !dps_latency_add(&path->hops.at[journey->steps.n].latency,
                                          (uint64_t)(arrival->end->time_ns - before_ns));
}

static void count_flow(struct dps_seen_paths *paths, struct dps_seen_path *path,
                       const struct arrival *arrival)
{
    const struct dps_packet_flow *flow = dps_journey_first_flow(arrival->journey);
    bool is_from_service = arrival->is_reply && !arrival->journey->layers.at->tunnel;
    uint16_t port = is_from_service ? flow->source_port : flow->destination_port;
    uint64_t key = (uint64_t)hash_endpoint(flow->source, is_from_service) << 32 |
                   hash_endpoint(flow->destination, port) | 1;
    DPS_EACH (seen, &path->flows) {
        if (seen->key == key || !seen->key) {
            seen->n_packets += arrival->end->n_packets;
            return;
        }
    }
    struct dps_seen_flow seen = { .n_packets = arrival->end->n_packets };
    if (path->flows.n < MAX_FLOWS) {
        seen.key = key;
        dps_put_address(seen.source, flow, flow->source);
        dps_put_address(seen.destination, flow, flow->destination);
        if (dps_packet_has_ports(flow))
            snprintf(is_from_service ? seen.source_port : seen.destination_port,
                     sizeof seen.source_port, "%u", port);
    }
    paths->failed |= !dps_array_push(&path->flows, seen);
}

static struct dps_seen_rewrite *find_rewrite(struct dps_seen_path *path, unsigned hop,
                                             enum dps_rewrite_kind kind, uint64_t key)
{
    DPS_EACH (seen, &path->rewrites) {
        if (seen->key == key && seen->hop == hop && seen->kind == kind)
            return seen;
    }
    return NULL;
}

static void count_rewrite(struct dps_seen_paths *paths, struct dps_seen_path *path,
                          const struct arrival *arrival, unsigned hop, enum dps_rewrite_kind kind)
{
    struct dps_leg leg = leg_to(arrival, hop);
    uint64_t key = dps_leg_hash(&leg, kind);
    struct dps_seen_rewrite *seen = find_rewrite(path, hop, kind, key);
    bool is_other = !seen && key && path->rewrites.n >= MAX_REWRITES;
    if (is_other)
        seen = find_rewrite(path, hop, kind, 0);
    if (seen) {
        seen->n_packets += arrival->end->n_packets;
        return;
    }
    struct dps_seen_rewrite rewrite = { is_other ? 0 : key, arrival->end->n_packets, hop, kind,
                                        DPS_FOLLOW_OTHERS,  DPS_FOLLOW_OTHERS };
    if (!is_other)
        dps_leg_describe(&leg, kind, rewrite.from, rewrite.to);
    paths->failed |= !dps_array_push(&path->rewrites, rewrite);
}

static void add_reader(struct dps_seen_path *path, const struct dps_socket_reader *reader)
{
    for (size_t i = 0; i < path->n_readers; i++) {
        if (path->readers[i].pid == reader->pid &&
            (reader->pid || !strcmp(path->readers[i].process, reader->process)))
            return;
    }
    if (path->n_readers < DPS_MAX_PATH_READERS)
        path->readers[path->n_readers++] = *reader;
}

static void note_reader(struct dps_seen_paths *paths, struct dps_seen_path *path,
                        const struct dps_socket_reader *reader)
{
    const struct dps_socket_reader *known =
        *reader->process ? reader : dps_follow_readers_find(paths->readers, reader->socket_inode);
    if (known) {
        add_reader(path, known);
        return;
    }
    for (size_t i = 0; i < DPS_MIN(path->n_sockets, (size_t)DPS_MAX_PATH_READERS); i++) {
        if (path->sockets[i] == reader->socket_inode)
            return;
    }
    if (reader->socket_inode)
        path->sockets[path->n_sockets++ % DPS_MAX_PATH_READERS] = reader->socket_inode;
}

void dps_seen_paths_name_readers(struct dps_seen_paths *paths)
{
    DPS_EACH (path, &paths->all) {
        for (size_t i = 0; i < DPS_MAX_PATH_READERS; i++) {
            const struct dps_socket_reader *reader =
                dps_follow_readers_find(paths->readers, path->sockets[i]);
            if (reader)
                add_reader(path, reader);
        }
    }
}

uint64_t dps_journey_bytes(const struct dps_journey *journey, const struct dps_journey_end *end)
{
    uint32_t elsewhere = journey->n_heirs > 1 ? journey->data_bytes_taken : journey->riding_bytes;
    uint32_t data_bytes = DPS_MIN(journey->data_bytes, journey->len);
    return (uint64_t)(journey->len - data_bytes) * end->n_packets + data_bytes -
           DPS_MIN(elsewhere, data_bytes);
}

uint64_t dps_journey_segments(const struct dps_journey *journey, const struct dps_journey_end *end)
{
    return journey->n_heirs > 1 || journey->segments <= journey->riding_segments
               ? end->n_packets
               : journey->segments - journey->riding_segments;
}

const struct dps_seen_path *dps_seen_paths_add(struct dps_seen_paths *paths,
                                               const struct dps_journey *journey,
                                               const struct dps_journey_end *end)
{
    struct arrival arrival = { journey, end,
                               dps_services_is_reply(paths->services, &journey->layers.at->inner) };
    uint64_t hash = hash_path(&arrival);
    struct dps_seen_path *path =
        dps_map_find(&paths->all, DPS_BYTES_OF(hash)) ?: add_path(paths, &arrival, hash);
    paths->n_followed += end->n_packets;
    if (!path) {
        paths->n_unlisted += end->n_packets;
        return NULL;
    }
    path->n_packets += end->n_packets;
    path->n_segments += dps_journey_segments(journey, end);
    path->n_bytes += dps_journey_bytes(journey, end);
    path->n_unread += end->is_unread ? end->n_packets : 0;
    time_hops(paths, path, &arrival);
    count_flow(paths, path, &arrival);
    for (unsigned hop = 0; hop <= journey->steps.n; hop++) {
        DPS_EACH_BIT (kind, arrival.rewrites[hop])
            count_rewrite(paths, path, &arrival, hop, (enum dps_rewrite_kind)kind);
    }
    note_reader(paths, path, &journey->reader);
    return path;
}

void dps_seen_paths_free(struct dps_seen_paths *paths)
{
    DPS_EACH (path, &paths->all)
        free_path(path);
    DPS_EACH (interface, &paths->interfaces)
        dps_latency_free(&interface->latency);
    dps_map_free(&paths->all);
    dps_map_free(&paths->interfaces);
}
