/* The scans over text and arrays that the code for flows needs beyond those of base/. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/slice.h"

/* The text from 'start' to the end of 'slice'. */
static inline struct dps_slice dps_slice_from(struct dps_slice slice, const char *start)
{
    return dps_slice_span(start, dps_slice_end(slice));
}

/* 'slice' without the characters of 'set' at its end. */
static inline struct dps_slice dps_slice_strip_right(struct dps_slice slice, const char *set)
{
    while (dps_is_one_of(dps_slice_last(slice), set))
        slice.len--;
    return slice;
}

/* If 'text' occurs in '*rest', leaves only what follows its first occurrence. */
static inline bool dps_slice_eat_through(struct dps_slice *rest, const char *text)
{
    const char *found = dps_slice_find(*rest, text);
    if (found)
        *rest = dps_slice_from(*rest, found + strlen(text));
    return found;
}

/* Like dps_slice_cut(), at the first occurrence of 'text'. */
static inline struct dps_slice dps_slice_cut_at(struct dps_slice *rest, const char *text)
{
    const char *found = dps_slice_find(*rest, text);
    struct dps_slice head = found ? dps_slice_span(rest->at, found) : *rest;
    *rest = dps_slice_skip(*rest, head.len + strlen(text));
    return head;
}

/* What follows the last 'c', or all of 'slice' if it has none. */
static inline struct dps_slice dps_slice_after_last(struct dps_slice slice, char c)
{
    const char *found = slice.len ? memrchr(slice.at, c, slice.len) : NULL;
    return found ? dps_slice_from(slice, found + 1) : slice;
}

static inline bool dps_slice_is_digits(struct dps_slice slice)
{
    return slice.len && dps_slice_only(slice, "0123456789");
}

/* Whether 'word', in any case, is in a list that is separated by single blanks. */
static inline bool dps_word_in(struct dps_slice word, const char *list)
{
    return dps_slice_index(word, list) >= 0;
}

/* Concatenates 'parts' in 'arena', with a NUL after them.  'at' is NULL if memory ran out. */
static inline struct dps_slice dps_slices_join(struct dps_arena *arena,
                                               const struct dps_slice *parts, size_t n_parts)
{
    size_t len = 0;
    for (size_t i = 0; i < n_parts; i++)
        len += parts[i].len;
    char *text = dps_arena_alloc(arena, len + 1), *end = text;
    if (!text)
        return (struct dps_slice){ 0 };
    for (size_t i = 0; i < n_parts; i++)
        end = mempcpy(end, parts[i].at, parts[i].len);
    *end = '\0';
    return (struct dps_slice){ text, len };
}

/* The index of the first 'item' of a sorted array for which 'is_before' is false. */
#define DPS_LOWER_BOUND(item, array, is_before)                      \
    ({                                                               \
        size_t low = 0;                                              \
        for (size_t high = (array)->n; low < high;) {                \
            size_t middle = low + (high - low) / 2;                  \
            __typeof__(*(array)->at) *(item) = &(array)->at[middle]; \
            if (is_before)                                           \
                low = middle + 1;                                    \
            else                                                     \
                high = middle;                                       \
        }                                                            \
        low;                                                         \
    })

/* Removes from an array each 'item' for which 'is_kept' is false.  The others keep their order. */
#define dps_array_keep(item, array, is_kept)     \
    do {                                         \
        size_t n_kept = 0;                       \
        DPS_EACH (item, array) {                 \
            if (is_kept)                         \
                (array)->at[n_kept++] = *(item); \
        }                                        \
        (array)->n = n_kept;                     \
    } while (0)
