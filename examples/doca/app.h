/* The calls of a DOCA Flow program, spelled for whichever release it is built against. */
#pragma once

#include "standin/doca_flow.h"

enum app_aging {
    AGING_OFF,
    AGING_ON,
    AGING_SECONDS_ONLY, /* Before 2.7 it takes a switch as well, which this leaves off. */
};

/* How an entry, or all of a pipe's, are counted.  All zeros passes no monitor at all. */
struct app_counting {
    uint32_t type;
    uint32_t shared_id;
    enum app_aging aging;
};

struct app_pipe {
    const char *name;
    uint32_t type;
    bool is_root, counts_misses;
    struct app_counting counting;
    pipe_t on_miss;
    bool lacks_fwd_miss; /* That argument is null. */
};

struct app_entry {
    uint16_t queue;
    uint32_t type; /* Of its pipe. */
    uint32_t dst_port;
    struct app_counting counting;
    pipe_t next;
    void *context;
    bool is_batched;
};

/* Those that have no other way to tell abort if the library fails. */
void app_init(entry_callback *callback);
port_t app_start_port(uint16_t id);

/* NULL if the library refuses it. */
pipe_t app_create_pipe(port_t port, const struct app_pipe *wanted);

/* 'out' may be NULL.  Returns DOCA's error. */
int app_add(pipe_t pipe, const struct app_entry *entry, entry_t *out);
void app_update(pipe_t pipe, uint32_t type, struct app_counting counting, entry_t entry);

/* 'flags' are CT_ORIGIN and the like. */
entry_t app_add_connection(port_t port, pipe_t pipe, uint32_t flags, uint32_t origin_port,
                           uint32_t reply_port);
void app_query_connection(port_t port, pipe_t pipe, entry_t entry);
void app_remove_connection(port_t port, pipe_t pipe, entry_t entry);
