#include "export/perfetto/trace.h"

void dps_pf_free(struct dps_pf_trace *trace)
{
    dps_map_free(&trace->groups);
    dps_buf_free(&trace->key);
    dps_buf_free(&trace->name);
}

void dps_pf_drain(struct dps_pf_trace *trace)
{
    trace->out->failed |= trace->name.failed;
    if (trace->rc)
        dps_buf_clear(trace->out);
    else
        trace->rc = dps_output_drain(trace->output, &trace->err);
}

struct dps_perfetto_packet dps_pf_open(struct dps_pf_trace *trace, enum dps_sequence sequence,
                                       unsigned flags, int64_t time_ns, unsigned field)
{
    size_t outer = dps_pb_open(trace->out, TRACE_PACKET);
    dps_pb_uint(trace->out, PACKET_TIMESTAMP, (uint64_t)time_ns);
    dps_pb_uint(trace->out, PACKET_SEQUENCE_ID, sequence);
    if (flags)
        dps_pb_uint(trace->out, PACKET_SEQUENCE_FLAGS, flags);
    return (struct dps_perfetto_packet){ outer, dps_pb_open(trace->out, field) };
}

struct dps_perfetto_packet dps_pf_open_event(struct dps_pf_trace *trace,
                                             enum dps_pb_event_type type, uint64_t track,
                                             int64_t time_ns)
{
    unsigned flags = type == TYPE_BEGIN ? NEEDS_STATE : 0;
    struct dps_perfetto_packet packet =
        dps_pf_open(trace, DPS_SEQUENCE_TRACKS, flags, time_ns, PACKET_TRACK_EVENT);
    dps_pb_uint(trace->out, EVENT_TYPE, type);
    dps_pb_uint(trace->out, EVENT_TRACK_UUID, track);
    return packet;
}

void dps_pf_close(struct dps_pf_trace *trace, struct dps_perfetto_packet packet)
{
    dps_pb_close(trace->out, packet.inner);
    dps_pb_close(trace->out, packet.outer);
}

struct dps_perfetto_packet dps_pf_open_defaults(struct dps_pf_trace *trace,
                                                enum dps_sequence sequence)
{
    struct dps_perfetto_packet packet =
        dps_pf_open(trace, sequence, STATE_CLEARED, trace->start_ns, PACKET_DEFAULTS);
    dps_pb_uint(trace->out, DEFAULTS_CLOCK_ID, BUILTIN_MONOTONIC);
    return packet;
}

uint32_t dps_pf_intern(struct dps_pf_trace *trace, struct dps_intern *table, struct dps_slice key,
                       bool *is_new)
{
    size_t n_known = table->keys.n;
    uint32_t id = dps_intern(table, key);
    trace->out->failed |= id == DPS_NO_ID;
    *is_new = id == n_known;
    return id + 1;
}

uint32_t dps_pf_intern_text(struct dps_pf_trace *trace, struct dps_intern *table,
                            enum dps_sequence sequence, unsigned field, const char *text)
{
    bool is_new;
    uint32_t iid = dps_pf_intern(trace, table, dps_slice_of(text), &is_new);
    if (!is_new)
        return iid;
    struct dps_perfetto_packet packet =
        dps_pf_open(trace, sequence, NEEDS_STATE, trace->start_ns, PACKET_INTERNED_DATA);
    size_t entry = dps_pb_open(trace->out, field);
    dps_pb_uint(trace->out, ENTRY_IID, iid);
    dps_pb_text(trace->out, ENTRY_TEXT, text);
    dps_pb_close(trace->out, entry);
    dps_pf_close(trace, packet);
    return iid;
}

static struct dps_perfetto_packet open_track(struct dps_pf_trace *trace, uint64_t uuid,
                                             uint64_t parent, const char *name)
{
    struct dps_perfetto_packet packet =
        dps_pf_open(trace, DPS_SEQUENCE_TRACKS, 0, trace->start_ns, PACKET_TRACK_DESCRIPTOR);
    dps_pb_uint(trace->out, TRACK_UUID, uuid);
    if (parent)
        dps_pb_uint(trace->out, TRACK_PARENT_UUID, parent);
    if (name)
        dps_pb_text(trace->out, TRACK_NAME, name);
    return packet;
}

uint64_t dps_pf_track(struct dps_pf_trace *trace, uint64_t parent, const char *name)
{
    dps_pf_close(trace, open_track(trace, ++trace->last_uuid, parent, name));
    return trace->last_uuid;
}

uint64_t dps_pf_counter(struct dps_pf_trace *trace, uint64_t parent, const char *name)
{
    struct dps_perfetto_packet packet = open_track(trace, ++trace->last_uuid, parent, name);
    dps_pb_close(trace->out, dps_pb_open(trace->out, TRACK_COUNTER));
    dps_pf_close(trace, packet);
    trace->n_counters++;
    return trace->last_uuid;
}

/* The uuid for a kind of track (its field in the descriptor), a number and a name. */
static uint64_t find_group(struct dps_pf_trace *trace, int kind, uint64_t number, const char *name,
                           bool *is_new)
{
    dps_buf_clear(&trace->key);
    dps_buf_putc(&trace->key, kind);
    dps_put_varint(&trace->key, number);
    dps_buf_puts(&trace->key, name);
    size_t n_known = trace->groups.n;
    uint64_t *uuid = dps_map_add(&trace->groups, dps_buf_slice(&trace->key), ++trace->last_uuid);
    *is_new = trace->groups.n > n_known;
    trace->out->failed |= trace->key.failed || !uuid;
    return uuid ? *uuid : 0;
}

uint64_t dps_pf_group(struct dps_pf_trace *trace, uint64_t parent, const char *name)
{
    bool is_new;
    uint64_t uuid = find_group(trace, TRACK_NAME, parent, name, &is_new);
    if (is_new)
        dps_pf_close(trace, open_track(trace, uuid, parent, name));
    return uuid;
}

uint64_t dps_pf_process(struct dps_pf_trace *trace, uint32_t pid, const char *name)
{
    bool is_new;
    uint64_t uuid = find_group(trace, TRACK_PROCESS, pid, "", &is_new);
    if (!is_new && !name)
        return uuid;
    struct dps_perfetto_packet packet = open_track(trace, uuid, 0, NULL);
    size_t process = dps_pb_open(trace->out, TRACK_PROCESS);
    dps_pb_uint(trace->out, PROCESS_PID, pid);
    if (name)
        dps_pb_text(trace->out, PROCESS_NAME, name);
    dps_pb_close(trace->out, process);
    dps_pf_close(trace, packet);
    return uuid;
}

uint64_t dps_pf_thread(struct dps_pf_trace *trace, uint32_t pid, uint32_t tid, const char *name)
{
    bool is_new;
    uint64_t uuid = find_group(trace, TRACK_THREAD, (uint64_t)pid << 32 | tid, "", &is_new);
    if (!is_new && !name)
        return uuid;
    uint64_t process = dps_pf_process(trace, pid, pid == tid ? name : NULL);
    struct dps_perfetto_packet packet = open_track(trace, uuid, process, NULL);
    size_t thread = dps_pb_open(trace->out, TRACK_THREAD);
    dps_pb_uint(trace->out, THREAD_PID, pid);
    dps_pb_uint(trace->out, THREAD_TID, tid);
    if (name)
        dps_pb_text(trace->out, THREAD_NAME, name);
    dps_pb_close(trace->out, thread);
    dps_pf_close(trace, packet);
    return uuid;
}
