/* What the handlers of entries, shared counters and connections have in common. */
#pragma once

#include "preload/owners.h"

#define SPY_SHARED_COUNTER 1 /* DOCA's type of shared resource. */

/* The 'extra' words of a connection. */
enum {
    SPY_CT_FLAGS,
    SPY_CT_PACKETS,
    SPY_CT_BYTES,
};

/* A number for an entry that no other has had. */
uint64_t spy_next_serial(void);

/* Returns the completion callback to give the library in place of the program's, which may be 0. */
spy_word spy_chain_callback(spy_word callback);

/* From now on, an entry whose query has failed is queried afresh when its add completes. */
void spy_track_completions(void);

/* Forwards a call that adds an entry.  Returns the handle, or 0 if the entry has failed or is gone
 * already. */
spy_word spy_forward_add(struct spy_call *call);

/* Forwards a call that frees the entry with that key in 'table'. */
void spy_forward_remove(struct spy_call *call, struct spy_table *table, spy_word key);

/* A shared counter's key.  'port' is 1 + the number of the port that has handed it out, or 0 for
 * those of the whole program. */
static inline spy_word spy_shared_key(uint32_t port, uint32_t id)
{
    return (spy_word)port << 32 | id;
}
