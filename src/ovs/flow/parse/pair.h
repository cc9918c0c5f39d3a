/* Splits a list at its commas and blanks into k=v, k:v, k(v) and bare k.  Brackets and quoted names
 * hold together. */
#pragma once

#include "ovs/flow/scan.h"

struct dps_kv {
    struct dps_slice text; /* All of it. */
    struct dps_slice key, value;
    char delimiter; /* '=', ':' or '('; 0 after a bare key. */
    bool broken;    /* Its brackets or quotes do not close, or nest too deeply. */
};

/* These take the next pair off 'rest', and return false if there is none. */
bool dps_kv_next(struct dps_slice *rest, struct dps_kv *pair);

/* Like dps_kv_next(), for the datapath, which does not quote port names whatever they contain. */
bool dps_kv_next_datapath_key(struct dps_slice *rest, struct dps_kv *pair);
bool dps_kv_next_datapath_action(struct dps_slice *rest, struct dps_kv *pair);

/* The value that 'text' starts with; empty if it has brackets or quotes. */
struct dps_slice dps_plain_value(struct dps_slice text);

/* The value of the first pair in 'list' that has 'key'.  Its 'at' is NULL if there is none. */
struct dps_slice dps_kv_find(struct dps_slice list, const char *key);

static inline void dps_skip_separators(struct dps_slice *rest)
{
    struct dps_slice text = *rest;
    while (text.len && (*text.at == ',' || dps_is_blank(*text.at)))
        text.at++, text.len--;
    *rest = text;
}

/* What follows the closing bracket, as in check_pkt_larger(1500)->reg0[0]. */
static inline struct dps_slice dps_kv_tail(const struct dps_kv *pair)
{
    size_t skipped = pair->delimiter == '(' ? pair->key.len + pair->value.len + 2 : SIZE_MAX;
    return dps_slice_skip(pair->text, skipped);
}

/* The length of the quoted name at the start of 'text', or 0 if there is none. */
size_t dps_quoted_len(struct dps_slice text);

static inline struct dps_slice dps_unquote(struct dps_slice text)
{
    bool quoted = text.len >= 2 && *text.at == '"' && dps_slice_last(text) == '"';
    return quoted ? (struct dps_slice){ text.at + 1, text.len - 2 } : text;
}

static inline bool dps_is_word_char(char c)
{
    return dps_is_alnum(c) || c == '_';
}

/* The letters, digits and underscores at the start of 'text'. */
struct dps_slice dps_first_word(struct dps_slice text);

/* Whether 'text' could be the name of a field or an action that we do not know. */
bool dps_is_identifier(struct dps_slice text);

/* Whether 'text' ends with the mark that less -S, vim or nano put where they chop a line off, or
 * with a prompt that more has written over its end. */
static inline bool dps_ends_with_chop_mark(struct dps_slice text)
{
    /* A value that someone has blanked out looks like <port>. */
    if (dps_slice_last(text) == '>')
        return !dps_slice_chr(text, '<');
    return dps_slice_ends(text, "»") || dps_slice_ends(text, "--More--") ||
           (dps_slice_ends(text, "%)") && dps_slice_find(text, "--More--"));
}

/* If 'text' starts with two words that could be one port's name, their length; or else 0. */
size_t dps_spaced_name_len(struct dps_slice text);

/* Takes the text before the next of 'separators' off '*rest'.  A name in quotes may contain them.
 */
static inline struct dps_slice dps_next_argument(struct dps_slice *rest, const char *separators)
{
    *rest = dps_slice_trim_left(*rest);
    size_t len = dps_quoted_len(*rest);
    while (len < rest->len && !dps_is_one_of(rest->at[len], separators))
        len++;
    struct dps_slice argument = dps_slice_trim_right(dps_slice_take(*rest, len));
    *rest = dps_slice_skip(*rest, len + 1);
    return argument;
}
