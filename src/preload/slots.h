/* A table of handles that any number of threads use without a lock.  Nothing in it ever moves: it
 * grows by another level, twice as large as the last, so no call has to wait for a rehash. */
#pragma once

#include "preload/owner_record.h"

#define SPY_MAX_LEVELS 17
#define SPY_PLACE_BITS 28
#define SPY_FIRST_LEVEL_SLOTS 1024U

/* A slot's state is 0 if it is free, or else its outlook, these flags, its owner's number and its
 * serial.  The serial makes each state unique, so that a compare-and-swap cannot mistake a slot's
 * next use. */
enum {
    SPY_OUTLOOK_MASK = 7,
    SPY_IN_QUERY = 8, /* The handle must not be freed now. */
    SPY_RETIRED = 16, /* The handle is being freed, or the slot is being filled. */
    SPY_OWNER_SHIFT = 5,
    SPY_SERIAL_SHIFT = 23,
};

struct spy_slot {
    _Atomic spy_word handle;
    _Atomic uint64_t state;
    _Atomic uint64_t extra[];
};

/* Set 'n_extra' and leave the rest zero. */
struct spy_table {
    size_t n_extra;
    _Atomic unsigned n_levels;
    char *_Atomic levels[SPY_MAX_LEVELS];
};

/* A slot and its state, without SPY_IN_QUERY, at some time.  'slot' is NULL for none. */
struct spy_found {
    struct spy_slot *slot;
    uint64_t state;
};

static inline uint32_t spy_state_owner(uint64_t state)
{
    return (uint32_t)(state & ((1U << SPY_SERIAL_SHIFT) - 1)) >> SPY_OWNER_SHIFT;
}

static inline enum spy_outlook spy_state_outlook(uint64_t state)
{
    return state & SPY_OUTLOOK_MASK;
}

static inline uint64_t spy_state_with(uint64_t state, enum spy_outlook outlook)
{
    return (state & ~(uint64_t)SPY_OUTLOOK_MASK) | outlook;
}

static inline uint64_t spy_make_state(uint64_t serial, uint32_t owner, enum spy_outlook outlook)
{
    return serial << SPY_SERIAL_SHIFT | (uint64_t)owner << SPY_OWNER_SHIFT | outlook;
}

/* 'extra' has the table's number of words.  Without memory the handle goes unwatched. */
void spy_table_add(struct spy_table *table, spy_word handle, uint64_t state, const uint64_t *extra);

/* Passes over what is retired, and what belongs to an owner that is gone.  While an owner is being
 * freed, the library may hand its addresses out again: then the new use of a handle is found. */
struct spy_found spy_table_find(struct spy_table *table, spy_word handle);

/* Waits out a query of the slot.  False if the slot has another state by now. */
bool spy_slot_change(struct spy_found *found, uint64_t state);

/* Finds a handle and retires it, so that it is not queried. */
struct spy_found spy_table_retire(struct spy_table *table, spy_word handle);

/* Frees a retired slot, or brings it back if its handle is 'kept' after all.  'found' may have no
 * slot. */
void spy_slot_settle(struct spy_found found, bool kept);

/* Calls 'visit' for each slot that is not free, in the order of their places. */
typedef void spy_visitor(void *arg, struct spy_found found, uint32_t place);
void spy_table_each(struct spy_table *table, spy_visitor *visit, void *arg);

/* Frees the slots of the owners that are gone.  Clears 'is_swept' of each owner that keeps one. */
void spy_table_sweep(struct spy_table *table);
