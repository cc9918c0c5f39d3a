/* A QueryResult that the default limit of gRPC's clients lets through. */
#include <counter_spy.pb-c.h>

#include "base/rank.h"
#include "base/utf8.h"
#include "compat/counter_spy/readings.h"
#include "net/grpc/grpc.h"

#define MAX_REPLY_BYTES ((size_t)4 << 20)

/* The most that the fields around the entries can take. */
#define RESULT_BYTES 64
#define PORT_BYTES 24
#define PIPE_BYTES 32

/* Even a million pipes must leave room for counters. */
#define MAX_PIPES_BYTES (MAX_REPLY_BYTES / 2)

typedef DocaFlowCounterSpy__Entry entry_message;
typedef DocaFlowCounterSpy__Pipe pipe_message;
typedef DocaFlowCounterSpy__Port port_message;

struct reply {
    const struct dps_counts *counts;
    DocaFlowCounterSpy__QueryResult result;
    struct dps_doca_reading *deltas; /* By counter, like 'is_chosen'. */
    bool *is_chosen;
    size_t n_pipes; /* So many of the list fit. */
    size_t room;
    struct dps_arena arena;
    bool failed;
};

static void *allocate(struct reply *reply, size_t count, size_t size)
{
    void *memory = dps_arena_alloc(&reply->arena, count * size + 1);
    reply->failed |= !memory;
    return memory;
}

static uint64_t number_of(const char *label)
{
    return strtoull(label, NULL, 10);
}

static entry_message make_entry(const struct reply *reply, size_t index)
{
    const struct dps_row *row = reply->counts->counters->rows.at[index];
    enum dps_doca_kind kind = dps_doca_kind_of(row);
    entry_message entry = DOCA_FLOW_COUNTER_SPY__ENTRY__INIT;
    if (kind == DPS_DOCA_OF_ENTRY) {
        entry.id_type_case = DOCA_FLOW_COUNTER_SPY__ENTRY__ID_TYPE_ID;
        entry.id = number_of(dps_row_label(row, DPS_DOCA_ENTRY));
    } else if (kind == DPS_DOCA_SHARED) {
        entry.id_type_case = DOCA_FLOW_COUNTER_SPY__ENTRY__ID_TYPE_SHARED_COUNTER_ID;
        entry.shared_counter_id = (uint32_t)number_of(dps_row_label(row, DPS_DOCA_ENTRY));
    }
    entry.total_packets = reply->counts->readings->at[index].packets;
    entry.total_bytes = reply->counts->readings->at[index].bytes;
    entry.delta_packets = reply->deltas[index].packets;
    entry.delta_bytes = reply->deltas[index].bytes;
    return entry;
}

static void find_deltas(struct reply *reply, const struct dps_readings *before)
{
    const struct dps_readings *readings = reply->counts->readings;
    for (size_t i = 0, next = 0; i < readings->n; i++) {
        struct dps_doca_reading now = readings->at[i],
                                then = dps_readings_find(before, now.row_id, &next);
        bool was_reset = now.packets < then.packets || now.bytes < then.bytes;
        reply->deltas[i] = was_reset
                               ? now
                               : (struct dps_doca_reading){ now.row_id, now.packets - then.packets,
                                                            now.bytes - then.bytes };
    }
}

/* A byte of a name that is not UTF-8 becomes one that is, so the length holds. */
static void choose_pipes(struct reply *reply)
{
    const struct dps_pipes *pipes = &reply->counts->pipes;
    size_t used = RESULT_BYTES;
    DPS_EACH (pipe, &pipes->list) {
        size_t size = PORT_BYTES + PIPE_BYTES + strlen(dps_pipe_label(pipe, DPS_DOCA_PIPE));
        bool fits =
            reply->n_pipes == (size_t)(pipe - pipes->list.at) && used + size <= MAX_PIPES_BYTES;
        used += fits ? size : 0;
        reply->n_pipes += fits;
        reply->result.omitted_pipes += !fits && dps_pipe_is_real(pipe);
        reply->result.omitted_entries += fits ? 0 : pipe->n_counters;
    }
    reply->room = MAX_REPLY_BYTES - used;
}

static size_t list_contenders(const struct reply *reply, struct dps_contender *contenders)
{
    const struct dps_counts *counts = reply->counts;
    size_t n = 0;
    for (size_t i = 0; i < reply->n_pipes; i++) {
        const struct dps_pipe *pipe = &counts->pipes.list.at[i];
        for (size_t j = pipe->first; j < pipe->first + pipe->n_counters; j++) {
            uint32_t index = counts->pipes.counters.at[j];
            if (dps_block_at(counts->counters, index)->present)
                contenders[n++] = (struct dps_contender){
                    reply->deltas[index].packets, counts->readings->at[index].packets, index,
                    dps_doca_kind_of(counts->counters->rows.at[index]) != DPS_DOCA_MISS
                };
        }
    }
    return n;
}

/* Chooses the busiest counters that fit the reply, and ranks no more than that takes. */
static void choose_counters(struct reply *reply)
{
    enum {
        STEP = 65536,
        MOST_TAG_AND_LENGTH = 3
    };
    struct dps_contender *contenders =
        allocate(reply, reply->counts->readings->n, sizeof *contenders);
    size_t n_all = contenders ? list_contenders(reply, contenders) : 0, n_chosen = 0;
    for (; n_chosen < n_all; n_chosen++) {
        if (n_chosen % STEP == 0)
            dps_rank_places(contenders + n_chosen, n_all - n_chosen, 0, STEP);
        entry_message entry = make_entry(reply, contenders[n_chosen].index);
        size_t size = MOST_TAG_AND_LENGTH + protobuf_c_message_get_packed_size(&entry.base);
        if (size > reply->room)
            break;
        reply->room -= size;
        reply->is_chosen[contenders[n_chosen].index] = true;
    }
    reply->result.omitted_entries += n_all - n_chosen;
}

/* Both are entries, or both are shared counters. */
static int compare_ids(const void *left, const void *right)
{
    const entry_message *a = *(entry_message *const *)left, *b = *(entry_message *const *)right;
    if (a->id_type_case == DOCA_FLOW_COUNTER_SPY__ENTRY__ID_TYPE_ID)
        return DPS_COMPARE(a->id, b->id);
    return DPS_COMPARE(a->shared_counter_id, b->shared_counter_id);
}

static char *valid_name(struct reply *reply, const char *name)
{
    char *copy = allocate(reply, strlen(name) + 1, 1);
    if (!copy)
        return NULL;
    memcpy(copy, name, strlen(name) + 1);
    for (char *at = copy; *at;) {
        uint32_t code;
        size_t len = dps_utf8_decode(at, &code);
        *at = len ? *at : '?';
        at += len ?: 1;
    }
    return copy;
}

/* 'pipe' may also be the stand-in that holds a port's own counters. */
static pipe_message *make_pipe(struct reply *reply, const struct dps_pipe *pipe)
{
    const uint32_t *indexes = reply->counts->pipes.counters.at + pipe->first;
    size_t n_chosen = 0;
    for (size_t i = 0; i < pipe->n_counters; i++)
        n_chosen += reply->is_chosen[indexes[i]];
    pipe_message *message = allocate(reply, 1, sizeof *message);
    entry_message *entry = allocate(reply, n_chosen, sizeof *entry);
    entry_message **lists = allocate(reply, 2 * n_chosen, sizeof(entry_message *));
    char *name = valid_name(reply, dps_pipe_label(pipe, DPS_DOCA_PIPE));
    if (!message || !entry || !lists || !name)
        return NULL;

    *message = (pipe_message)DOCA_FLOW_COUNTER_SPY__PIPE__INIT;
    message->name = name;
    message->entries = lists;
    message->shared_counters = lists + n_chosen;
    for (size_t i = 0; i < pipe->n_counters; i++) {
        if (!reply->is_chosen[indexes[i]])
            continue;
        *entry = make_entry(reply, indexes[i]);
        if (entry->id_type_case == DOCA_FLOW_COUNTER_SPY__ENTRY__ID_TYPE_ID)
            message->entries[message->n_entries++] = entry++;
        else if (entry->id_type_case)
            message->shared_counters[message->n_shared_counters++] = entry++;
        else
            message->pipe_miss_counter = entry++;
    }
    qsort(message->entries, message->n_entries, sizeof(entry_message *), compare_ids);
    qsort(message->shared_counters, message->n_shared_counters, sizeof(entry_message *),
          compare_ids);
    message->miss_counter_valid = message->pipe_miss_counter != NULL;
    if (pipe->table == DPS_DOCA_PIPES) {
        message->is_root = *dps_row_label(pipe->row, DPS_DOCA_ROOT) == 't';
        message->type = dps_doca_type_of(pipe->row);
    }
    return message;
}

static port_message *make_port(struct reply *reply, const struct dps_pipe *pipes, size_t n_pipes)
{
    port_message *port = allocate(reply, 1, sizeof *port);
    pipe_message **list = allocate(reply, n_pipes, sizeof(pipe_message *));
    if (!port || !list)
        return NULL;
    *port = (port_message)DOCA_FLOW_COUNTER_SPY__PORT__INIT;
    port->port_id = (uint32_t)number_of(dps_pipe_label(pipes, DPS_DOCA_PORT));
    port->pid = (uint32_t)number_of(dps_pipe_label(pipes, DPS_DOCA_PID));
    port->pipes = list;
    for (size_t i = 0; i < n_pipes; i++) {
        pipe_message *pipe = make_pipe(reply, &pipes[i]);
        if (!pipe)
            return NULL;
        if (dps_pipe_is_real(&pipes[i])) {
            port->pipes[port->n_pipes++] = pipe;
        } else {
            port->shared_counters = pipe->shared_counters;
            port->n_shared_counters = pipe->n_shared_counters;
            port->miss_counter = pipe->pipe_miss_counter;
        }
    }
    return port;
}

static void make_ports(struct reply *reply)
{
    const struct dps_pipes *pipes = &reply->counts->pipes;
    DocaFlowCounterSpy__QueryResult *result = &reply->result;
    result->ports = allocate(reply, reply->n_pipes, sizeof(port_message *));
    result->shared_counters = allocate(reply, pipes->counters.n, sizeof(entry_message *));
    for (size_t first = 0, end; first < reply->n_pipes && !reply->failed; first = end) {
        end = DPS_MIN(dps_pipes_end_of_port(pipes, first), reply->n_pipes);
        port_message *port = make_port(reply, &pipes->list.at[first], end - first);
        bool is_port = *dps_pipe_label(&pipes->list.at[first], DPS_DOCA_PORT);
        if (port && is_port)
            result->ports[result->n_ports++] = port;
        for (size_t i = 0; port && !is_port && i < port->n_shared_counters; i++)
            result->shared_counters[result->n_shared_counters++] = port->shared_counters[i];
    }
}

void dps_counts_put_reply(const struct dps_counts *counts, const struct dps_readings *before,
                          struct dps_buf *out)
{
    Google__Protobuf__Timestamp timestamp = GOOGLE__PROTOBUF__TIMESTAMP__INIT;
    timestamp.seconds = counts->unix_ns / DPS_SECOND;
    timestamp.nanos = (int32_t)(counts->unix_ns % DPS_SECOND);
    struct reply reply = { counts, DOCA_FLOW_COUNTER_SPY__QUERY_RESULT__INIT };
    reply.result.timestamp = &timestamp;
    reply.deltas = allocate(&reply, counts->readings->n, sizeof *reply.deltas);
    reply.is_chosen = allocate(&reply, counts->readings->n, sizeof *reply.is_chosen);
    if (reply.deltas && reply.is_chosen) {
        memset(reply.is_chosen, 0, counts->readings->n * sizeof *reply.is_chosen);
        find_deltas(&reply, before);
        choose_pipes(&reply);
        choose_counters(&reply);
        make_ports(&reply);
    }
    if (!reply.failed)
        dps_grpc_put_message(out, &reply.result.base);
    out->failed |= reply.failed;
    dps_arena_free(&reply.arena);
}
