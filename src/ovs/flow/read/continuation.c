/* A line can be wrapped at a blank, which is lost, or anywhere, and a blank at that place may be
 * lost too.  So the blanks at a seam, where one line ends and the next begins, say nothing, and
 * everything is decided by the words. */
#include "ovs/flow/read/continuation.h"

#include "ovs/flow/parse/extras.h"

#define LONGEST_EXTRAS 4096
#define COOKIE 0

/* The keys that a flow has at most once, so that a second one starts another flow. */
static const struct {
    const char *text;
    enum dps_flow_kind kind; /* Only such flows have it, and never in actions such as learn(). */
    bool is_dumped;          /* Only dumps have it. */
} unique_keys[] = {
    [COOKIE] = { "cookie=" },
    { "duration=", DPS_OPENFLOW, true },
    { "n_packets=", DPS_OPENFLOW, true },
    { "ufid:", DPS_DATAPATH, true },
    { "packets:", DPS_DATAPATH, true },
    { "recirc_id(", DPS_DATAPATH },
    { "in_port(", DPS_DATAPATH },
    { "priority=" },
    { "table=" },
    { "table_id=" },
    { "ct_state(" },
};

/* The index of the unique key that 'text' starts with, or -1. */
static int unique_key_at(struct dps_slice text)
{
    int i = DPS_COUNT(unique_keys) - 1;
    while (i >= 0 && !dps_slice_starts(text, unique_keys[i].text))
        i--;
    return i;
}

void dps_continuation_scan(struct dps_continuation *continuation, struct dps_slice text,
                           struct dps_slice piece)
{
    for (size_t i = continuation->n_scanned; i < text.len; i++) {
        char c = text.at[i];
        continuation->quoted ^= c == '"';
        if (continuation->quoted)
            continue;
        continuation->depth += (c == '(') - (c == ')');
        if (continuation->depth <= 0 && (c == ',' || dps_is_blank(c)))
            continuation->last_start = i + 1;
        if (continuation->actions || !dps_is_one_of(c, "=:("))
            continue;
        struct dps_slice key = dps_slice_span(text.at + continuation->last_start, text.at + i + 1);
        int unique = unique_key_at(key);
        if (unique >= 0) {
            continuation->unique_keys |= 1U << unique;
            continuation->flow.dumped |= unique_keys[unique].is_dumped;
        }
        if (dps_actions_label_len(continuation->flow.kind, key))
            continuation->last_start = continuation->actions = i + 1;
    }
    if (continuation->flow.kind == DPS_DATAPATH && continuation->actions && !continuation->extras) {
        /* The label of the extras may span the latest seam. */
        size_t from = DPS_MAX(continuation->actions + strlen(", dp-"), continuation->n_scanned) -
                      strlen(", dp-");
        const char *label = dps_slice_find(dps_slice_skip(text, from), ", dp-");
        continuation->extras = label ? (size_t)(label - text.at) : 0;
    }
    continuation->n_scanned = text.len;
    continuation->text = text;
    continuation->piece = piece;
    struct dps_slice last = continuation->last = dps_slice_skip(text, continuation->last_start);
    continuation->seam = (struct dps_slice){ continuation->room, 0 };
    if (last.len <= DPS_LONGEST_SEAM / 2) {
        piece = dps_slice_take(piece, DPS_LONGEST_SEAM - last.len);
        memcpy(mempcpy(continuation->room, last.at, last.len), piece.at, piece.len);
        continuation->seam.len = last.len + piece.len;
    }
}

bool dps_continuation_is_chopped(const struct dps_continuation *continuation)
{
    struct dps_slice last = continuation->last;
    if (dps_slice_ends(last, "->"))
        return !continuation->actions;
    return !continuation->extras && (dps_ends_with_chop_mark(last) || dps_slice_ends(last, "…"));
}

/* Whether a unique key in the piece starts another flow, wherever it stands. */
static bool is_taken(const struct dps_continuation *continuation, int unique)
{
    enum dps_flow_kind kind = unique_keys[unique].kind;
    if (kind && (continuation->actions || kind != continuation->flow.kind))
        return true;
    /* A cookie comes first in a flow, so a piece with one starts another. */
    return !continuation->actions && (unique == COOKIE || continuation->unique_keys & 1U << unique);
}

bool dps_continuation_is_ended(const struct dps_continuation *continuation)
{
    enum dps_flow_kind kind = continuation->flow.kind;
    struct dps_slice piece = continuation->piece;
    if (kind == DPS_DATAPATH && dps_slice_find(piece, "actions="))
        return true;
    if (dps_slice_find(piece, " reply ") || dps_slice_starts(piece, "flow-dump from"))
        return true;
    if (!continuation->actions && dps_actions_label_len(kind, continuation->seam))
        return false;
    int depth = continuation->depth;
    /* A line's number may stick to the start of a flow. */
    dps_slice_cut_while(&piece, dps_is_digit);
    if (dps_slice_first(piece) == '\t' && continuation->actions)
        return true;
    for (struct dps_slice rest = piece, word; rest.len;
         rest = dps_slice_skip(rest, word.len ?: 1)) {
        depth += (*rest.at == '(') - (*rest.at == ')');
        word = dps_first_word(rest);
        if (word.len && dps_actions_label_len(kind, rest))
            return continuation->actions;
        int unique = word.len ? unique_key_at(rest) : -1;
        if (unique < 0)
            continue;
        /* Within actions, as in learn(), no comma is followed by a blank. */
        struct dps_slice after = dps_slice_skip(rest, word.len + 1);
        bool spaced = dps_slice_starts(dps_slice_skip(after, dps_first_word(after).len), ", ");
        if (is_taken(continuation, unique) ||
            (continuation->actions && (depth <= 0 || (spaced && continuation->flow.dumped))))
            return true;
    }
    return false;
}

static bool last_is_valid(const struct dps_continuation *continuation)
{
    struct dps_slice text = continuation->last;
    struct dps_kv action;
    return text.len <= DPS_LONGEST_SEAM && dps_kv_next(&text, &action) &&
           dps_action_is_valid(&continuation->flow, &action);
}

/* Whether the action that would span the seam is valid, or at least begins so. */
static bool seam_is_valid(const struct dps_continuation *continuation)
{
    struct dps_slice rest = continuation->seam, piece = continuation->piece;
    struct dps_kv action;
    if (!dps_kv_next(&rest, &action) || dps_action_is_valid(&continuation->flow, &action))
        return true;
    /* A piece that is as wide as the last line may itself be wrapped within the action. */
    bool known = dps_keyword_find(dps_actions_of(continuation->flow.kind), action.key);
    bool wrapped = piece.len + 8 >= continuation->width || dps_slice_last(piece) == '-';
    return (known && !rest.len && (action.broken || wrapped)) ||
           (dps_slice_first(rest) == ',' && rest.len > 1 && !dps_is_blank(rest.at[1]));
}

static bool has_action_syntax(struct dps_slice word)
{
    const char *comma = dps_slice_chr(dps_slice_take(word, word.len - 1), ',');
    return dps_is_one_of(*word.at, ",(") || comma || dps_slice_chr(word, ')') ||
           dps_slice_find(word, "->") || dps_slice_last(word) == ']';
}

/* Whether 'text' can follow a word without a separator: as more of the word, as arguments, as a
 * range of bits, or as more of a note. */
static bool may_follow_word(struct dps_slice text)
{
    char second = dps_slice_first(dps_slice_skip(text, 1));
    return dps_is_word_char(*text.at) || *text.at == '(' || dps_slice_starts(text, "[]") ||
           (dps_is_one_of(*text.at, "[.") && dps_is_digit(second));
}

/* The action whose name the seam starts with, as "dr" and "op" do; or NULL. */
static const struct dps_keyword *action_across_seam(const struct dps_continuation *continuation)
{
    return dps_keyword_find(dps_actions_of(continuation->flow.kind),
                            dps_first_word(continuation->seam));
}

/* Whether the piece starts with a match field, rather than with the end of an action's name. */
static bool starts_with_field(const struct dps_continuation *continuation)
{
    enum dps_flow_kind kind = continuation->flow.kind;
    struct dps_slice piece = continuation->piece, word = dps_first_word(piece);
    if (!dps_keyword_find(dps_fields_of(kind), word) ||
        dps_slice_first(dps_slice_skip(piece, word.len)) != (kind == DPS_OPENFLOW ? '=' : '('))
        return false;
    struct dps_slice last = continuation->last;
    return !last.len || dps_slice_chr(last, '(') || dps_slice_chr(last, ':') ||
           !action_across_seam(continuation);
}

/* Whether the last action is such that 'word' cannot be more of it. */
static bool is_closed_to(const struct dps_continuation *continuation, struct dps_slice word)
{
    struct dps_slice last = continuation->last;
    if (dps_slice_last(last) == ')')
        return !dps_slice_starts(last, "check_pkt_larger");
    /* Few actions are whole both with and without brackets. */
    return *word.at == '(' && last_is_valid(continuation) &&
           !dps_word_in(last, "ct controller dec_ttl decap");
}

/* Whether the piece continues a flow that is valid as it is.  This is the hard case: "output:1"
 * could go on with "2". */
static bool extends_whole(const struct dps_continuation *continuation, bool after_gap)
{
    struct dps_slice remark = continuation->piece, word = dps_slice_cut(&remark, ' '),
                     last = continuation->last;
    remark = dps_slice_trim_left(remark);
    bool has_extra_info = dps_slice_last(word) == ',' && dps_slice_starts(remark, "d");
    if (dps_is_alnum(dps_slice_first(remark)) && !has_extra_info)
        return false;
    if (*word.at == ',')
        return true;
    if (starts_with_field(continuation) || is_closed_to(continuation, word))
        return false;

    bool line_is_full = continuation->width == continuation->wrap_width && !continuation->padded;
    /* The start of an action's name would pass for a port. */
    const struct dps_keyword *action = action_across_seam(continuation);
    bool expected =
        line_is_full ||
        (last.len && (!last_is_valid(continuation) || (action && action->len > last.len)));
    if (!expected && !may_follow_word(word))
        return false;
    if (dps_slice_only(word, "-=_*`~.#+|") || !seam_is_valid(continuation))
        return false;
    if (expected)
        return true;
    if (after_gap)
        return !last.len &&
               dps_keyword_find(dps_actions_of(continuation->flow.kind), dps_first_word(word));
    bool digits = dps_is_digit(dps_slice_last(last)) && dps_slice_only(word, "0123456789.");
    return has_extra_info || !last.len || has_action_syntax(word) ||
           (digits && !continuation->wrap_width);
}

static bool is_prose(struct dps_slice piece)
{
    const char *blank = dps_slice_chr(piece, ' ');
    for (const char *at = piece.at; blank && at < dps_slice_end(piece); at++) {
        /* A colon within the first word is that of an address. */
        if (dps_is_one_of(*at, "=,)") || (*at == ':' && at + 1 < blank))
            return false;
    }
    return blank;
}

/* Whether the piece starts with a datapath field where none can follow: without a comma, or glued
 * to what is left of another field. */
static bool has_misplaced_field(const struct dps_continuation *continuation)
{
    struct dps_slice last = continuation->last;
    if (continuation->flow.kind != DPS_DATAPATH || continuation->actions ||
        continuation->depth > 0 || !last.len || dps_slice_starts(last, "ufid:") ||
        dps_slice_starts(last, "mega_ufid:"))
        return false;
    struct dps_slice seam = dps_first_word(continuation->seam);
    bool completes_name = seam.len > last.len && dps_keyword_find(DPS_DATAPATH_FIELDS, seam);
    return starts_with_field(continuation) && !completes_name;
}

static bool extends_extras(const struct dps_continuation *continuation)
{
    struct dps_slice rest = dps_slice_skip(continuation->text, continuation->extras);
    if (rest.len > LONGEST_EXTRAS)
        return false;
    for (struct dps_kv extra; dps_extra_next(&rest, &extra);) {
        if (extra.broken)
            return true;
    }
    /* What is left is nothing, or the start of the ", dp-" of another extra. */
    return rest.len > 1 || *continuation->piece.at == (rest.len ? 'd' : ',');
}

bool dps_continuation_goes_on(const struct dps_continuation *continuation, bool after_gap)
{
    struct dps_slice last = continuation->last, text = continuation->text,
                     piece = continuation->piece;
    if (dps_continuation_is_ended(continuation) || has_misplaced_field(continuation))
        return false;
    if (continuation->extras)
        return extends_extras(continuation);
    if (!continuation->actions || continuation->depth > 0 || continuation->quoted)
        return !is_prose(piece) && !dps_slice_only(piece, "-`~") && !dps_slice_starts(piece, "$ ");
    if ((!last.len && dps_slice_starts(piece, "dp-")) || dps_slice_ends(text, ", d") ||
        dps_slice_ends(text, ", dp"))
        return true;
    if (dps_slice_last(text) == ',')
        return !is_prose(piece) && seam_is_valid(continuation);
    return extends_whole(continuation, after_gap);
}

bool dps_continuation_needs_blank(const struct dps_continuation *continuation)
{
    struct dps_slice text = continuation->text, last = continuation->last,
                     piece = continuation->piece;
    enum dps_vocabulary fields = dps_fields_of(continuation->flow.kind);
    if (continuation->extras)
        return dps_slice_last(text) == ','
                   ? !dps_is_digit(*piece.at)
                   : continuation->fell_short &&
                         dps_slice_chr(dps_slice_skip(text, continuation->extras), '\'');
    if (continuation->depth > 0 || continuation->quoted)
        return continuation->quoted && continuation->fell_short;
    if (continuation->actions)
        return dps_slice_last(text) == ',' && dps_slice_starts(piece, "dp-");

    const struct dps_keyword *next = dps_keyword_find(fields, dps_first_word(piece));
    /* The word "actions" may itself be wrapped; fewer letters of it could be hexadecimal. */
    bool label = dps_actions_label_len(continuation->flow.kind, piece) ||
                 dps_word_in(piece, "act acti actio action actions");
    if (dps_slice_last(text) == ',') {
        struct dps_slice word =
            dps_slice_after_last(dps_slice_skip(text, text.len - DPS_MIN(text.len, 64)), ' ');
        bool only_pair = word.len < 64 && dps_slice_chr(word, ',') == dps_slice_end(word) - 1;
        if (only_pair &&
            dps_flow_role_is_info(dps_flow_role_of(dps_keyword_find(fields, dps_first_word(word)))))
            return true;
        return continuation->flow.kind == DPS_DATAPATH &&
               (label || dps_flow_role_is_info(dps_flow_role_of(next)));
    }
    const struct dps_keyword *previous = dps_keyword_find(fields, dps_first_word(last));
    bool complete = previous && (previous->key->type == DPS_FLAG || last.len > previous->len + 1U);
    bool valued = dps_is_one_of(dps_slice_first(dps_slice_skip(piece, next ? next->len : 0)), "=(");
    bool certain = previous && dps_flow_role_is_info(previous->key->role) &&
                   previous->key->type == DPS_FLAG && last.len == previous->len;
    return label || (certain && *piece.at != ',') || (complete && next && valued) ||
           (previous && previous->key->role == DPS_FLOW_ROLE_UFID && next);
}
