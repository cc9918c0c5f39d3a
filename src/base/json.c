#include "base/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static void put_quoted(struct dps_buf *buf, const char *text)
{
    dps_buf_putc(buf, '"');
    while (*text) {
        uint32_t code;
        size_t len = dps_utf8_decode(text, &code);
        /* Besides what JSON demands: terminal controls, and what some readers split lines at. */
        bool control = code < 0x20 || (code >= 0x7f && code < 0xa0) || (code | 1) == 0x2029;
        if (!len)
            dps_buf_puts(buf, "\\ufffd");
        else if (code == '"' || code == '\\')
            dps_buf_printf(buf, "\\%c", *text);
        else if (control)
            dps_buf_printf(buf, "\\u%04x", code);
        else
            dps_buf_add(buf, text, len);
        text += len ? len : 1;
    }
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
        put_quoted(buf, key);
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
        put_quoted(buf, text);
    else
        dps_buf_puts(buf, "null");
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
