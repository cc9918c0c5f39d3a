#include "base/wire.h"

void dps_put_string(struct dps_buf *buf, const char *text)
{
    if (text)
        dps_buf_puts(buf, text);
    dps_buf_putc(buf, '\0');
}

void dps_close_part(struct dps_buf *buf, size_t start)
{
    size_t len = buf->len - start;
    dps_put_varint(buf, len);
    if (buf->failed)
        return;

    char prefix[DPS_VARINT_MAX];
    size_t prefix_len = buf->len - start - len;
    memcpy(prefix, buf->data + start + len, prefix_len);
    memmove(buf->data + start + prefix_len, buf->data + start, len);
    memcpy(buf->data + start, prefix, prefix_len);
}

uint64_t dps_get_bounded(struct dps_cursor *cursor, uint64_t max)
{
    uint64_t value = dps_get_varint(cursor);
    if (value <= max)
        return value;
    dps_cursor_spoil(cursor);
    return 0;
}

const char *dps_get_string(struct dps_cursor *cursor)
{
    const char *text = cursor->at;
    size_t left = dps_cursor_left(cursor);
    const char *nul = left ? memchr(text, '\0', left) : NULL;
    if (!nul) {
        dps_cursor_spoil(cursor);
        return "";
    }
    cursor->at = nul + 1;
    return text;
}

struct dps_cursor dps_get_part(struct dps_cursor *cursor)
{
    uint64_t len = dps_get_varint(cursor);
    if (cursor->bad || len > dps_cursor_left(cursor)) {
        dps_cursor_spoil(cursor);
        return *cursor;
    }
    struct dps_cursor part = dps_cursor_over(cursor->at, len);
    cursor->at = part.end;
    return part;
}
