/* A hash map from byte strings to items of one type.  It is also an array of the items, in the
 * order in which their keys were added, so DPS_EACH() walks it. */
#pragma once

#include "base/intern.h"

/* All zeros is an empty map that copies its keys. */
#define DPS_MAP(type)           \
    struct {                    \
        type *at;               \
        size_t n, cap;          \
        struct dps_intern keys; \
    }

/* Points at the item of 'key', or is NULL.  Items move when another is added. */
#define dps_map_find(map, key)                                  \
    ({                                                          \
        uint32_t found_id = dps_intern_find(&(map)->keys, key); \
        found_id < (map)->n ? &(map)->at[found_id] : NULL;      \
    })

/* Points at the item of 'key'.  If the key is new, and only then, the last argument is evaluated
 * and becomes its item.  NULL if memory ran out. */
#define dps_map_add(map, key, ...)                                                        \
    ({                                                                                    \
        uint32_t added_id = dps_intern(&(map)->keys, key);                                \
        added_id < (map)->n || (added_id == (map)->n && dps_array_push(map, __VA_ARGS__)) \
            ? &(map)->at[added_id]                                                        \
            : NULL;                                                                       \
    })

/* Like dps_map_add(), but 'item' also replaces that of a known key. */
#define dps_map_set(map, key, item)                                 \
    ({                                                              \
        __typeof__((map)->at) set_at = dps_map_add(map, key, item); \
        set_at ? (*set_at = (item), set_at) : NULL;                 \
    })

#define dps_map_free(map) (dps_intern_free(&(map)->keys), dps_array_free(map))
