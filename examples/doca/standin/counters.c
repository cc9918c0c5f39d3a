/* What the hardware would do: matching packets, and counting them. */
#include <unistd.h>

#include "objects.h"

static void count(struct counter *counter, uint64_t n_packets, uint64_t n_bytes)
{
    counter->packets += n_packets;
    counter->bytes += n_bytes;
}

void standin_credit(entry_t entry, uint64_t n_packets)
{
    count(&entry->counter, n_packets, 100 * n_packets);
}

static void count_hit(entry_t entry, uint32_t dst_port, uint64_t n_bytes)
{
    struct shared *of_port = &entry->pipe->port->shared[entry->shared_id % STANDIN_SHARED_COUNTERS];
    struct shared *global = &standin_library.shared[entry->shared_id % STANDIN_SHARED_COUNTERS];
    bool is_reply = dst_port != entry->dst_port && !(entry->ct_flags & CT_SHARED);
    if (entry->counter_type == COUNTER_SHARED)
        count(of_port->owner ? &of_port->counter : &global->counter, 1, n_bytes);
    else
        count(is_reply ? &entry->reply_counter : &entry->counter, 1, n_bytes);
}

static bool matches(entry_t entry, uint32_t dst_port)
{
    return entry->dst_port != STANDIN_BAD_PORT && !(entry->is_batched && entry->is_pending) &&
           (entry->dst_port == dst_port || entry->reply_port == dst_port);
}

/* Returns the pipe that the packet goes on to. */
static pipe_t pass(pipe_t pipe, uint32_t dst_port, uint64_t n_bytes)
{
    CHECK(pipe->magic == A_PIPE);
    for (struct lane *lane = pipe->lanes; lane < pipe->lanes + STANDIN_QUEUES; lane++) {
        pthread_mutex_lock(&lane->lock);
        entry_t entry = lane->first;
        while (entry && !matches(entry, dst_port))
            entry = entry->next;
        pipe_t next = entry ? entry->next_pipe : NULL;
        if (entry)
            count_hit(entry, dst_port, n_bytes);
        pthread_mutex_unlock(&lane->lock);
        if (entry)
            return next;
    }
    count(&pipe->misses, 1, n_bytes);
    if (!pipe->on_miss)
        count(&pipe->port->misses, 1, n_bytes);
    return pipe->on_miss;
}

void standin_receive(port_t port, pipe_t pipe, uint32_t dst_port, uint64_t n_bytes)
{
    for (pipe_t next = pipe ? NULL : real_port(port)->newest_pipe; next && !pipe;
         next = next->older)
        pipe = next->magic && next->is_root ? next : NULL;
    while (pipe)
        pipe = pass(pipe, dst_port, n_bytes);
}

static void copy(const struct counter *counter, struct doca_flow_query *result)
{
    *result =
        (struct doca_flow_query){ .total_bytes = counter->bytes, .total_pkts = counter->packets };
}

/* What is queried must stay alive all the while. */
static int query(const enum magic *object, const struct counter *counter,
                 struct doca_flow_query *result)
{
    CHECK(object && *object != FREED && standin_library.magic);
    standin_controls()->n_queries++;
    int log_fd = standin_controls()->log_fd;
    CHECK(!log_fd || write(log_fd, "query\n", 6) == 6);
    if (standin_controls()->query_us)
        usleep(standin_controls()->query_us);
    CHECK(*object != FREED && standin_library.magic);
    if (standin_controls()->is_down)
        return standin_fail(DOCA_ERROR_DRIVER, "query rc=-5");
    copy(counter, result);
    return DOCA_SUCCESS;
}

static int refuse_query(int error, const char *message)
{
    standin_controls()->n_queries++;
    return standin_fail(error, message);
}

/* The query of an entry whose add has failed succeeds like any other. */
int doca_flow_query_entry(entry_t entry, struct doca_flow_query *result)
{
    CHECK(entry && entry->magic == AN_ENTRY && entry->pipe->type != PIPE_CT);
    uint32_t type = entry->pipe->type, failing_port = standin_controls()->failing_port;
    if (type == PIPE_ACL && !standin_controls()->is_lenient)
        return refuse_query(DOCA_ERROR_NOT_SUPPORTED, "query entry rc=-95");
    if (type == PIPE_LPM && entry->is_batched && entry->is_pending)
        return refuse_query(DOCA_ERROR_INVALID_VALUE, "failed querying lpm entry");
    if (entry->counter_type != COUNTER_OWN || (failing_port && entry->dst_port == failing_port))
        return refuse_query(DOCA_ERROR_INVALID_VALUE,
                            type == PIPE_LPM ? "lpm query entry failed" : "query entry rc=-22");
    return query(&entry->magic, &entry->counter, result);
}

int doca_flow_query_pipe_miss(pipe_t pipe, struct doca_flow_query *result)
{
    CHECK(pipe && pipe->magic == A_PIPE && pipe->counts_misses);
    if (standin_controls()->is_lenient)
        return query(&pipe->magic, &pipe->misses, result);
    if (pipe->type == PIPE_ACL)
        return refuse_query(DOCA_ERROR_NOT_SUPPORTED, "query miss rc=-95");
    if (pipe->type == PIPE_CONTROL || !pipe->has_fwd_miss)
        return refuse_query(DOCA_ERROR_INVALID_VALUE, "pipe_core is null; query miss rc=-22");
    if (pipe->is_root && standin_library.counts_misses)
        return refuse_query(DOCA_ERROR_INVALID_VALUE, "query miss rc=-22");
    return query(&pipe->magic, &pipe->misses, result);
}

int doca_flow_shared_resources_bind(int type, uint32_t *ids, uint32_t n_ids, void *owner)
{
    CHECK(!owner || *(enum magic *)owner == A_PORT || *(enum magic *)owner == A_PIPE);
    for (uint32_t i = 0; type == RESOURCE_COUNTER && i < n_ids; i++) {
        CHECK(ids[i] < STANDIN_SHARED_COUNTERS);
        standin_library.shared[ids[i]].owner = owner ?: &standin_library.magic;
    }
    return DOCA_SUCCESS;
}

static int query_shared(struct shared *all, int type, const uint32_t *ids,
                        struct doca_flow_query *results, uint32_t n_ids)
{
    for (uint32_t i = 0; i < n_ids; i++) {
        CHECK(type == RESOURCE_COUNTER && ids[i] < STANDIN_SHARED_COUNTERS);
        int error = query(all[ids[i]].owner, &all[ids[i]].counter, &results[i]);
        if (error)
            return error;
    }
    return DOCA_SUCCESS;
}

int doca_flow_shared_resources_query(int type, uint32_t *ids, struct doca_flow_query *results,
                                     uint32_t n_ids)
{
    return query_shared(standin_library.shared, type, ids, results, n_ids);
}

#if STANDIN_F
int doca_flow_port_shared_resource_get(port_t port, int type, uint32_t *id)
{
    struct shared *all = real_port(port)->shared;
    for (*id = 0; all[*id].owner; ++*id)
        CHECK(*id + 1 < STANDIN_SHARED_COUNTERS);
    all[*id].owner = &real_port(port)->magic;
    return DOCA_SUCCESS;
}

int doca_flow_port_shared_resource_put(port_t port, int type, uint32_t id)
{
    CHECK(id < STANDIN_SHARED_COUNTERS);
    real_port(port)->shared[id].owner = NULL;
    return DOCA_SUCCESS;
}

int doca_flow_port_shared_resources_query(port_t port, int type, uint32_t *ids,
                                          struct doca_flow_query *results, uint32_t n_ids)
{
    return query_shared(real_port(port)->shared, type, ids, results, n_ids);
}

int doca_flow_port_update_default_miss(port_t port, int target, bool counts)
{
    real_port(port)->counts_misses = counts;
    return DOCA_SUCCESS;
}

int doca_flow_port_query_default_miss(port_t port, struct doca_flow_query *result)
{
    CHECK(STANDIN_G && real_port(port)->counts_misses);
    return query(&port->magic, &port->misses, result);
}
#endif

#if STANDIN_C
int doca_flow_ct_query_entry(uint16_t queue, pipe_t pipe, uint32_t flags, entry_t entry,
                             struct doca_flow_query *origin, struct doca_flow_query *reply,
                             uint64_t *last_hit)
#else
int doca_flow_ct_query_entry(port_t port, uint16_t queue, uint32_t flags, entry_t entry,
                             struct doca_flow_query *origin, struct doca_flow_query *reply)
#endif
{
    /* Its queue is the main thread's. */
    CHECK(entry && entry->magic == AN_ENTRY && gettid() == getpid());
    copy(&entry->counter, origin);
    copy(entry->ct_flags & CT_SHARED ? &entry->counter : &entry->reply_counter, reply);
    return DOCA_SUCCESS;
}
