/* A stretch of someone else's text, which need not end with a NUL. */
#pragma once

#include <strings.h>

#include "base/buf.h"

struct dps_slice {
    const char *at;
    size_t len;
};

#define DPS_SLICE(literal) ((struct dps_slice){ "" literal, sizeof(literal) - 1 })

/* The arguments for "%.*s". */
#define DPS_SLICE_ARGS(slice) (int)(slice).len, (slice).at

/* A slice of all zeros is empty, and its end is NULL + 0.  Every compiler gives NULL for that, but
 * clang's UBSan reports it. */
#define DPS_ADDS_ZERO_TO_NULL __attribute__((no_sanitize("pointer-overflow")))

static inline bool dps_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool dps_is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool dps_is_alnum(char c)
{
    return dps_is_letter(c) || dps_is_digit(c);
}

static inline bool dps_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* Unlike strchr(), this never finds a NUL. */
static inline bool dps_is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static inline struct dps_slice dps_slice_of(const char *text)
{
    return (struct dps_slice){ text, strlen(text) };
}

static inline struct dps_slice dps_slice_span(const char *start, const char *end)
{
    return (struct dps_slice){ start, (size_t)(end - start) };
}

DPS_ADDS_ZERO_TO_NULL static inline const char *dps_slice_end(struct dps_slice slice)
{
    return slice.at + slice.len;
}

/* The first and the last character, or NUL if there is none. */
static inline char dps_slice_first(struct dps_slice slice)
{
    return slice.len ? slice.at[0] : '\0';
}

static inline char dps_slice_last(struct dps_slice slice)
{
    return slice.len ? slice.at[slice.len - 1] : '\0';
}

/* The first 'len' bytes, and all but them; 'len' may exceed the slice. */
static inline struct dps_slice dps_slice_take(struct dps_slice slice, size_t len)
{
    return (struct dps_slice){ slice.at, len < slice.len ? len : slice.len };
}

DPS_ADDS_ZERO_TO_NULL static inline struct dps_slice dps_slice_skip(struct dps_slice slice,
                                                                    size_t len)
{
    len = len < slice.len ? len : slice.len;
    return (struct dps_slice){ slice.at + len, slice.len - len };
}

static inline bool dps_slice_equal(struct dps_slice a, struct dps_slice b)
{
    return a.len == b.len && (!a.len || !memcmp(a.at, b.at, a.len));
}

static inline bool dps_slice_equal_nocase(struct dps_slice a, struct dps_slice b)
{
    return a.len == b.len && (!a.len || !strncasecmp(a.at, b.at, a.len));
}

static inline bool dps_slice_is(struct dps_slice slice, const char *text)
{
    return dps_slice_equal(slice, dps_slice_of(text));
}

static inline bool dps_slice_starts(struct dps_slice slice, const char *text)
{
    return slice.len >= strlen(text) && !memcmp(slice.at, text, strlen(text));
}

static inline bool dps_slice_ends(struct dps_slice slice, const char *text)
{
    size_t len = strlen(text);
    return slice.len >= len && !memcmp(slice.at + slice.len - len, text, len);
}

/* Drops 'text' from the front if it is there. */
static inline bool dps_slice_eat(struct dps_slice *slice, const char *text)
{
    bool there = dps_slice_starts(*slice, text);
    if (there)
        *slice = dps_slice_skip(*slice, strlen(text));
    return there;
}

/* These return NULL for what is not there. */
static inline const char *dps_slice_chr(struct dps_slice slice, char c)
{
    return slice.len ? memchr(slice.at, c, slice.len) : NULL;
}

static inline const char *dps_slice_find(struct dps_slice slice, const char *text)
{
    return slice.len ? memmem(slice.at, slice.len, text, strlen(text)) : NULL;
}

/* Returns what precedes the first 'c' and leaves what follows it, which may be nothing. */
static inline struct dps_slice dps_slice_cut(struct dps_slice *rest, char c)
{
    const char *found = dps_slice_chr(*rest, c);
    struct dps_slice head = found ? dps_slice_span(rest->at, found) : *rest;
    *rest = dps_slice_skip(*rest, head.len + 1);
    return head;
}

/* Returns the characters at the front that are of one kind, and leaves what follows them. */
static inline struct dps_slice dps_slice_cut_while(struct dps_slice *rest, bool (*is_kind)(char))
{
    size_t len = 0;
    while (len < rest->len && is_kind(rest->at[len]))
        len++;
    struct dps_slice head = { rest->at, len };
    *rest = dps_slice_skip(*rest, len);
    return head;
}

/* Without the characters of 'set' at its front. */
static inline struct dps_slice dps_slice_skip_any(struct dps_slice slice, const char *set)
{
    while (dps_is_one_of(dps_slice_first(slice), set))
        slice.at++, slice.len--;
    return slice;
}

static inline struct dps_slice dps_slice_trim_left(struct dps_slice slice)
{
    while (slice.len && dps_is_blank(*slice.at))
        slice.at++, slice.len--;
    return slice;
}

static inline struct dps_slice dps_slice_trim_right(struct dps_slice slice)
{
    while (dps_is_blank(dps_slice_last(slice)))
        slice.len--;
    return slice;
}

static inline struct dps_slice dps_slice_trim(struct dps_slice slice)
{
    return dps_slice_trim_left(dps_slice_trim_right(slice));
}

/* Whether every character is in 'set'. */
static inline bool dps_slice_only(struct dps_slice slice, const char *set)
{
    return !dps_slice_skip_any(slice, set).len;
}

static inline int dps_slice_compare(struct dps_slice a, struct dps_slice b)
{
    int order = a.len && b.len ? memcmp(a.at, b.at, a.len < b.len ? a.len : b.len) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* The position of 'word' in a list separated by single blanks, or -1. */
static inline int dps_slice_index(struct dps_slice word, const char *list)
{
    struct dps_slice rest = dps_slice_of(list);
    for (int i = 0; rest.len; i++) {
        if (dps_slice_equal_nocase(dps_slice_cut(&rest, ' '), word))
            return i;
    }
    return -1;
}

static inline void dps_buf_put_slice(struct dps_buf *buf, struct dps_slice slice)
{
    dps_buf_add(buf, slice.at, slice.len);
}

/* Valid until the buffer changes. */
static inline struct dps_slice dps_buf_slice(const struct dps_buf *buf)
{
    return (struct dps_slice){ buf->data ?: "", buf->len };
}
