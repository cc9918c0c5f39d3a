#include "render/text.h"

#include <langinfo.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>

#include "base/array.h"
#include "base/simd.h"

#define ESCAPE_WIDTH 4

bool dps_text_unicode(void)
{
    return !strcmp(nl_langinfo(CODESET), "UTF-8");
}

size_t dps_text_legible(const char *text, uint32_t *code)
{
    size_t len = dps_utf8_decode(text, code);
    bool is_control = *code < ' ' || (*code >= 0x7f && *code < 0xa0);
    bool is_noncharacter = (*code & 0xfffe) == 0xfffe || (*code >= 0xfdd0 && *code <= 0xfdef);
    bool turns_line = (*code >= 0x202a && *code <= 0x202e) || (*code >= 0x2066 && *code <= 0x2069);
    return is_control || is_noncharacter || turns_line ? 0 : len;
}

/* The length in bytes of the printable character that starts 'text', or 0 if its first byte must be
 * escaped. */
static size_t printable(struct dps_slice text, int *width)
{
    uint32_t code;
    size_t len = dps_text_legible(text.at, &code);
    bool is_known = len == 1 || (len && len <= text.len && dps_text_unicode());
    *width = is_known ? wcwidth((wchar_t)code) : -1;
    if (*width >= 0)
        return len;
    *width = ESCAPE_WIDTH;
    return 0;
}

/* Appends as much as fits in 'limit' columns, or only measures it if 'buf' is NULL.  Returns the
 * columns that it has used, and leaves the rest in 'text'. */
static int put_within(struct dps_buf *buf, struct dps_slice *text, int limit)
{
    int used = 0;
    while (text->len) {
        size_t len = dps_count_plain(text->at, DPS_MIN(text->len, (size_t)(limit - used)), 0, 0, 0);
        int width = (int)len;
        len = len ?: printable(*text, &width);
        if (width > limit - used)
            break;
        if (buf && len)
            dps_buf_add(buf, text->at, len);
        else if (buf)
            dps_buf_printf(buf, "\\x%02x", (unsigned char)*text->at);
        used += width;
        *text = dps_slice_skip(*text, len ?: 1);
    }
    return used;
}

int dps_text_put(struct dps_buf *buf, const char *text)
{
    return put_within(buf, &(struct dps_slice){ text, strlen(text) }, INT_MAX);
}

void dps_text_put_slice(struct dps_buf *buf, struct dps_slice text)
{
    /* A coloured dump has millions of short pieces, nearly all of them plain ASCII. */
    if (dps_count_plain(text.at, text.len, 0, 0, 0) == text.len)
        dps_buf_put_slice(buf, text);
    else
        put_within(buf, &text, INT_MAX);
}

int dps_text_width(const char *text)
{
    return dps_text_put(NULL, text);
}

void dps_text_printf(struct dps_buf *buf, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    buf->failed |= len < 0;
    if (len < 0)
        return;
    bool ends_line = dps_slice_ends(dps_slice_of(format), "\n");
    dps_text_put_slice(buf, (struct dps_slice){ text, (size_t)len - ends_line });
    if (ends_line)
        dps_text_end_line(buf);
    free(text);
}

void dps_text_fit(struct dps_buf *buf, const char *text, int width, enum dps_align align)
{
    if (width <= 0)
        return;
    int spare = width - dps_text_width(text);
    if (spare < 0) {
        spare = width - 1 - put_within(buf, &(struct dps_slice){ text, strlen(text) }, width - 1);
        dps_buf_puts(buf, dps_text_unicode() ? "…" : "~");
        dps_text_pad(buf, spare);
        return;
    }
    dps_text_pad(buf, align == DPS_RIGHT ? spare : 0);
    dps_text_put(buf, text);
    dps_text_pad(buf, align == DPS_LEFT ? spare : 0);
}

int dps_text_put_cut(struct dps_buf *buf, const char *text, int width)
{
    width = DPS_CLAMP(dps_text_width(text), 0, width);
    dps_text_fit(buf, text, width, DPS_LEFT);
    return width;
}

void dps_text_pad(struct dps_buf *buf, int count)
{
    for (; count > 0; count--)
        dps_buf_putc(buf, ' ');
}

void dps_text_style(struct dps_buf *buf, enum dps_style style)
{
    dps_buf_putc(buf, DPS_STYLE_MARK);
    dps_buf_putc(buf, 'A' + (int)style);
}

void dps_text_put_styled(struct dps_buf *buf, enum dps_style style, const char *text)
{
    dps_text_style(buf, style);
    dps_text_put(buf, text);
    dps_text_style(buf, DPS_PLAIN);
}

void dps_text_end_line(struct dps_buf *buf)
{
    for (;;) {
        if (buf->len >= 1 && buf->data[buf->len - 1] == ' ')
            buf->len -= 1;
        else if (buf->len >= 2 && buf->data[buf->len - 2] == DPS_STYLE_MARK)
            buf->len -= 2;
        else
            break;
    }
    dps_buf_putc(buf, '\n');
}

void dps_text_paint(struct dps_buf *buf, const struct dps_buf *styled, bool color)
{
    static const char *const sequences[DPS_N_STYLES] = {
        [DPS_PLAIN] = "\033[0m",     [DPS_BOLD] = "\033[0;1m",     [DPS_DIM] = "\033[0;2m",
        [DPS_HEADING] = "\033[0;1m", [DPS_SELECTED] = "\033[0;7m", [DPS_ACCENT] = "\033[0;36m",
        [DPS_GRAPH] = "\033[0;32m",  [DPS_ALERT] = "\033[0;1;31m",
    };
    int current = DPS_PLAIN;
    for (size_t i = 0; i < styled->len; i++) {
        char c = styled->data[i];
        bool mark = c == DPS_STYLE_MARK && i + 1 < styled->len;
        int style = mark ? styled->data[++i] - 'A' : c == '\n' ? DPS_PLAIN : current;
        if (color && style != current && style >= 0 && style < DPS_N_STYLES)
            dps_buf_puts(buf, sequences[style]);
        current = style;
        if (!mark)
            dps_buf_putc(buf, c);
    }
    buf->failed |= styled->failed;
}
