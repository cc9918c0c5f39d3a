/* An array whose items are found by a key of text.  An item keeps its index for good. */
#pragma once

#include "base/error.h"
#include "base/intern.h"

struct dps_map {
    DPS_ARRAY(void);
    struct dps_intern keys; /* With their terminators. */
};

/* All zeros is empty.  It can be read as any array is. */
#define DPS_MAP(type)       \
    union {                 \
        DPS_ARRAY(type);    \
        struct dps_map map; \
    }

/* These take the key as printf() would, and return its item, or NULL if there is none.
 * dps_map_add() appends an item of zeros for a new key.  If memory runs out they set '*failed'. */
#define dps_map_add(items, failed, ...)                                                     \
    ((__typeof__((items)->at))dps_map_get(&(items)->map, sizeof *(items)->at, true, failed, \
                                          __VA_ARGS__))
#define dps_map_find(items, failed, ...)                                                     \
    ((__typeof__((items)->at))dps_map_get(&(items)->map, sizeof *(items)->at, false, failed, \
                                          __VA_ARGS__))

#define dps_map_key(items, item) ((items)->map.keys.keys.at[(item) - (items)->at].at)
#define dps_map_free(items) (dps_array_free(items), dps_intern_free(&(items)->map.keys))

void *dps_map_get(struct dps_map *map, size_t item_size, bool adds, bool *failed,
                  const char *format, ...) DPS_PRINTF(5, 6);
