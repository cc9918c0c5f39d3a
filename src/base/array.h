/* Growable arrays, and the small arithmetic that goes with indexing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define DPS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate each argument once: a second look at a clock may give another answer. */
#define DPS_MIN(a, b) DPS_PICK(a, <, b, __COUNTER__)
#define DPS_MAX(a, b) DPS_PICK(a, >, b, __COUNTER__)
#define DPS_CLAMP(x, low, high) DPS_MAX(low, DPS_MIN(x, high))
#define DPS_PICK(a, op, b, serial) DPS_PICK_AS(a, op, b, serial)
#define DPS_PICK_AS(a, op, b, serial)                                        \
    ({                                                                       \
        __typeof__(1 ? (a) : (b)) left_##serial = (a), right_##serial = (b); \
        left_##serial op right_##serial ? left_##serial : right_##serial;    \
    })

#define DPS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* All zeros is an empty array. */
#define DPS_ARRAY(type) \
    struct {            \
        type *at;       \
        size_t n, cap;  \
    }

/* Makes room for 'count' items in all.  False if memory ran out; the array is then unchanged. */
#define dps_array_reserve(array, count) \
    ((count) <= (array)->cap ||         \
     dps_array_grow(&(array)->at, &(array)->cap, count, sizeof(__typeof__(*(array)->at))))

/* Appends an item.  False if memory ran out. */
#define dps_array_push(array, ...) \
    (dps_array_reserve(array, (array)->n + 1) && ((array)->at[(array)->n++] = (__VA_ARGS__), true))

/* Appends the items of another array of the same type.  False if memory ran out. */
#define dps_array_extend(array, other)                                                  \
    (!(other)->n ||                                                                     \
     (dps_array_reserve(array, (array)->n + (other)->n) &&                              \
      (memcpy((array)->at + (array)->n, (other)->at, (other)->n * sizeof *(other)->at), \
       (array)->n += (other)->n, true)))

/* Declares 'item', and points it at each item in turn. */
#define DPS_EACH(item, array)                            \
    for (__typeof__(*(array)->at) *(item) = (array)->at; \
         (item) && (item) < (array)->at + (array)->n; (item)++)

#define dps_array_sort(array, compare)                                                 \
    do {                                                                               \
        if ((array)->n > 1)                                                            \
            qsort((array)->at, (array)->n, sizeof(__typeof__(*(array)->at)), compare); \
    } while (0)

#define dps_array_free(array) (free((array)->at), (array)->at = NULL, (array)->n = (array)->cap = 0)

/* Like dps_array_reserve(), for an array that is about to be filled with up to 'count' items.  It
 * asks for huge pages if that is a lot, since a fault for each small page costs more than filling
 * it.  A failure is no error: the array then grows as it is filled. */
#define dps_array_expect(array, count)                                                           \
    do {                                                                                         \
        if (dps_array_reserve(array, count))                                                     \
            dps_prefer_huge_pages((array)->at, (array)->cap * sizeof(__typeof__(*(array)->at))); \
    } while (0)

void dps_prefer_huge_pages(void *memory, size_t size);
bool dps_array_grow(void *itemsp, size_t *cap, size_t count, size_t item_size);

#define DPS_BIT(index) (UINT64_C(1) << (index))

/* Runs a statement with 'index' at each set bit of 'mask'. */
#define DPS_EACH_BIT(index, mask)                                                        \
    for (uint64_t rest_##index = (mask), index; /* NOLINT(bugprone-macro-parentheses) */ \
         rest_##index && ((index) = (uint64_t)__builtin_ctzll(rest_##index), true);      \
         rest_##index &= rest_##index - 1)
