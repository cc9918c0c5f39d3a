/* Numbers byte strings 0, 1, 2... in the order of their first appearance, so that what belongs to
 * each can be kept in a plain array. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/slice.h"

#define DPS_NO_ID UINT32_MAX

/* The bytes of an object without padding, as a key. */
#define DPS_BYTES_OF(object) ((struct dps_slice){ (const char *)&(object), sizeof(object) })

/* All zeros is an empty table that copies its keys. */
struct dps_intern {
    bool borrows;                     /* The keys outlive the table, and are not copied. */
    DPS_ARRAY(struct dps_slice) keys; /* By id. */

    struct dps_intern_slot *slots;
    size_t n_slots;
    struct dps_arena copies;
};

/* Returns the id of 'key'.  A new key gets the next id, so 'keys.n' rises.  DPS_NO_ID if memory ran
 * out. */
uint32_t dps_intern(struct dps_intern *table, struct dps_slice key);

/* DPS_NO_ID if 'key' is not there. */
uint32_t dps_intern_find(const struct dps_intern *table, struct dps_slice key);

void dps_intern_free(struct dps_intern *table);
