#include "compat/abd/scan.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"

#define BLANKS " \t\r\n"
#define ESCAPE_LEN 6

/* A tree takes many times the memory of its text. */
#define MAX_VALUE_BYTES ((size_t)16 << 20)

static bool is_surrogate(const char *escape, const char *digits)
{
    return !strncasecmp(escape, "\\ud", 3) && dps_is_one_of(escape[3], digits);
}

/* Python spells the bytes of a command line that are not UTF-8 as halves of surrogate pairs. */
static char *mend_string(char *at, const char *end)
{
    while (at < end && *at != '"') {
        if (*at != '\\' || end - at < ESCAPE_LEN) {
            at += *at == '\\' ? 2 : 1;
        } else if (is_surrogate(at, "89abAB") && is_surrogate(at + ESCAPE_LEN, "cdefCDEF")) {
            at += ESCAPE_LEN + 2;
        } else {
            if (is_surrogate(at, "89abcdefABCDEF") || !strncmp(at, "\\u0000", ESCAPE_LEN))
                memcpy(at + 2, (char[]){ 'f', 'f', 'f', 'd' }, 4);
            at += 2;
        }
    }
    return at;
}

void dps_abd_scan_mend(char *text, size_t len)
{
    static const char *const words[] = { "NaN", "Infinity", "-Infinity" };
    const char *end = text + len;
    for (char *at = text; at < end; at++) {
        if (*at == '"') {
            at = mend_string(at + 1, end);
            continue;
        }
        for (size_t i = 0; i < DPS_COUNT(words); i++) {
            if (*at == *words[i] && dps_slice_starts(dps_slice_span(at, end), words[i])) {
                memset(at, ' ', strlen(words[i]));
                at[0] = '[';
                at[1] = ']';
            }
        }
    }
}

int dps_abd_scan_fail(const struct dps_abd_scan *scan, const char *at, const char *format, ...)
{
    char message[256];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    size_t line = 1;
    const char *start = scan->text.at;
    for (const char *next; (next = dps_slice_chr(dps_slice_span(start, at), '\n')); line++)
        start = next + 1;
    dps_reject(scan->err, -EBADMSG, "%s:%zu:%td: %s", scan->name, line, at - start + 1, message);
    return -EBADMSG;
}

static size_t skip_blanks(struct dps_abd_scan *scan)
{
    scan->at += strspn(scan->at, BLANKS);
    return (size_t)(dps_slice_end(scan->text) - scan->at);
}

static int refuse_cut(const struct dps_abd_scan *scan)
{
    return dps_abd_scan_fail(scan, dps_slice_end(scan->text), "the file is cut short");
}

static int refuse_lack(struct dps_abd_scan *scan, const char *what)
{
    return skip_blanks(scan) ? dps_abd_scan_fail(scan, scan->at, "%s expected", what)
                             : refuse_cut(scan);
}

bool dps_abd_scan_eat(struct dps_abd_scan *scan, char c)
{
    bool is_there = skip_blanks(scan) && *scan->at == c;
    scan->at += is_there;
    return is_there;
}

int dps_abd_scan_more(struct dps_abd_scan *scan, char closer, bool is_first)
{
    if (dps_abd_scan_eat(scan, closer))
        return 0;
    if (is_first || dps_abd_scan_eat(scan, ','))
        return 1;
    return refuse_lack(scan, closer == ']' ? "',' or ']'" : "',' or '}'");
}

int dps_abd_scan_value(struct dps_abd_scan *scan, json_t **valuep)
{
    size_t left = skip_blanks(scan), len = DPS_MIN(left, MAX_VALUE_BYTES);
    json_error_t error;
    scan->value_at = scan->at;
    *valuep = json_loadb(scan->at, len, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
    size_t used = DPS_MIN((size_t)error.position, len);
    if (*valuep) {
        scan->at += used;
        return 0;
    }
    if (json_error_code(&error) == json_error_out_of_memory)
        return dps_no_memory(scan->err);
    if (used == left)
        return refuse_cut(scan);
    if (used == len)
        return dps_abd_scan_fail(scan, scan->at, "one value is larger than the limit of %zu MiB",
                                 MAX_VALUE_BYTES >> 20);
    return dps_abd_scan_fail(scan, scan->at + used - (used > 0), "%s", error.text);
}

int dps_abd_scan_key(struct dps_abd_scan *scan, json_t **keyp)
{
    *keyp = NULL;
    if (!skip_blanks(scan) || *scan->at != '"')
        return refuse_lack(scan, "a key in double quotes");
    int rc = dps_abd_scan_value(scan, keyp);
    return rc || dps_abd_scan_eat(scan, ':') ? rc : refuse_lack(scan, "':'");
}

int dps_abd_scan_end(struct dps_abd_scan *scan)
{
    return skip_blanks(scan) ? refuse_lack(scan, "the end of the file") : 0;
}
