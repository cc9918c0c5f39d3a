/* The record of an owner of counters: a pipe, a port or the program.  Slots name their owner by
 * number, and any thread can look a number up without a lock, since records never move. */
#pragma once

#include <stdatomic.h>

#include "preload/backoff.h"
#include "preload/call.h"
#include "preload/protocol.h"

/* DOCA's types of pipe. */
enum {
    SPY_PIPE_CONTROL = 1,
    SPY_PIPE_LPM,
    SPY_PIPE_CT,
    SPY_PIPE_ACL,
    SPY_PIPE_ORDERED_LIST,
};

enum spy_owner_kind {
    SPY_PROGRAM,
    SPY_PORT,
    SPY_PIPE,
};

/* What a monitor asks for. */
enum spy_counting {
    SPY_COUNTS_NOT,
    SPY_COUNTS_SHARED,
    SPY_COUNTS_OWN,     /* Also for aging, to which DOCA adds a counter by itself. */
    SPY_COUNTS_UNKNOWN, /* The place of a pipe's monitor is not known. */
};

/* What stays the same throughout an owner's life. */
struct spy_owner_info {
    enum spy_owner_kind kind;
    spy_word handle;        /* 0 for a pipe that only stands for a port's connections. */
    uint32_t port, port_id; /* The owner number of its port, and DOCA's id of that. */
    bool port_is_unseen;    /* We have not seen the port start, so we may miss its stop. */

    char name[DPS_SPY_NAME_BYTES];
    uint32_t type;
    bool is_root, counts_misses;
    enum spy_outlook miss_outlook; /* Before the first query. */
    enum spy_counting counting;
    uint64_t counting_lists; /* A bit for each ordered list that has a counter. */
};

struct spy_owner {
    atomic_bool is_used, is_gone;
    atomic_uint n_holds; /* How many calls that may free it are under way. */
    atomic_bool counts_misses;
    _Atomic spy_word ct_pipe; /* Of a port, or the program: its latest CT pipe's key. */
    uint32_t number;
    uint64_t serial;
    struct spy_owner_info info;

    uint32_t next_free;
    bool is_swept;          /* Only our own threads use this member and the rest. */
    uint64_t last_snapshot; /* The last snapshot that has listed it. */
    enum spy_outlook miss_outlook;
    struct spy_backoff miss_backoff, shared_backoff, entry_backoff;
};

#define SPY_OWNERS_PER_CHUNK 128
extern struct spy_owner *_Atomic spy_owner_chunks[DPS_SPY_MAX_OWNERS / SPY_OWNERS_PER_CHUNK];

/* Owner numbers below this count are valid. */
uint32_t spy_count_owners(void);

static inline struct spy_owner *spy_owner_at(uint32_t number)
{
    return &spy_owner_chunks[number / SPY_OWNERS_PER_CHUNK][number % SPY_OWNERS_PER_CHUNK];
}

/* owners.c calls these under its lock.  The first returns NULL if there is no room. */
struct spy_owner *spy_owner_record_take(void);
void spy_owner_record_put(struct spy_owner *owner);
