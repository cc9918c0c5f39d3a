#include "render/wrap.h"

#include <wchar.h>

#include "base/array.h"
#include "render/text.h"

#define MIN_WIDTH 16

/* Within so many columns of the right edge, prose breaks after a comma rather than at a later
 * blank.  That keeps a figure together with its name and its unit. */
#define COMMA_REACH 14

/* A position in the text, and the style mark or ANSI sequence that is in effect there.  Each of our
 * sequences sets all attributes, so the last one is enough. */
struct wrap_position {
    const char *at;
    struct dps_slice style;
};

static bool skip_style(struct wrap_position *position)
{
    const char *at = position->at;
    if (*at != '\033' && *at != DPS_STYLE_MARK)
        return false;
    const char *last = *at == '\033' ? strchrnul(at, 'm') : at + 1;
    position->at = last + (*last != '\0');
    position->style = dps_slice_span(at, position->at);
    return true;
}

static struct wrap_position end_of_line(struct wrap_position position, int width, bool is_code)
{
    struct wrap_position gap = { 0 };
    bool gap_is_at_comma = false;
    char previous = ' ';
    for (int room = width; *position.at && *position.at != '\n';) {
        if (skip_style(&position))
            continue;
        char next = *position.at;
        if (is_code && dps_is_one_of(previous, ", ") && next != ' ' && 3 * room < 2 * width)
            gap = position;
        if (!is_code && next == ' ' && previous != ' ' && (previous == ',' || !gap_is_at_comma)) {
            gap = position;
            gap_is_at_comma = previous == ',' && room <= COMMA_REACH;
        }
        uint32_t code;
        size_t len = dps_utf8_decode(position.at, &code);
        room -= len > 1 ? DPS_MAX(wcwidth((wchar_t)code), 0) : 1;
        if (room < 0)
            return gap.at ? gap : position;
        position.at += len ?: 1;
        previous = next;
    }
    return position;
}

void dps_wrap(struct dps_buf *out, const char *text, const struct dps_wrap_opts *opts)
{
    struct wrap_position start = { .at = text };
    for (int indent = 0; *start.at;) {
        struct wrap_position end =
            end_of_line(start, DPS_MAX(opts->width - indent, MIN_WIDTH), opts->is_code);
        dps_buf_put_slice(out, start.style);
        dps_buf_put_slice(out, dps_slice_span(start.at, end.at));
        if (!*end.at)
            return;
        if (opts->is_code) {
            dps_buf_puts(out, end.style.len ? "\033[0m\n" : "\n");
        } else {
            dps_text_end_line(out);
            end.at += strspn(end.at, " ");
        }
        bool continues = *end.at != '\n';
        start = continues ? end : (struct wrap_position){ .at = end.at + 1 };
        indent = continues ? opts->indent : 0;
        dps_buf_repeat(out, opts->margin ?: " ", opts->margin ? continues : indent);
    }
}

void dps_wrap_since(struct dps_buf *out, size_t start, int width, int indent)
{
    if (!width || out->len - start <= (size_t)width)
        return;
    struct dps_buf copy = { 0 };
    dps_buf_add(&copy, out->data + start, out->len - start);
    out->len = start;
    dps_wrap(out, dps_buf_str(&copy), &(struct dps_wrap_opts){ .width = width, .indent = indent });
    dps_scratch_free(&copy, out);
}

void dps_wrap_paragraph(struct dps_buf *out, const char *lead, const char *text, int width,
                        int indent)
{
    size_t start = out->len;
    dps_buf_puts(out, lead);
    dps_text_put(out, text);
    dps_text_end_line(out);
    dps_wrap_since(out, start, width, indent);
}
