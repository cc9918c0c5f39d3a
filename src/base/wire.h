/* The primitives of our binary encodings: varints, strings and length-prefixed parts. */
#pragma once

#include "base/buf.h"

#define DPS_VARINT_MAX 10

static inline uint64_t dps_zigzag(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

static inline uint64_t dps_unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

static inline void dps_put_varint(struct dps_buf *buf, uint64_t value)
{
    if (!dps_buf_reserve(buf, DPS_VARINT_MAX))
        return;
    char *out = buf->data + buf->len;
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    buf->len = (size_t)(out - buf->data);
}

/* Appends 'text' with its terminator, so that readers can use it in place.  NULL is "". */
void dps_put_string(struct dps_buf *buf, const char *text);

/* Turns everything appended since offset 'start' into a part, by putting its length in front. */
void dps_close_part(struct dps_buf *buf, size_t start);

/* Reads untrusted bytes.  Reading past the end sets 'bad' and yields zeros and empty strings, so
 * callers parse a whole structure and check once. */
struct dps_cursor {
    const char *at, *end;
    bool bad;
};

static inline struct dps_cursor dps_cursor_over(const char *data, size_t len)
{
    return (struct dps_cursor){ .at = data, .end = len ? data + len : data };
}

static inline size_t dps_cursor_left(const struct dps_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void dps_cursor_spoil(struct dps_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->bad = true;
}

static inline uint64_t dps_get_varint(struct dps_cursor *cursor)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && cursor->at != cursor->end; shift += 7) {
        uint8_t byte = (uint8_t)*cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    dps_cursor_spoil(cursor);
    return 0;
}

/* A varint that must not exceed 'max'. */
uint64_t dps_get_bounded(struct dps_cursor *cursor, uint64_t max);

/* These point into the cursor's bytes. */
const char *dps_get_string(struct dps_cursor *cursor);
struct dps_cursor dps_get_part(struct dps_cursor *cursor);
