#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"

bool dps_buf_grow(struct dps_buf *buf, size_t extra)
{
    size_t needed;
    if (buf->failed || __builtin_add_overflow(buf->len + 1, extra, &needed) ||
        !dps_array_grow(&buf->data, &buf->cap, DPS_MAX(needed, 64), 1))
        buf->failed = true;
    return !buf->failed;
}

void dps_buf_vprintf(struct dps_buf *buf, const char *format, va_list arguments)
{
    size_t len = 32;
    while (dps_buf_reserve(buf, len)) {
        size_t room = buf->cap - buf->len;
        va_list args;
        va_copy(args, arguments);
        int n = vsnprintf(buf->data + buf->len, room, format, args);
        va_end(args);

        len = n < 0 ? 0 : (size_t)n;
        if (len < room) {
            buf->len += len;
            return;
        }
    }
}

void dps_buf_printf(struct dps_buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    dps_buf_vprintf(buf, format, arguments);
    va_end(arguments);
}

void dps_buf_put_u64(struct dps_buf *buf, uint64_t value)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    dps_buf_add(buf, digits + start, sizeof digits - start);
}

void dps_buf_put_i64(struct dps_buf *buf, int64_t value)
{
    if (value < 0)
        dps_buf_putc(buf, '-');
    dps_buf_put_u64(buf, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void dps_buf_repeat(struct dps_buf *buf, const char *text, int count)
{
    for (int i = 0; i < count; i++)
        dps_buf_puts(buf, text);
}

void dps_buf_append(struct dps_buf *buf, const struct dps_buf *other)
{
    dps_buf_add(buf, other->data, other->len);
    buf->failed |= other->failed;
}

const char *dps_buf_str(struct dps_buf *buf)
{
    if (!buf->data)
        return "";
    buf->data[buf->len] = '\0';
    return buf->data;
}

void dps_buf_clear(struct dps_buf *buf)
{
    buf->len = 0;
    buf->failed = false;
}

void dps_buf_free(struct dps_buf *buf)
{
    free(buf->data);
    *buf = (struct dps_buf){ 0 };
}
