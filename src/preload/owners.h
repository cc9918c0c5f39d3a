/* What counters belong to: pipes, ports and the program.  When one goes, its counters go with it,
 * but their slots are freed only later, by the service.  Until then its number is not used again.
 */
#pragma once

#include "preload/protocol.h"
#include "preload/slots.h"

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

/* Constant for an owner's life. */
struct spy_facts {
    enum spy_owner_kind kind;
    spy_word handle;        /* 0 for a pipe that only stands for a port's connections. */
    uint32_t port, port_id; /* The number of its port, which may be itself, and DOCA's id. */
    bool stray;             /* We have not seen that port start, so we may not see it stop. */

    char name[DPS_SPY_NAME_BYTES];
    uint32_t type;
    bool is_root, counts_misses;
    enum spy_outlook miss_outlook; /* At the start. */
    enum spy_counting counting;
    uint64_t counting_lists; /* A bit for each ordered list that has a counter. */
};

struct spy_owner {
    atomic_bool is_used, is_gone;
    atomic_uint n_holds; /* Calls that may free it are under way. */
    atomic_bool counts_misses;
    _Atomic spy_word ct_pipe; /* Of a port, or the program: its latest CT pipe's key. */
    uint32_t number;
    uint64_t serial;
    struct spy_facts facts;

    uint32_t next_free;
    bool is_swept;    /* From here on all is our threads' own. */
    uint64_t listing; /* The last snapshot that has listed it. */
    enum spy_outlook miss_outlook;
    struct spy_backoff miss_backoff, shared_backoff, entry_backoff;
};

#define SPY_OWNERS_PER_CHUNK 128
extern struct spy_owner *_Atomic spy_owner_chunks[DPS_SPY_MAX_OWNERS / SPY_OWNERS_PER_CHUNK];

#define SPY_ENTRY_TABLES 16
extern struct spy_table spy_entries[SPY_ENTRY_TABLES], spy_shared, spy_connections;

/* Queues mostly have their entries in regions of their own, and so keep to cache lines of their own
 * here too.  64 MiB is the size of an arena of malloc(). */
static inline struct spy_table *spy_table_of(spy_word entry)
{
    return &spy_entries[(entry >> 26) % SPY_ENTRY_TABLES];
}

/* The numbers below this are valid. */
uint32_t spy_count_owners(void);

static inline struct spy_owner *spy_owner_at(uint32_t number)
{
    return &spy_owner_chunks[number / SPY_OWNERS_PER_CHUNK][number % SPY_OWNERS_PER_CHUNK];
}

/* These return NULL if there is none, or no memory.  Finding takes no lock. */
struct spy_owner *spy_owner_add(const struct spy_facts *facts);
struct spy_owner *spy_owner_find(spy_word handle);
struct spy_owner *spy_owner_program(void);

/* A port that is not known is added as a stray. */
struct spy_owner *spy_owner_port(spy_word handle);

/* Lets 'owner' be found under another handle too. */
void spy_owner_alias(const struct spy_owner *owner, spy_word handle);

/* Forwards a call that frees 'owner', or only the pipes of that port, with none of them queried
 * meanwhile.  'owner' may be NULL. */
enum spy_freeing {
    SPY_FREES_ALL,
    SPY_FREES_ALL_IF_OK,
    SPY_FREES_PIPES,
};
void spy_forward_freeing(struct spy_call *call, struct spy_owner *owner, enum spy_freeing freeing);

/* No query is under way or starts after this. */
void spy_stop_querying(void);

/* Says, once, that something goes unwatched for lack of memory. */
void spy_note_loss(void);

/* For the reader.  It may query an owner's handles if the first returns true, and calls the second
 * in any case. */
bool spy_query_begin(const struct spy_owner *owner);
void spy_query_end(void);

/* For the service, between snapshots: frees what the owners that are gone have left. */
void spy_sweep(void);
