#include "ovs/flow/read/clean.h"

#include <stdatomic.h>

#include "base/ascii_punct.h"
#include "base/parallel.h"
#include "base/simd.h"
#include "input/load.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/read/cells.h"
#include "ovs/flow/read/pager.h"
#include "render/text.h"

#define ESC '\x1b'
#define NOTHING DPS_INVISIBLE
#define LONGEST_NAME 66
#define LONGEST_PLACEHOLDER 32
#define LONGEST_SEQUENCE 512
#define LONGEST_EMPHASIS 4096
#define LEAST_SHARE_BYTES ((size_t)4 << 20)

struct cleaner {
    const char *start, *end;
    char *in;
    char *out; /* Never ahead of 'in'. */
    const char *name_end;
    const char *emphasis; /* The stars of an emphasis that is not closed yet, or NULL. */
};

/* An escape, an entity or the like: its length, which is 0 if the text is none, and the character
 * that it stands for. */
struct escape {
    size_t len;
    int code;
};

static int read_code(const char *at, size_t n_digits, bool is_hex)
{
    uint64_t code;
    return (is_hex ? dps_read_hex : dps_read_u64)((struct dps_slice){ at, n_digits }, &code)
               ? (int)code
               : NOTHING;
}

/* The escapes of JSON, Python and Markdown.  A log within a log doubles the backslashes. */
static struct escape read_backslash(const char *at)
{
    size_t n = 1;
    while (n < 8 && at[n] == '\\')
        n++;
    size_t n_digits = at[n] == 'u' ? 4 : at[n] == 'x' ? 2 : 0;
    int code = n_digits ? read_code(at + n + 1, n_digits, true) : NOTHING;
    if (code > 0)
        return (struct escape){ n + 1 + n_digits, code == '\n' ? DPS_SOFT_BREAK : code };
    if (!strncmp(at + n, "033[", 4) || !strncmp(at + n, "e[", 2))
        return (struct escape){ n + (at[n] == 'e' ? 1 : 3), ESC };
    if (at[n] == 'n' || at[n] == 'r')
        return (struct escape){ n + 1, DPS_SOFT_BREAK };
    if (at[n] == 't' || dps_is_one_of(at[n], "\"/_[]()*<>-=,."))
        return (struct escape){ n + 1, at[n] == 't' ? '\t' : at[n] };
    return (struct escape){ 0 };
}

static struct escape read_entity(const char *at)
{
    static const struct {
        const char *name;
        int code;
    } entities[] = {
        { "gt;", '>' }, { "lt;", '<' }, { "quot;", '"' }, { "apos;", '\'' }, { "nbsp;", ' ' }
    };
    size_t n = 1;
    while (n < 9 && !strncmp(at + n, "amp;", 4))
        n += 4;
    for (size_t i = 0; i < DPS_COUNT(entities); i++) {
        if (!strncmp(at + n, entities[i].name, strlen(entities[i].name)))
            return (struct escape){ n + strlen(entities[i].name), entities[i].code };
    }
    size_t len = at[n] == '#' ? dps_first_word((struct dps_slice){ at + n + 1, 5 }).len : 0;
    struct dps_slice digits = { at + n + 1, len };
    bool is_hex = dps_slice_eat(&digits, "x") || dps_slice_eat(&digits, "X");
    bool is_code = (is_hex || dps_slice_is_digits(digits)) && *dps_slice_end(digits) == ';';
    int code = is_code ? read_code(digits.at, digits.len, is_hex) : NOTHING;
    if (code <= 0)
        return (struct escape){ 0 };
    return (struct escape){ n + len + 2, code == '\n' ? DPS_SOFT_BREAK : code };
}

/* The tags with which a page breaks, wraps and stresses code.  Any other may be a port's name. */
static struct escape read_tag(const char *at)
{
    bool closing = at[1] == '/';
    struct dps_slice name = dps_first_word((struct dps_slice){ at + 1 + closing, 8 });
    int index = dps_slice_index(name, "br p div tr li pre span code font strong em wbr mark");
    size_t len = index < 0 ? 0 : strnlen(at, LONGEST_SEQUENCE);
    const char *end = dps_slice_chr((struct dps_slice){ at, len }, '>');
    if (!end || dps_slice_chr(dps_slice_span(at, end), '\n'))
        return (struct escape){ 0 };
    return (struct escape){ (size_t)(end - at) + 1, index < 6 ? DPS_SOFT_BREAK : NOTHING };
}

/* Mail programs repeat an address as a link: "10.0.0.0/8 <http://10.0.0.0/8>". */
static struct escape read_link(struct cleaner *cleaner, char before)
{
    struct dps_slice link = { cleaner->in, strnlen(cleaner->in, LONGEST_NAME) };
    if (!dps_slice_eat(&link, "<http://") || !dps_slice_chr(link, '>'))
        return (struct escape){ 0 };
    struct dps_slice address = dps_slice_cut(&link, '>');
    if (!dps_slice_only(address, "0123456789./:"))
        return (struct escape){ 0 };
    cleaner->out -= before == ' ';
    return (struct escape){ (size_t)(link.at - cleaner->in), NOTHING };
}

/* Makes one word of what stands for a secret value, as in "nw_dst=<public ip>". */
static void tie_placeholder(char *at)
{
    size_t len = 1;
    while (len < LONGEST_PLACEHOLDER && (dps_is_word_char(at[len]) || dps_is_one_of(at[len], " -")))
        len++;
    for (size_t i = 1; at[len] == '>' && i < len; i++)
        at[i] = at[i] == ' ' ? '_' : at[i];
}

static struct escape read_angle(struct cleaner *cleaner, char before)
{
    struct escape escape = read_tag(cleaner->in);
    if (escape.len)
        return escape;
    if (dps_is_one_of(before, "=:"))
        tie_placeholder(cleaner->in);
    return read_link(cleaner, before);
}

/* Markdown stresses with two stars and mail with one, also across lines.  Stars that stand for
 * digits which someone has blanked out stay. */
static struct escape read_stars(struct cleaner *cleaner, char before)
{
    const char *at = cleaner->in;
    size_t len = at[1] == '*' ? 2 : 1;
    bool opens = dps_is_alnum(at[len]) && !dps_is_alnum(before) && !dps_is_one_of(before, ".*");
    bool closes = cleaner->emphasis && at - cleaner->emphasis < LONGEST_EMPHASIS &&
                  !dps_is_one_of(before, ":.*") && at[len] != '*';
    if (!opens && !closes)
        return (struct escape){ 0 };
    cleaner->emphasis = opens ? at : NULL;
    return (struct escape){ len, NOTHING };
}

/* Reads an escape that is written in plain ASCII. */
static struct escape read_escape(struct cleaner *cleaner, char before)
{
    const char *at = cleaner->in;
    switch (*at) {
    case '\\':
        return read_backslash(at);
    case '&':
        return read_entity(at);
    case '<':
        return read_angle(cleaner, before);
    case '*':
        return read_stars(cleaner, before);
    case '^': /* cat -v */
        if (at[1] == '[' || (at[1] == 'M' && dps_is_one_of(at[2], "\n$")))
            return (struct escape){ 2, at[1] == '[' ? ESC : NOTHING };
        break;
    case '#': /* syslog */
        if (!strncmp(at, "#012", 4) || !strncmp(at, "#015", 4) || !strncmp(at, "#033[", 5))
            return (struct escape){ 4, at[2] == '3' ? ESC : DPS_SOFT_BREAK };
        break;
    case '"': /* CSV */
        if (at[1] == '"')
            return (struct escape){ 2, '"' };
        break;
    default:
        break;
    }
    return (struct escape){ 0 };
}

/* What an editor or a chat makes of plain characters, in UTF-8 or Windows-1252. */
static int plain_form(int code)
{
    if (code == '\a')
        return NOTHING;
    if (code == 0x2028 || code == 0x2029 || code == '\f' || code == '\v' || code == 0x1a)
        return DPS_SOFT_BREAK;
    return code == 0x96 ? '-' : code == 0x93 || code == 0x94 ? '"' : dps_ascii_punct_form(code);
}

/* The length of what follows an ESC: a control sequence, a title, or a choice of characters. */
static size_t sequence_len(const char *at)
{
    size_t len = 1;
    if (*at == '[') {
        while (len < LONGEST_SEQUENCE && at[len] >= ' ' && at[len] <= '?')
            len++;
        return len + (at[len] >= '@' && at[len] <= '~');
    }
    if (*at == ']') {
        while (len < LONGEST_SEQUENCE && (unsigned char)at[len] >= ' ')
            len++;
        return len + (at[len] == '\a');
    }
    if (dps_is_one_of(*at, "()") && dps_is_alnum(at[1]))
        return 2;
    return dps_is_one_of(*at, "=>\\78M");
}

/* Notes where a quoted name of a port or table ends, which must stay as it is.  A string that has
 * flows in it is no such name. */
static void note_name(struct cleaner *cleaner, char before)
{
    struct dps_slice rest = dps_slice_span(cleaner->in, cleaner->end);
    struct dps_slice name = { rest.at, dps_quoted_len(dps_slice_take(rest, LONGEST_NAME)) };
    if (name.len > 2 && dps_is_one_of(before, "=:,(") && !dps_slice_find(name, "actions") &&
        !dps_slice_find(name, "reply") && !dps_slice_chr(name, '\n'))
        cleaner->name_end = dps_slice_end(name);
}

static struct escape read_special(struct cleaner *cleaner)
{
    const char *at = cleaner->in;
    char before = cleaner->out > cleaner->start ? cleaner->out[-1] : '\n';
    if (*at == '\r')
        return (struct escape){ 1, at[1] == '\n' || at[1] == '\r' ? NOTHING : '\n' };
    if (*at == ESC)
        return (struct escape){ 1, ESC };
    if (*at == '"' && at >= cleaner->name_end)
        note_name(cleaner, before);
    if (at < cleaner->name_end)
        return (struct escape){ 0 };
    if (*at >= ' ' && *at <= '~')
        return read_escape(cleaner, before);

    uint32_t code;
    size_t len = dps_utf8_decode(at, &code);
    return (struct escape){ len ?: 1, len ? (int)code : (unsigned char)*at };
}

/* The ASCII for arrows and the borders of boxes, or NULL.  None is longer than its UTF-8. */
static const char *plain_drawing(int code)
{
    if (code == 0x2502 || code == 0x2503 || code == 0x2551)
        return " |";
    if (code == 0x2190 || code == 0x21d0 || code == 0x2b05 || code == 0x1f448)
        return " <-";
    return code == 0x2192 ? "->" : NULL;
}

static void clean_special(struct cleaner *cleaner)
{
    struct escape escape = read_special(cleaner);
    int code = plain_form(escape.code);
    size_t len = escape.len ?: 1;
    const char *drawing = plain_drawing(code);
    if (code == ESC) {
        len += sequence_len(cleaner->in + len);
    } else if (code == '\b') {
        /* A pager erases its prompt with backspaces, and overstrikes what is bold. */
        cleaner->out -= cleaner->out > cleaner->start && cleaner->out[-1] != '\n';
    } else if (drawing) {
        cleaner->out = mempcpy(cleaner->out, drawing, strlen(drawing));
    } else if (!escape.len || code >= 0x80) {
        cleaner->out = (char *)memmove(cleaner->out, cleaner->in, len) + len;
    } else if (code != NOTHING) {
        *cleaner->out++ = (char)code;
    }
    cleaner->in += DPS_MIN(len, (size_t)(cleaner->end - cleaner->in));
}

/* Marks the bytes that may need cleaning: all control characters but the newline, what is not
 * ASCII, and what starts an escape. */
static inline dps_simd_bytes mark_special(dps_simd_bytes c)
{
    return ((c < ' ') & (c != '\n')) | ((c | 1) == '#') | (c == '&') | (c == '*') | (c == '<') |
           ((c | 2) == '^');
}

/* Counts the bytes that need no cleaning, up to about 'len'.  The padding's NULs do need it. */
static size_t count_ordinary(const char *at, size_t len)
{
    for (size_t n = 0; n < len; n += 16) {
        dps_simd_bytes c = dps_simd_load(at + n);
        size_t first = dps_simd_first(mark_special(c) & (c != '\t'));
        if (first < 16)
            return n + first;
    }
    return len;
}

/* Most large dumps need no cleaning, which several threads can find out sooner than one. */
struct precheck {
    struct dps_slice text;
    size_t n_workers;
    atomic_bool needs_cleaning;
};

static void precheck_share(void *arg, size_t worker)
{
    struct precheck *job = arg;
    size_t start = dps_share_start(job->text.len, worker, job->n_workers);
    size_t len = dps_share_start(job->text.len, worker + 1, job->n_workers) - start;
    const char *at = job->text.at + start;
    dps_simd_bytes found = { 0 };
    for (; len >= 16; at += 16, len -= 16)
        found |= mark_special(dps_simd_load(at));
    if (dps_simd_first(found) < 16 || dps_simd_first(mark_special(dps_simd_load(at))) < len)
        job->needs_cleaning = true;
}

/* The source of a mail has =3D for =, and = at the end of a line that goes on. */
static size_t decode_quoted_printable(char *text, size_t len)
{
    char *out = text;
    size_t n_joined = 0;
    for (const char *in = text; in < text + len; in++) {
        int code = *in == '=' ? read_code(in + 1, 2, true) : NOTHING;
        if (*in == '=' && (in[1] == '\n' || (in[1] == '\r' && in[2] == '\n'))) {
            in += in[1] == '\n' ? 1 : 2;
            n_joined++;
            continue;
        }
        /* Empty lines keep the numbers of those that follow right. */
        for (; *in == '\n' && n_joined; n_joined--)
            *out++ = '\n';
        *out++ = code == NOTHING ? *in : (char)code;
        in += code == NOTHING ? 0 : 2;
    }
    memset(out, 0, DPS_LOAD_PADDING);
    return (size_t)(out - text);
}

static bool is_quoted_printable(struct dps_slice text)
{
    text = dps_slice_take(text, 64 * 1024);
    return dps_slice_find(text, "actions=3D") || dps_slice_find(text, "frag=3D") ||
           dps_slice_find(text, "cookie=3D0x");
}

size_t dps_clean(char *text, size_t len)
{
    if (is_quoted_printable((struct dps_slice){ text, len }))
        len = decode_quoted_printable(text, len);
    struct precheck precheck = { { text, len }, dps_count_workers(len, LEAST_SHARE_BYTES) };
    dps_parallel(precheck.n_workers, precheck_share, &precheck);
    if (!precheck.needs_cleaning) {
        dps_unify_chop_marks(text, len);
        return len;
    }
    struct cleaner cleaner = {
        .start = text, .end = text + len, .in = text, .out = text, .name_end = text
    };
    while (cleaner.in < cleaner.end) {
        size_t n = count_ordinary(cleaner.in, (size_t)(cleaner.end - cleaner.in));
        if (cleaner.out != cleaner.in)
            memmove(cleaner.out, cleaner.in, n);
        cleaner.in += n;
        cleaner.out += n;
        if (cleaner.in < cleaner.end)
            clean_special(&cleaner);
    }
    memset(cleaner.out, 0, DPS_LOAD_PADDING);
    len = (size_t)(cleaner.out - text);
    dps_restore_commas(text, len);
    dps_unify_chop_marks(text, len);
    return len;
}
