/* A growable byte buffer.  Running out of memory sets 'failed' and drops later appends, so that
 * callers build a whole message and check once. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

/* All zeros is an empty buffer. */
struct dps_buf {
    char *data;
    size_t len, cap;
    bool failed;
};

/* The slow path of dps_buf_reserve(). */
bool dps_buf_grow(struct dps_buf *buf, size_t extra);

/* Makes room for 'extra' more bytes and a terminator. */
static inline bool dps_buf_reserve(struct dps_buf *buf, size_t extra)
{
    return (buf->data && buf->cap - buf->len > extra) || dps_buf_grow(buf, extra);
}

static inline void dps_buf_add(struct dps_buf *buf, const void *bytes, size_t len)
{
    if (len && dps_buf_reserve(buf, len)) {
        memcpy(buf->data + buf->len, bytes, len);
        buf->len += len;
    }
}

static inline void dps_buf_putc(struct dps_buf *buf, int c)
{
    if (dps_buf_reserve(buf, 1))
        buf->data[buf->len++] = (char)c;
}

static inline void dps_buf_puts(struct dps_buf *buf, const char *text)
{
    dps_buf_add(buf, text, strlen(text));
}

void dps_buf_printf(struct dps_buf *buf, const char *format, ...) DPS_PRINTF(2, 3);
void dps_buf_vprintf(struct dps_buf *buf, const char *format, va_list arguments) DPS_PRINTF(2, 0);
void dps_buf_put_u64(struct dps_buf *buf, uint64_t value);
void dps_buf_put_i64(struct dps_buf *buf, int64_t value);

/* Appends 'text' 'count' times; a negative count appends nothing. */
void dps_buf_repeat(struct dps_buf *buf, const char *text, int count);

/* Appends 'other', and inherits its failure. */
void dps_buf_append(struct dps_buf *buf, const struct dps_buf *other);

/* The contents as a string, valid until the next change. */
const char *dps_buf_str(struct dps_buf *buf);

/* Takes the first 'len' bytes out, which must be there. */
static inline void dps_buf_drop(struct dps_buf *buf, size_t len)
{
    buf->len -= len;
    if (len && buf->len)
        memmove(buf->data, buf->data + len, buf->len);
}

/* Empties the buffer and forgets a failure, but keeps the memory. */
void dps_buf_clear(struct dps_buf *buf);
void dps_buf_free(struct dps_buf *buf);
