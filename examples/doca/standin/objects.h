/* The stand-in's objects.  None goes back to malloc(), so a freed one can always be recognised. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "doca_flow.h"

#define CHECK(condition) ((condition) ? (void)0 : standin_abort(__func__, #condition))

_Noreturn void standin_abort(const char *function, const char *condition);

/* Not atomic, so that TSan finds a query that nothing orders before the freeing. */
enum magic {
    FREED,
    A_PORT = 0x504f5254,
    A_PIPE,
    AN_ENTRY
};

struct counter {
    _Atomic uint64_t packets, bytes;
};

struct counting {
    uint32_t type, shared_id;
    bool ages;
};

struct doca_flow_pipe_entry {
    enum magic magic;
    uint16_t queue;
    bool ages, is_batched;
    _Atomic bool is_pending;
    uint32_t dst_port, reply_port, ct_flags;
    _Atomic uint32_t counter_type, shared_id;
    pipe_t pipe, next_pipe;
    void *context;
    struct counter counter, reply_counter;
    entry_t previous, next;
};

/* One queue's entries in a pipe. */
struct lane {
    _Alignas(128) pthread_mutex_t lock;
    entry_t first;
    entry_t oldest_freed, newest_freed;
    size_t n_freed;
};

struct doca_flow_pipe {
    enum magic magic;
    port_t port;
    uint32_t type;
    bool is_root, counts_misses, has_fwd_miss;
    struct counting counting;
    struct counter misses;
    pipe_t on_miss, older;
    struct lane lanes[STANDIN_QUEUES];
};

struct shared {
    struct counter counter;
    enum magic *_Atomic owner; /* NULL while it may not be queried. */
};

struct doca_flow_port {
    enum magic magic;
    port_t behind, older, as_switch; /* A switch's handle has a real port behind it. */
    _Atomic(pipe_t) newest_pipe;
    _Atomic bool counts_misses;
    struct counter misses;
    struct shared shared[STANDIN_SHARED_COUNTERS];
};

struct library {
    enum magic magic;
    bool counts_misses;
    entry_callback *callback;
    port_t newest_port;
    struct shared shared[STANDIN_SHARED_COUNTERS];
};

extern struct library standin_library;

void *standin_allocate(size_t size);
bool standin_refuses(void);

/* Write a line at the level ERR on stderr, as the library's log would, and return the error. */
int standin_fail(int error, const char *message);
int standin_refuse_config(int error, const char *message);

struct counting standin_counting(monitor_t monitor);
struct counting standin_list_counting(list_t list);

static inline bool is_part(part_t part, uint32_t tag)
{
    return part && part->tag == tag;
}

static inline port_t real_port(port_t port)
{
    CHECK(port && port->magic == A_PORT);
    return port->behind ?: port;
}
