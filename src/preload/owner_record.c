#include "preload/owner_record.h"

#include <stdlib.h>

struct spy_owner *_Atomic spy_owner_chunks[DPS_SPY_MAX_OWNERS / SPY_OWNERS_PER_CHUNK];
static _Atomic uint32_t n_owners;
static uint32_t first_free; /* 1 + the number of the first free record, or 0. */

uint32_t spy_count_owners(void)
{
    return n_owners;
}

struct spy_owner *spy_owner_record_take(void)
{
    if (first_free) {
        struct spy_owner *owner = spy_owner_at(first_free - 1);
        first_free = owner->next_free;
        return owner;
    }
    uint32_t number = n_owners;
    if (number == DPS_SPY_MAX_OWNERS)
        return NULL;
    if (number % SPY_OWNERS_PER_CHUNK == 0) {
        struct spy_owner *chunk = calloc(SPY_OWNERS_PER_CHUNK, sizeof *chunk);
        if (!chunk)
            return NULL;
        spy_owner_chunks[number / SPY_OWNERS_PER_CHUNK] = chunk;
    }
    spy_owner_at(number)->number = number;
    n_owners++;
    return spy_owner_at(number);
}

void spy_owner_record_put(struct spy_owner *owner)
{
    owner->is_used = false;
    owner->next_free = first_free;
    first_free = owner->number + 1;
}
