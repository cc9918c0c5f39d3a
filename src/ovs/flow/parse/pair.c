#include "ovs/flow/parse/pair.h"

#include "base/simd.h"
#include "ovs/flow/flow.h"
#include "ovs/flow/parse/keys.h"
#include "ovs/flow/parse/number.h"

#define LONGEST_QUOTE 256
#define LONGEST_INTERFACE 15 /* IFNAMSIZ - 1 */
#define LONGEST_PORT 64

enum {
    ENDS_KEY = 1,
    ENDS_VALUE = 2,
    NESTS = 4,
};

static const uint8_t classes[256] = {
    ['='] = ENDS_KEY,
    [':'] = ENDS_KEY,
    [','] = ENDS_KEY | ENDS_VALUE,
    [' '] = ENDS_KEY | ENDS_VALUE,
    ['\t'] = ENDS_KEY | ENDS_VALUE,
    ['('] = ENDS_KEY | NESTS,
    [')'] = ENDS_KEY | NESTS,
    ['"'] = ENDS_KEY | NESTS,
};

/* Finds the first byte of a class, 16 bytes at a time.  Words are of any length, so a loop over
 * single bytes would mostly end in a mispredicted branch. */
static inline __attribute__((always_inline)) const char *skip_until(const char *at, const char *end,
                                                                    unsigned class)
{
    for (; end - at >= 16; at += 16) {
        dps_simd_bytes c = dps_simd_load(at), stops = ((c | 1) == ')') | (c == '"');
        if (class != NESTS)
            stops |= (c == ',') | (c == ' ') | (c == '\t');
        if (class == ENDS_KEY)
            stops |= (c == '=') | (c == ':');
        size_t first = dps_simd_first(stops);
        if (first < 16)
            return at + first;
    }
    while (at < end && !(classes[(unsigned char)*at] & class))
        at++;
    return at;
}

size_t dps_quoted_len(struct dps_slice text)
{
    text = dps_slice_take(text, LONGEST_QUOTE);
    for (size_t i = 1; i < text.len && *text.at == '"'; i += text.at[i] == '\\' ? 2 : 1) {
        if (text.at[i] == '"')
            return i + 1;
    }
    return 0;
}

/* Steps over the quoted name or the brackets that start at 'at'. */
static const char *skip_nested(const char *at, const char *end, bool *broken)
{
    int depth = 0;
    do {
        size_t len = *at == '"' ? dps_quoted_len(dps_slice_span(at, end)) : 1;
        depth += (*at == '(') - (*at == ')');
        at += len ?: 1;
        if (!len || depth < 0 || depth > DPS_MAX_NESTING)
            break;
        if (!depth)
            return at;
    } while ((at = skip_until(at, end, NESTS)) < end);
    *broken = true;
    return at;
}

static inline const char *skip_value(const char *at, const char *end, bool *broken)
{
    while ((at = skip_until(at, end, ENDS_VALUE | NESTS)) < end &&
           classes[(unsigned char)*at] & NESTS)
        at = skip_nested(at, end, broken);
    return at;
}

/* Takes a pair that has brackets or quotes.  It is kept apart so that dps_kv_next() need not save
 * registers for the others. */
static __attribute__((noinline)) bool take_nested_pair(struct dps_slice *rest, struct dps_kv *pair)
{
    const char *start = rest->at, *end = dps_slice_end(*rest);
    const char *at = skip_until(start, end, ENDS_KEY), *stop;
    pair->key = dps_slice_span(start, at);
    pair->delimiter = *at;
    pair->broken = false;
    if (pair->delimiter == '=' || pair->delimiter == ':') {
        stop = skip_value(at + 1, end, &pair->broken);
        pair->value = dps_slice_span(at + 1, stop);
    } else if (pair->delimiter == '(') {
        stop = skip_nested(at, end, &pair->broken);
        pair->value = dps_slice_span(at + 1, pair->broken ? stop : stop - 1);
        stop = skip_value(stop, end, &pair->broken);
    } else {
        stop = skip_value(at, end, &pair->broken);
        pair->key = dps_slice_span(start, stop);
        pair->value = dps_slice_span(stop, stop);
        pair->delimiter = '\0';
    }
    pair->text = dps_slice_span(start, stop);
    *rest = dps_slice_span(stop, end);
    return true;
}

bool dps_kv_next(struct dps_slice *rest, struct dps_kv *pair)
{
    dps_skip_separators(rest);
    struct dps_slice text = *rest;
    if (!text.len)
        return false;

    const char *end = dps_slice_end(text), *stop = skip_until(text.at, end, ENDS_VALUE | NESTS);
    if (stop < end && classes[(unsigned char)*stop] & NESTS)
        return take_nested_pair(rest, pair);
    const char *key_end = skip_until(text.at, end, ENDS_KEY);
    bool has_value = key_end < stop;
    *pair =
        (struct dps_kv){ dps_slice_span(text.at, stop), dps_slice_span(text.at, key_end),
                         dps_slice_span(key_end + has_value, stop), has_value ? *key_end : '\0' };
    *rest = dps_slice_span(stop, end);
    return true;
}

struct dps_slice dps_plain_value(struct dps_slice text)
{
    const char *end = dps_slice_end(text), *stop = skip_until(text.at, end, ENDS_VALUE | NESTS);
    return dps_slice_span(text.at,
                          stop < end && classes[(unsigned char)*stop] & NESTS ? text.at : stop);
}

struct dps_slice dps_first_word(struct dps_slice text)
{
    if (text.len >= 16) {
        dps_simd_bytes c = dps_simd_load(text.at), lower = c | 0x20;
        size_t len =
            dps_simd_first(((lower < 'a') | (lower > 'z')) & ((c < '0') | (c > '9')) & (c != '_'));
        if (len < 16)
            return dps_slice_take(text, len);
    }
    return dps_slice_cut_while(&text, dps_is_word_char);
}

struct dps_slice dps_kv_find(struct dps_slice list, const char *key)
{
    for (struct dps_kv pair; dps_kv_next(&list, &pair);) {
        if (dps_slice_is(pair.key, key))
            return pair.value;
    }
    return (struct dps_slice){ 0 };
}

/* Whether the next key, or the counters, start here. */
static bool follows_key(struct dps_slice text)
{
    if (!dps_slice_eat(&text, ","))
        return !text.len || dps_is_blank(*text.at);
    struct dps_slice after = dps_slice_skip(text, dps_first_word(text).len);
    return !text.len || dps_is_blank(*text.at) || dps_is_one_of(dps_slice_first(after), "(:");
}

/* The log of a flow that is changed has "old_actions:1,2, actions:3". */
static void take_old_actions(struct dps_slice *rest, struct dps_slice value, struct dps_kv *pair)
{
    const char *end = dps_slice_find(value, ", actions:") ?: dps_slice_end(value);
    *pair = (struct dps_kv){ dps_slice_span(rest->at, end), dps_slice_span(rest->at, value.at - 1),
                             dps_slice_span(value.at, end), ':' };
    *rest = dps_slice_skip(*rest, pair->text.len);
}

bool dps_kv_next_datapath_key(struct dps_slice *rest, struct dps_kv *pair)
{
    dps_skip_separators(rest);
    struct dps_slice name = *rest;
    if (dps_slice_first(name) == 'o' && dps_slice_eat(&name, "old_actions:")) {
        take_old_actions(rest, name, pair);
        return true;
    }
    if (!dps_slice_eat(&name, "in_port("))
        return dps_kv_next(rest, pair);

    for (size_t len = 0; len < DPS_MIN(name.len, LONGEST_PORT) && name.at[len] != '='; len++) {
        if (name.at[len] != ')' || !follows_key(dps_slice_skip(name, len + 1)))
            continue;
        *pair = (struct dps_kv){ dps_slice_span(rest->at, name.at + len + 1),
                                 dps_slice_span(rest->at, name.at - 1), dps_slice_take(name, len),
                                 '(' };
        *rest = dps_slice_skip(name, len + 1);
        return true;
    }
    return dps_kv_next(rest, pair);
}

size_t dps_spaced_name_len(struct dps_slice text)
{
    text = dps_slice_take(text, LONGEST_INTERFACE + 1);
    struct dps_slice name = dps_slice_cut(&text, ','), second = name;
    struct dps_slice first = dps_slice_cut(&second, ' ');
    uint64_t number;
    bool plausible =
        name.len <= LONGEST_INTERFACE && dps_is_identifier(first) &&
        dps_is_alnum(dps_slice_first(second)) && dps_first_word(second).len == second.len &&
        !dps_keyword_find(DPS_DATAPATH_ACTIONS, first) && !dps_read_u64(first, &number);
    return plausible ? name.len : 0;
}

bool dps_kv_next_datapath_action(struct dps_slice *rest, struct dps_kv *pair)
{
    dps_skip_separators(rest);
    struct dps_slice start = *rest;
    if (!dps_kv_next(rest, pair))
        return false;

    size_t len = dps_slice_first(*rest) == ' ' ? dps_spaced_name_len(start) : 0;
    if (!len && pair->broken && !dps_keyword_find(DPS_DATAPATH_ACTIONS, pair->key)) {
        struct dps_slice after = dps_slice_take(start, LONGEST_INTERFACE + 1);
        struct dps_slice name = dps_slice_cut(&after, ',');
        len = name.len <= LONGEST_INTERFACE && !dps_slice_chr(name, '=') ? name.len : 0;
    }
    if (len) {
        *rest = dps_slice_skip(start, len);
        *pair = (struct dps_kv){ { start.at, len }, { start.at, len }, { rest->at, 0 } };
    }
    return true;
}

bool dps_is_identifier(struct dps_slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        bool inner_dot = text.at[i] == '.' && i + 1 < text.len && text.at[i + 1] != '.';
        if (!dps_is_word_char(text.at[i]) && text.at[i] != '-' && !inner_dot)
            return false;
    }
    return dps_is_letter(dps_slice_first(text));
}
