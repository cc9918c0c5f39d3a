#include "preload/slots.h"

#include <sys/mman.h>

#include "preload/system.h"

/* A handle lies within this many slots of its home, the slot that it hashes to, in one level. */
#define WINDOW 8

/* This many levels fit into a core's own cache. */
#define CACHED_LEVELS 5

static size_t slot_bytes(const struct spy_table *table)
{
    return sizeof(struct spy_slot) + table->n_extra * sizeof(uint64_t);
}

static size_t level_slots(unsigned level)
{
    return (size_t)SPY_FIRST_LEVEL_SLOTS << level;
}

/* A search covers WINDOW slots from the one that a key hashes to, so the last needs that many more.
 */
static size_t level_bytes(const struct spy_table *table, unsigned level)
{
    return (level_slots(level) + WINDOW) * slot_bytes(table);
}

/* Handles are mostly handed out and freed in the order of their addresses.  So those of one page
 * get neighbouring homes, which saves a cache miss and a page walk for each; pages are scattered,
 * in another way in each level. */
static inline char *home_of(const struct spy_table *table, unsigned level, spy_word handle)
{
    uint64_t page = (handle & ~(spy_word)0xff0) + level * UINT64_C(0x632be59bd9b4e019);
    page *= UINT64_C(0x9e3779b97f4a7c15);
    page = (page ^ page >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 32;
    size_t index = (page + (handle >> 4 & 0xff)) & (level_slots(level) - 1);
    char *home = table->levels[level] + index * slot_bytes(table);
    /* Fetches the whole window at once, so that its cache misses overlap. */
    __builtin_prefetch(home + 64, 1);
    __builtin_prefetch(home + WINDOW * sizeof(struct spy_slot) - 1, 1);
    return home;
}

/* Whether the slot's owner is gone.  A slot that is retired or in a query does not count: it
 * belongs to the thread that has marked it. */
static inline bool is_abandoned(uint64_t state)
{
    return state && !(state & (SPY_IN_QUERY | SPY_RETIRED)) &&
           spy_owner_at(spy_state_owner(state))->is_gone;
}

/* A handle that is not in the newest level is most often in the one before. */
static inline void prefetch_second(const struct spy_table *table, unsigned n_levels,
                                   spy_word handle)
{
    if (n_levels > CACHED_LEVELS)
        __builtin_prefetch(home_of(table, n_levels - 2, handle), 1);
}

/* Returns a slot for the caller to fill, marked SPY_RETIRED; or NULL if its windows are full. */
static inline __attribute__((always_inline)) struct spy_slot *
claim(struct spy_table *table, unsigned n_levels, spy_word handle, bool takes_abandoned)
{
    prefetch_second(table, n_levels, handle);
    for (unsigned level = n_levels; level--;) {
        char *at = home_of(table, level, handle);
        for (int i = 0; i < WINDOW; i++, at += slot_bytes(table)) {
            struct spy_slot *slot = (struct spy_slot *)at;
            uint64_t state = slot->state;
            if ((!state || (takes_abandoned && is_abandoned(state))) &&
                atomic_compare_exchange_strong(&slot->state, &state, SPY_RETIRED))
                return slot;
        }
    }
    return NULL;
}

static bool add_level(struct spy_table *table, unsigned level)
{
    if (level == SPY_MAX_LEVELS)
        return false;
    char *none = NULL, *slots = mmap(NULL, level_bytes(table, level), PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        return false;
    /* Clearing a huge page would hold one call up for far longer than a query takes. */
    madvise(slots, level_bytes(table, level), MADV_NOHUGEPAGE);
    if (!atomic_compare_exchange_strong(&table->levels[level], &none, slots))
        munmap(slots, level_bytes(table, level));
    atomic_compare_exchange_strong(&table->n_levels, &level, level + 1);
    return true;
}

void spy_table_add(struct spy_table *table, spy_word handle, uint64_t state, const uint64_t *extra)
{
    struct spy_slot *slot;
    for (unsigned n_levels;
         n_levels = table->n_levels,
         !(slot = claim(table, n_levels, handle, false) ?: claim(table, n_levels, handle, true));) {
        if (!add_level(table, n_levels)) {
            spy_warn_of_no_room();
            return;
        }
    }
    atomic_store_explicit(&slot->handle, handle, memory_order_release);
    for (size_t i = 0; extra && i < table->n_extra; i++)
        atomic_store_explicit(&slot->extra[i], extra[i], memory_order_relaxed);
    atomic_store_explicit(&slot->state, state, memory_order_release);
}

struct spy_found spy_table_find(struct spy_table *table, spy_word handle)
{
    unsigned n_levels = table->n_levels;
    struct spy_found doubtful = { 0 };
    prefetch_second(table, n_levels, handle);
    for (unsigned level = n_levels; level--;) {
        char *at = home_of(table, level, handle);
        for (int i = 0; i < WINDOW; i++, at += slot_bytes(table)) {
            struct spy_slot *slot = (struct spy_slot *)at;
            if (atomic_load_explicit(&slot->handle, memory_order_relaxed) != handle)
                continue;
            /* A free slot keeps its last handle, and may be filled just now. */
            uint64_t state = slot->state & ~(uint64_t)SPY_IN_QUERY;
            if (!state || state & SPY_RETIRED || slot->handle != handle)
                continue;
            /* 'n_holds' is read first, because an owner is marked gone before its last hold
             * ends. */
            const struct spy_owner *owner = spy_owner_at(spy_state_owner(state));
            bool is_held = owner->n_holds;
            if (owner->is_gone)
                continue;
            if (!is_held)
                return (struct spy_found){ slot, state };
            doubtful = (struct spy_found){ slot, state };
        }
    }
    return doubtful;
}

bool spy_slot_change(struct spy_found *found, uint64_t state)
{
    for (unsigned round = 0;; round++) {
        uint64_t seen = found->state;
        if (atomic_compare_exchange_strong(&found->slot->state, &seen, state)) {
            found->state = state;
            return true;
        }
        if (seen != (found->state | SPY_IN_QUERY))
            return false;
        spy_pause(round);
    }
}

struct spy_found spy_table_retire(struct spy_table *table, spy_word handle)
{
    struct spy_found found;
    do {
        found = spy_table_find(table, handle);
    } while (found.slot && !spy_slot_change(&found, found.state | SPY_RETIRED));
    return found;
}

void spy_slot_settle(struct spy_found found, bool kept)
{
    if (found.slot)
        atomic_store_explicit(&found.slot->state, kept ? found.state & ~(uint64_t)SPY_RETIRED : 0,
                              memory_order_release);
}

void spy_table_each(struct spy_table *table, spy_visitor *visit, void *arg)
{
    uint32_t place = 0;
    for (unsigned level = 0; level < table->n_levels; level++) {
        char *at = table->levels[level], *end = at + level_bytes(table, level);
        for (; at < end; at += slot_bytes(table), place++) {
            struct spy_found found = { (struct spy_slot *)at, ((struct spy_slot *)at)->state };
            if (found.state >> SPY_SERIAL_SHIFT)
                visit(arg, found, place);
        }
    }
}

static void free_if_abandoned(void *arg, struct spy_found found, uint32_t place)
{
    if (is_abandoned(found.state) && spy_slot_change(&found, 0))
        return;
    /* The program is busy with the slot, so its owner's number must not be used again yet. */
    spy_owner_at(spy_state_owner(found.state))->is_swept = false;
}

void spy_table_sweep(struct spy_table *table)
{
    spy_table_each(table, free_if_abandoned, NULL);
}
