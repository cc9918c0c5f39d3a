#include "render/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/simd.h"
#include "render/text.h"

/* Appends the first character of 'text', escaped if need be, and returns its length in bytes. */
static size_t put_special(struct dps_buf *buf, struct dps_slice text, bool ascii)
{
    uint32_t code;
    size_t len = dps_utf8_decode(text.at, &code);
    if (!len || len > text.len) {
        dps_buf_puts(buf, "\\ufffd");
        return 1;
    }
    /* Besides what JSON demands: terminal controls, and what some readers split lines at. */
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0) || (code | 1) == 0x2029;
    if (code == '"' || code == '\\')
        dps_buf_add(buf, code == '"' ? "\\\"" : "\\\\", 2);
    else if (!control && !ascii)
        dps_buf_add(buf, text.at, len);
    else if (code <= 0xffff)
        dps_buf_printf(buf, "\\u%04x", code);
    else
        dps_buf_printf(buf, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    return len;
}

void dps_json_escape(struct dps_buf *buf, struct dps_slice text, bool ascii)
{
    while (text.len) {
        size_t len = dps_count_plain(text.at, text.len, '"', '\\', 0);
        dps_buf_add(buf, text.at, len);
        text = dps_slice_skip(text, len ?: put_special(buf, text, ascii));
    }
}

static void put_quoted(struct dps_buf *buf, struct dps_slice text)
{
    dps_buf_putc(buf, '"');
    dps_json_escape(buf, text, false);
    dps_buf_putc(buf, '"');
}

static void separate(struct dps_buf *buf)
{
    if (buf->len && !strchr("{[:,\n", buf->data[buf->len - 1]))
        dps_buf_putc(buf, ',');
}

void dps_json_key(struct dps_buf *buf, const char *key)
{
    separate(buf);
    if (key) {
        put_quoted(buf, dps_slice_of(key));
        dps_buf_putc(buf, ':');
    }
}

void dps_json_open(struct dps_buf *buf, const char *key, char bracket)
{
    dps_json_key(buf, key);
    dps_buf_putc(buf, bracket);
}

void dps_json_close(struct dps_buf *buf, char bracket)
{
    dps_buf_putc(buf, bracket);
}

void dps_json_next_line(struct dps_buf *buf)
{
    separate(buf);
    dps_buf_putc(buf, '\n');
}

void dps_json_string(struct dps_buf *buf, const char *key, const char *text)
{
    dps_json_key(buf, key);
    if (text)
        put_quoted(buf, dps_slice_of(text));
    else
        dps_buf_puts(buf, "null");
}

void dps_json_slice(struct dps_buf *buf, const char *key, struct dps_slice text)
{
    dps_json_key(buf, key);
    put_quoted(buf, text);
}

void dps_json_u64(struct dps_buf *buf, const char *key, uint64_t value)
{
    dps_json_key(buf, key);
    dps_buf_put_u64(buf, value);
}

void dps_json_i64(struct dps_buf *buf, const char *key, int64_t value)
{
    dps_json_key(buf, key);
    dps_buf_put_i64(buf, value);
}

void dps_json_bool(struct dps_buf *buf, const char *key, bool value)
{
    dps_json_key(buf, key);
    dps_buf_puts(buf, value ? "true" : "false");
}

void dps_json_null(struct dps_buf *buf, const char *key)
{
    dps_json_string(buf, key, NULL);
}

static void put_u128(struct dps_buf *buf, unsigned __int128 value)
{
    bool is_wide = value >> 64;
    if (is_wide)
        put_u128(buf, value / 10);
    dps_buf_put_u64(buf, (uint64_t)(is_wide ? value % 10 : value));
}

void dps_json_sum(struct dps_buf *buf, const char *key, unsigned __int128 sum, bool is_known)
{
    dps_json_key(buf, key);
    if (is_known)
        put_u128(buf, sum);
    else
        dps_buf_puts(buf, "null");
}

void dps_json_hex(struct dps_buf *buf, const char *key, uint64_t value)
{
    dps_json_key(buf, key);
    dps_buf_printf(buf, "\"0x%llx\"", (unsigned long long)value);
}

void dps_json_strings(struct dps_buf *buf, const char *key, const char *const *texts, size_t n)
{
    dps_json_open(buf, key, '[');
    for (size_t i = 0; i < n && texts[i]; i++)
        dps_json_string(buf, NULL, texts[i]);
    dps_json_close(buf, ']');
}

void dps_json_double(struct dps_buf *buf, const char *key, double value)
{
    dps_json_key(buf, key);
    dps_json_put_double(buf, value);
}

void dps_json_put_double(struct dps_buf *buf, double value)
{
    if (!isfinite(value)) {
        dps_buf_puts(buf, "null");
    } else if (fabs(value) < 0x1p53 && value == (double)(int64_t)value) {
        dps_buf_put_i64(buf, (int64_t)value);
    } else {
        char text[32];
        for (int digits = 15; digits <= 17; digits++) {
            snprintf(text, sizeof text, "%.*g", digits, value);
            if (strtod(text, NULL) == value)
                break;
        }
        dps_buf_puts(buf, text);
    }
}
