/* Counter-Spy identifies an entry by its address and a pipe by its name.  We number both. */
#include "compat/counter_spy/client.h"

#include <counter_spy.pb-c.h>

#include "compat/counter_spy/readings.h"

/* The original sends all at once: this is over four million entries. */
#define MAX_REPLY_BYTES ((size_t)128 << 20)

/* Two bytes of a reply can stand for an entry, and each entry gets a copy of its pipe's name. */
#define MAX_UNPACKED_BYTES ((size_t)512 << 20)
#define MAX_NAME_BYTES 255

struct counts_merge {
    struct dps_counts_client *counts;
    dps_known_rows known;
    struct dps_buf key;
    bool failed;
};

/* A row whose key an earlier row of this reply has taken gets a longer key. */
static struct dps_slice make_key(struct counts_merge *merge, enum dps_doca_table table,
                                 const struct dps_doca_name *name)
{
    const uint64_t numbers[] = { table, (uint64_t)name->port, (uint64_t)name->pipe_id, name->kind,
                                 name->entry };
    dps_buf_clear(&merge->key);
    dps_buf_add(&merge->key, numbers, sizeof numbers);
    dps_put_string(&merge->key, table == DPS_DOCA_PIPES ? name->pipe : "");
    struct dps_known_row *earlier = dps_map_find(&merge->known, dps_buf_slice(&merge->key));
    if (earlier)
        dps_put_varint(&merge->key, earlier->n_duplicates++);
    merge->failed |= merge->key.failed;
    return dps_buf_slice(&merge->key);
}

/* Returns the row's serial, and sets its values. */
static uint64_t take_row(struct counts_merge *merge, enum dps_doca_table table,
                         struct dps_doca_name name, const uint64_t *values)
{
    struct dps_counts_client *counts = merge->counts;
    struct dps_slice key = make_key(merge, table, &name);
    if (merge->failed)
        return 0;
    struct dps_known_row known = { .table = table }, *before = dps_map_find(&counts->known, key);
    if (before) {
        known.row = before->row;
        known.serial = before->serial;
        before->row = NULL;
    } else {
        bool is_numbered = table == DPS_DOCA_PIPES || name.kind == DPS_DOCA_OF_ENTRY;
        known.serial = is_numbered ? ++counts->last_serial[table] : name.entry;
        name.entry = known.serial;
        name.pipe_id = table == DPS_DOCA_PIPES ? (int64_t)known.serial : name.pipe_id;
        known.row = dps_doca_add(counts->blocks, table, &name);
    }
    merge->failed = !known.row || !dps_map_add(&merge->known, key, known);
    for (size_t i = 0; known.row && i < dps_doca_tables[table].n_metrics; i++)
        dps_values_set(dps_block_values(&counts->blocks[table], known.row), i, values[i]);
    return known.serial;
}

static void take_counters(struct counts_merge *merge, struct dps_doca_name name,
                          enum dps_doca_kind kind, DocaFlowCounterSpy__Entry *const *entries,
                          size_t n_entries)
{
    name.kind = kind;
    for (size_t i = 0; i < n_entries; i++) {
        const DocaFlowCounterSpy__Entry *entry = entries[i];
        /* Counter-Spy leaves the shared id 0 unset. */
        bool has_id = entry->id_type_case == DOCA_FLOW_COUNTER_SPY__ENTRY__ID_TYPE_ID;
        name.entry = has_id ? entry->id : entry->id_type_case ? entry->shared_counter_id : 0;
        take_row(merge, DPS_DOCA_COUNTERS, name,
                 (const uint64_t[]){ entry->total_packets, entry->total_bytes });
    }
}

static void take_port(struct counts_merge *merge, const DocaFlowCounterSpy__Port *port)
{
    const struct dps_doca_name of_port = { .pid = -1, .port = port->port_id, .pipe_id = -1 };
    take_row(merge, DPS_DOCA_PORTS, of_port, (const uint64_t[2]){ port->n_pipes });
    take_counters(merge, of_port, DPS_DOCA_SHARED, port->shared_counters, port->n_shared_counters);
    for (size_t i = 0; i < port->n_pipes; i++) {
        const DocaFlowCounterSpy__Pipe *pipe = port->pipes[i];
        if (strlen(pipe->name) > MAX_NAME_BYTES)
            pipe->name[MAX_NAME_BYTES] = '\0';
        struct dps_doca_name name = { .pid = -1,
                                      .port = port->port_id,
                                      .pipe_id = -1,
                                      .pipe = pipe->name,
                                      .type = pipe->type,
                                      .is_root = pipe->is_root };
        name.pipe_id =
            (int64_t)take_row(merge, DPS_DOCA_PIPES, name, (const uint64_t[2]){ pipe->n_entries });
        take_counters(merge, name, DPS_DOCA_MISS, &pipe->pipe_miss_counter,
                      pipe->pipe_miss_counter && pipe->miss_counter_valid);
        take_counters(merge, name, DPS_DOCA_SHARED, pipe->shared_counters, pipe->n_shared_counters);
        take_counters(merge, name, DPS_DOCA_OF_ENTRY, pipe->entries, pipe->n_entries);
    }
}

static bool take_result(struct dps_counts_client *counts,
                        const DocaFlowCounterSpy__QueryResult *result)
{
    struct counts_merge merge = { counts };
    for (size_t i = 0; i < DPS_N_DOCA_TABLES; i++) {
        counts->blocks[i].table = &dps_doca_tables[i];
        counts->block_list[i] = &counts->blocks[i];
        dps_block_begin(&counts->blocks[i]);
    }
    for (size_t i = 0; i < result->n_ports; i++)
        take_port(&merge, result->ports[i]);
    DPS_EACH (gone, &counts->known)
        dps_block_retire(&counts->blocks[gone->table], gone->row);
    for (size_t i = 0; i < DPS_N_DOCA_TABLES; i++)
        dps_block_end(&counts->blocks[i]);
    dps_map_free(&counts->known);
    counts->known = merge.known;
    dps_buf_free(&merge.key);
    return !merge.failed;
}

static void *allocate(void *arg, size_t size)
{
    size_t *n_bytes = arg;
    *n_bytes += size;
    return *n_bytes <= MAX_UNPACKED_BYTES ? malloc(size) : NULL;
}

static void release(void *arg, void *memory)
{
    free(memory);
}

static int fetch(struct dps_counts_client *counts, struct dps_client *client, struct dps_error *err)
{
    struct dps_slice message = DPS_SLICE("");
    int rc = dps_client_call(client, DPS_PATH_COUNTS, err)
                 ?: dps_client_read(client, MAX_REPLY_BYTES, &message, err);
    if (rc < 0)
        return rc;
    size_t n_bytes = 0;
    ProtobufCAllocator allocator = { allocate, release, &n_bytes };
    DocaFlowCounterSpy__QueryResult *result = doca_flow_counter_spy__query_result__unpack(
        &allocator, message.len, (const uint8_t *)message.at);
    if (!result)
        return dps_reject(err, -EBADMSG, "%s sends a %s", client->address,
                          n_bytes > MAX_UNPACKED_BYTES ? "reply that is too large"
                                                       : "damaged reply");
    rc = take_result(counts, result) ? dps_client_read(client, MAX_REPLY_BYTES, &message, err)
                                     : dps_no_memory(err);
    doca_flow_counter_spy__query_result__free_unpacked(result, &allocator);
    return DPS_MIN(rc, 0);
}

int dps_counts_client_next(struct dps_counts_client *counts, struct dps_client *client,
                           const struct dps_frame **framep, struct dps_error *err)
{
    if (dps_client_sleep(client, counts->due_ns))
        return dps_fail(err, -ECANCELED, "%s", client->address);
    /* Counter-Spy's replies have no timestamp, so our own clock must do. */
    int64_t now_ns = dps_now_ns();
    bool is_late = now_ns - counts->due_ns > DPS_COUNTS_PERIOD_NS / 2;
    counts->due_ns = (is_late ? now_ns : counts->due_ns) + DPS_COUNTS_PERIOD_NS;
    counts->frame = (struct dps_frame){ .source = dps_doca_tables->source,
                                        .flags = DPS_FRAME_ENDS_TICK,
                                        .time_ns = now_ns,
                                        .period_ns = DPS_COUNTS_PERIOD_NS,
                                        .clock = dps_clock_offsets(),
                                        .blocks = counts->block_list,
                                        .n_blocks = DPS_N_DOCA_TABLES };
    *framep = &counts->frame;
    return fetch(counts, client, err);
}

void dps_counts_client_free(struct dps_counts_client *counts)
{
    for (size_t i = 0; i < DPS_N_DOCA_TABLES; i++)
        dps_block_free(&counts->blocks[i]);
    dps_map_free(&counts->known);
}
