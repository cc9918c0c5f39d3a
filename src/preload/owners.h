/* Creates, finds and frees the owners of counters, and keeps the reader from querying one that is
 * being freed.  The slots of an owner that is gone are freed later, by spy_sweep(), and only then
 * is its number used again. */
#pragma once

#include "preload/slots.h"

#define SPY_ENTRY_TABLES 16
extern struct spy_table spy_entries[SPY_ENTRY_TABLES], spy_shared, spy_connections;

/* Queues mostly have their entries in regions of their own, and so keep to cache lines of their own
 * here too.  64 MiB is the size of an arena of malloc(). */
static inline struct spy_table *spy_table_of(spy_word entry)
{
    return &spy_entries[(entry >> 26) % SPY_ENTRY_TABLES];
}

/* These return NULL if there is none, or no memory.  Finding takes no lock. */
struct spy_owner *spy_owner_add(const struct spy_owner_info *info);
struct spy_owner *spy_owner_find(spy_word handle);
struct spy_owner *spy_owner_program(void);

/* Finds a port, or adds it with 'port_is_unseen'. */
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

/* The reader may query an owner's handles if spy_query_begin() returns true.  It calls
 * spy_query_end() in either case. */
bool spy_query_begin(const struct spy_owner *owner);
void spy_query_end(void);

/* For the service, between snapshots: frees what the owners that are gone have left. */
void spy_sweep(void);
