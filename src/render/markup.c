#include "render/markup.h"

#include "base/simd.h"
#include "render/text.h"

/* Appends the first character of 'text', escaped if need be, and returns its length in bytes. */
static size_t put_special(struct dps_buf *buf, struct dps_slice text)
{
    uint32_t code;
    size_t len = dps_text_legible(text.at, &code);
    if (len == 1 && strchr("&<\"", *text.at)) {
        dps_buf_puts(buf, code == '&' ? "&amp;" : code == '<' ? "&lt;" : "&quot;");
    } else if (len && len <= text.len) {
        dps_buf_add(buf, text.at, len);
        return len;
    } else {
        dps_buf_printf(buf, "\\x%02x", (unsigned char)*text.at);
    }
    return 1;
}

void dps_markup_put(struct dps_buf *buf, struct dps_slice text)
{
    while (text.len) {
        struct dps_slice plain = { text.at, dps_count_plain(text.at, text.len, '&', '<', '"') };
        text = dps_slice_skip(text, plain.len);
        /* HTML would accept a bare '>', but Graphviz does not. */
        for (const char *arrow; (arrow = dps_slice_chr(plain, '>'));) {
            dps_buf_put_slice(buf, dps_slice_cut(&plain, *arrow));
            dps_buf_puts(buf, "&gt;");
        }
        dps_buf_put_slice(buf, plain);
        if (text.len)
            text = dps_slice_skip(text, put_special(buf, text));
    }
}

void dps_html_put(struct dps_buf *buf, const char *before, const char *text, const char *after)
{
    dps_buf_puts(buf, before);
    dps_markup_put(buf, dps_slice_of(text));
    dps_buf_puts(buf, after);
}

/* A backslash disarms any punctuation, and also keeps an address from becoming a link. */
void dps_markdown_put(struct dps_buf *buf, const char *before, const char *text, const char *after)
{
    struct dps_buf printable = { 0 };
    dps_text_put(&printable, text);
    dps_buf_puts(buf, before);
    for (const char *at = dps_buf_str(&printable); *at; at++) {
        if (!dps_is_alnum(*at) &&
            (strchr("\\`*_[]<>|&~#$!@", *at) || !strncmp(at, "://", 3) ||
             (*at == '.' && at - printable.data >= 3 && !strncasecmp(at - 3, "www", 3))))
            dps_buf_putc(buf, '\\');
        dps_buf_putc(buf, *at);
    }
    dps_buf_puts(buf, after);
    dps_scratch_free(&printable, buf);
}

void dps_base64_put(struct dps_buf *buf, struct dps_slice bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; bytes.len; bytes = dps_slice_skip(bytes, 3)) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < bytes.len ? (unsigned char)bytes.at[i] : 0);
        for (size_t i = 0; i < 4; i++)
            dps_buf_putc(buf, i <= bytes.len ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}
