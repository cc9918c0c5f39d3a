#include "base/ascii_punct.h"

#include "base/utf8.h"

#define WHITE_SPACE " \t\r\n"

int dps_ascii_punct_form(int code)
{
    if (code == 0xa0 || (code >= 0x2000 && code <= 0x200a) || code == 0x202f || code == 0x3000)
        return ' ';
    if (code == 0xad || (code >= 0x200b && code <= 0x200f) || code == 0x2060 || code == 0xfeff)
        return DPS_INVISIBLE;
    if ((code >= 0x2010 && code <= 0x2015) || code == 0x2212)
        return '-';
    if (code >= 0x201c && code <= 0x201e)
        return '"';
    return code == 0xff0c ? ',' : code == 0x2018 || code == 0x2019 ? '\'' : code;
}

static size_t make_plain(char *text, size_t len, bool keeps_dashes)
{
    char *out = text;
    bool is_quoted = false;
    for (const char *in = text; in < text + len;) {
        uint32_t code;
        size_t n = dps_utf8_decode(in, &code);
        int plain = n ? dps_ascii_punct_form((int)code) : 0;
        bool is_apostrophe =
            plain == '\'' && out > text && dps_is_letter(out[-1]) && dps_is_letter(in[n]);
        bool stays = is_quoted || is_apostrophe || (plain == '-' && keeps_dashes);
        if (*in == '\r') {
            if (in[1] != '\n')
                *out++ = '\n';
        } else if (n < 2 || plain == (int)code || (stays && plain > ' ')) {
            out = (char *)memmove(out, in, n ?: 1) + (n ?: 1);
        } else if (plain != DPS_INVISIBLE) {
            *out++ = (char)plain;
        }
        if (n == 1 && dps_is_one_of((char)code, "\"\r\n"))
            is_quoted = code == '"' && !is_quoted;
        in += n ?: 1;
    }
    *out = '\0';
    return (size_t)(out - text);
}

size_t dps_ascii_punct_file(char *text, size_t len)
{
    return make_plain(text, len, true);
}

struct dps_slice dps_ascii_punct_value(char *text)
{
    size_t len = make_plain(text, strlen(text), false);
    while (len && strchr(WHITE_SPACE, text[len - 1]))
        text[--len] = '\0';
    return dps_slice_of(text + strspn(text, WHITE_SPACE));
}

struct dps_slice dps_ascii_punct_unquote(struct dps_slice text)
{
    char quote = dps_slice_first(text);
    struct dps_slice rest = dps_slice_skip(text, 1);
    bool is_whole =
        dps_is_one_of(quote, "\"'") && dps_slice_chr(rest, quote) == dps_slice_end(rest) - 1;
    return is_whole ? dps_slice_take(rest, rest.len - 1) : text;
}
