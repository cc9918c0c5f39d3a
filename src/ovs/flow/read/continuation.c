/* A line can be wrapped at a blank, which is lost, or anywhere, and a blank at that place may be
 * lost too.  So the blanks at a seam, where one line ends and the next begins, say nothing, and
 * everything is decided by the words. */
#include "ovs/flow/read/continuation.h"

#include "ovs/flow/parse/extras.h"

#define LONGEST_SEAM 256
#define LONGEST_EXTRAS 4096

/* The keys that a flow has at most once, so that a second one starts another flow. */
enum unique_key {
    DURATION = 1 << 0,
    N_PACKETS = 1 << 1,
    UFID = 1 << 2,
    PACKETS = 1 << 3,
    RECIRC_ID = 1 << 4,
    IN_PORT = 1 << 5,
    COOKIE = 1 << 6,
    PRIORITY = 1 << 7,
    TABLE = 1 << 8,
    TABLE_ID = 1 << 9,
    CT_STATE = 1 << 10,

    ONLY_IN_DUMPS = DURATION | N_PACKETS | UFID | PACKETS,
    NEVER_IN_DATAPATH = DURATION | N_PACKETS,
    NEVER_IN_OPENFLOW = UFID | PACKETS | RECIRC_ID | IN_PORT,
    NEVER_IN_ACTIONS = NEVER_IN_DATAPATH | NEVER_IN_OPENFLOW, /* learn() may have the others. */
};

/* The unique key that 'text' starts with, or 0. */
static unsigned unique_key_at(struct dps_slice text)
{
    static const struct {
        const char *text;
        enum unique_key key;
    } keys[] = {
        { "duration=", DURATION }, { "n_packets=", N_PACKETS }, { "ufid:", UFID },
        { "packets:", PACKETS },   { "recirc_id(", RECIRC_ID }, { "in_port(", IN_PORT },
        { "cookie=", COOKIE },     { "priority=", PRIORITY },   { "table=", TABLE },
        { "table_id=", TABLE_ID }, { "ct_state(", CT_STATE },
    };
    for (size_t i = 0; i < DPS_COUNT(keys); i++) {
        if (dps_slice_starts(text, keys[i].text))
            return keys[i].key;
    }
    return 0;
}

void dps_continuation_scan(struct dps_continuation *continuation, struct dps_slice text)
{
    continuation->text = text;
    for (size_t i = continuation->n_scanned; i < text.len; i++) {
        char c = text.at[i];
        continuation->quoted ^= c == '"';
        if (continuation->quoted)
            continue;
        continuation->depth += (c == '(') - (c == ')');
        if (continuation->depth <= 0 && (c == ',' || dps_is_blank(c)))
            continuation->last = i + 1;
        if (continuation->actions || !dps_is_one_of(c, "=:("))
            continue;
        struct dps_slice key = dps_slice_span(text.at + continuation->last, text.at + i + 1);
        continuation->unique_keys |= unique_key_at(key);
        if (dps_actions_label_len(continuation->flow.kind, key))
            continuation->last = continuation->actions = i + 1;
    }
    if (continuation->flow.kind == DPS_DATAPATH && continuation->actions && !continuation->extras) {
        /* The label of the extras may span the latest seam. */
        size_t from = DPS_MAX(continuation->actions + strlen(", dp-"), continuation->n_scanned) -
                      strlen(", dp-");
        const char *label = dps_slice_find(dps_slice_skip(text, from), ", dp-");
        continuation->extras = label ? (size_t)(label - text.at) : 0;
    }
    continuation->n_scanned = text.len;
    continuation->flow.dumped = continuation->unique_keys & ONLY_IN_DUMPS;
}

static struct dps_slice last_pair(const struct dps_continuation *continuation)
{
    return dps_slice_skip(continuation->text, continuation->last);
}

bool dps_continuation_is_chopped(const struct dps_continuation *continuation)
{
    struct dps_slice last = last_pair(continuation);
    if (dps_slice_ends(last, "->"))
        return !continuation->actions;
    return !continuation->extras && (dps_ends_with_chop_mark(last) || dps_slice_ends(last, "…"));
}

/* The last pair so far and the start of 'piece', put together in 'room'; empty if that is long. */
static struct dps_slice seam_with(const struct dps_continuation *continuation,
                                  struct dps_slice piece, char room[LONGEST_SEAM])
{
    struct dps_slice last = last_pair(continuation);
    if (last.len > LONGEST_SEAM / 2)
        return DPS_SLICE("");
    piece = dps_slice_take(piece, LONGEST_SEAM - last.len);
    memcpy(mempcpy(room, last.at, last.len), piece.at, piece.len);
    return (struct dps_slice){ room, last.len + piece.len };
}

bool dps_continuation_is_ended_by(const struct dps_continuation *continuation,
                                  struct dps_slice piece)
{
    enum dps_flow_kind kind = continuation->flow.kind;
    /* A cookie comes first in a flow, so a piece with one starts another. */
    unsigned taken = continuation->actions ? NEVER_IN_ACTIONS : continuation->unique_keys | COOKIE;
    taken |= kind == DPS_OPENFLOW ? NEVER_IN_OPENFLOW : NEVER_IN_DATAPATH;
    if (kind == DPS_DATAPATH && dps_slice_find(piece, "actions="))
        return true;
    if (dps_slice_find(piece, " reply ") || dps_slice_starts(piece, "flow-dump from"))
        return true;
    if (!continuation->actions &&
        dps_actions_label_len(kind, seam_with(continuation, piece, (char[LONGEST_SEAM]){ 0 })))
        return false;
    int depth = continuation->depth;
    /* A line's number may stick to the start of a flow. */
    dps_slice_cut_while(&piece, dps_is_digit);
    if (dps_slice_first(piece) == '\t' && continuation->actions)
        return true;
    for (struct dps_slice rest = piece; rest.len;) {
        depth += (*rest.at == '(') - (*rest.at == ')');
        struct dps_slice word = dps_first_word(rest);
        if (word.len && dps_actions_label_len(kind, rest))
            return continuation->actions;
        unsigned key = word.len ? unique_key_at(rest) : 0;
        if (!key) {
            rest = dps_slice_skip(rest, word.len ?: 1);
            continue;
        }
        /* Within actions, as in learn(), no comma is followed by a blank. */
        struct dps_slice after = dps_slice_skip(rest, word.len + 1);
        bool spaced = dps_slice_starts(dps_slice_skip(after, dps_first_word(after).len), ", ");
        if (key & taken ||
            (continuation->actions && (depth <= 0 || (spaced && continuation->flow.dumped))))
            return true;
        rest = dps_slice_skip(rest, word.len ?: 1);
    }
    return false;
}

static bool is_valid_action(const struct dps_continuation *continuation, struct dps_slice text)
{
    struct dps_pair action;
    return text.len <= LONGEST_SEAM && dps_pair_next(&text, &action) &&
           dps_action_is_valid(&continuation->flow, &action);
}

/* Whether the action that would span the seam is valid, or at least begins so. */
static bool seam_is_valid(const struct dps_continuation *continuation, struct dps_slice piece)
{
    char room[LONGEST_SEAM];
    struct dps_slice rest = seam_with(continuation, piece, room);
    struct dps_pair action;
    if (!dps_pair_next(&rest, &action) || dps_action_is_valid(&continuation->flow, &action))
        return true;
    /* A piece that is as wide as the last line may itself be wrapped within the action. */
    bool known = dps_name_find(dps_actions_of(continuation->flow.kind), action.key);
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

/* The action whose name the last pair and 'piece' start with, as "dr" and "op" do; or NULL. */
static const struct dps_name *action_across_seam(const struct dps_continuation *continuation,
                                                 struct dps_slice piece)
{
    char room[LONGEST_SEAM];
    return dps_name_find(dps_actions_of(continuation->flow.kind),
                         dps_first_word(seam_with(continuation, piece, room)));
}

/* Whether 'piece' starts with a match field, rather than with the end of an action's name. */
static bool starts_with_field(const struct dps_continuation *continuation, struct dps_slice piece)
{
    enum dps_flow_kind kind = continuation->flow.kind;
    struct dps_slice word = dps_first_word(piece);
    if (!dps_name_find(dps_fields_of(kind), word) ||
        dps_slice_first(dps_slice_skip(piece, word.len)) != (kind == DPS_OPENFLOW ? '=' : '('))
        return false;
    struct dps_slice last = last_pair(continuation);
    return !last.len || dps_slice_chr(last, '(') || dps_slice_chr(last, ':') ||
           !action_across_seam(continuation, piece);
}

/* Whether the last action is such that 'word' cannot be more of it. */
static bool is_closed_to(const struct dps_continuation *continuation, struct dps_slice word)
{
    struct dps_slice last = last_pair(continuation);
    if (dps_slice_last(last) == ')')
        return !dps_slice_starts(last, "check_pkt_larger");
    /* Few actions are whole both with and without brackets. */
    return *word.at == '(' && is_valid_action(continuation, last) &&
           !dps_word_in(last, "ct controller dec_ttl decap");
}

/* Whether 'piece' continues a flow that is valid as it is.  This is the hard case: "output:1" could
 * go on with "2". */
static bool extends_whole(const struct dps_continuation *continuation, struct dps_slice piece,
                          bool after_gap)
{
    struct dps_slice remark = piece, word = dps_slice_cut(&remark, ' '),
                     last = last_pair(continuation);
    remark = dps_slice_trim_left(remark);
    bool has_extra_info = dps_slice_last(word) == ',' && dps_slice_starts(remark, "d");
    if (dps_is_alnum(dps_slice_first(remark)) && !has_extra_info)
        return false;
    if (*word.at == ',')
        return true;
    if (starts_with_field(continuation, piece) || is_closed_to(continuation, word))
        return false;

    bool line_is_full = continuation->width == continuation->wrap_width && !continuation->padded;
    /* The start of an action's name would pass for a port. */
    const struct dps_name *action = action_across_seam(continuation, piece);
    bool expected =
        line_is_full ||
        (last.len && (!is_valid_action(continuation, last) || (action && action->len > last.len)));
    if (!expected && !may_follow_word(word))
        return false;
    if (dps_slice_only(word, "-=_*`~.#+|") || !seam_is_valid(continuation, piece))
        return false;
    if (expected)
        return true;
    if (after_gap)
        return !last.len &&
               dps_name_find(dps_actions_of(continuation->flow.kind), dps_first_word(word));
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

/* Whether 'piece' starts with a datapath field where none can follow: without a comma, or glued to
 * what is left of another field. */
static bool has_misplaced_field(const struct dps_continuation *continuation, struct dps_slice piece)
{
    char room[LONGEST_SEAM];
    struct dps_slice last = last_pair(continuation);
    if (continuation->flow.kind != DPS_DATAPATH || continuation->actions ||
        continuation->depth > 0 || !last.len || dps_slice_starts(last, "ufid:") ||
        dps_slice_starts(last, "mega_ufid:"))
        return false;
    struct dps_slice seam = dps_first_word(seam_with(continuation, piece, room));
    bool completes_name = seam.len > last.len && dps_name_find(DPS_DATAPATH_FIELDS, seam);
    return starts_with_field(continuation, piece) && !completes_name;
}

static bool extends_extras(const struct dps_continuation *continuation, struct dps_slice piece)
{
    struct dps_slice rest = dps_slice_skip(continuation->text, continuation->extras);
    if (rest.len > LONGEST_EXTRAS)
        return false;
    for (struct dps_pair extra; dps_extra_next(&rest, &extra);) {
        if (extra.broken)
            return true;
    }
    /* What is left is nothing, or the start of the ", dp-" of another extra. */
    return rest.len > 1 || *piece.at == (rest.len ? 'd' : ',');
}

bool dps_continuation_is_continued_by(const struct dps_continuation *continuation,
                                      struct dps_slice piece, bool after_gap)
{
    struct dps_slice last = last_pair(continuation), text = continuation->text;
    if (dps_continuation_is_ended_by(continuation, piece) ||
        has_misplaced_field(continuation, piece))
        return false;
    if (continuation->extras)
        return extends_extras(continuation, piece);
    if (!continuation->actions || continuation->depth > 0 || continuation->quoted)
        return !is_prose(piece) && !dps_slice_only(piece, "-`~") && !dps_slice_starts(piece, "$ ");
    if ((!last.len && dps_slice_starts(piece, "dp-")) || dps_slice_ends(text, ", d") ||
        dps_slice_ends(text, ", dp"))
        return true;
    if (dps_slice_last(text) == ',')
        return !is_prose(piece) && seam_is_valid(continuation, piece);
    return extends_whole(continuation, piece, after_gap);
}

bool dps_continuation_needs_blank(const struct dps_continuation *continuation,
                                  struct dps_slice piece)
{
    struct dps_slice text = continuation->text, last = last_pair(continuation);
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

    const struct dps_name *next = dps_name_find(fields, dps_first_word(piece));
    /* The word "actions" may itself be wrapped; fewer letters of it could be hexadecimal. */
    bool label = dps_actions_label_len(continuation->flow.kind, piece) ||
                 dps_word_in(piece, "act acti actio action actions");
    if (dps_slice_last(text) == ',') {
        struct dps_slice word =
            dps_slice_after_last(dps_slice_skip(text, text.len - DPS_MIN(text.len, 64)), ' ');
        bool only_pair = word.len < 64 && dps_slice_chr(word, ',') == dps_slice_end(word) - 1;
        if (only_pair && dps_role_is_info(dps_role_of(dps_name_find(fields, dps_first_word(word)))))
            return true;
        return continuation->flow.kind == DPS_DATAPATH &&
               (label || dps_role_is_info(dps_role_of(next)));
    }
    const struct dps_name *previous = dps_name_find(fields, dps_first_word(last));
    bool complete = previous && (previous->key->type == DPS_FLAG || last.len > previous->len + 1U);
    bool valued = dps_is_one_of(dps_slice_first(dps_slice_skip(piece, next ? next->len : 0)), "=(");
    bool certain = previous && dps_role_is_info(previous->key->role) &&
                   previous->key->type == DPS_FLAG && last.len == previous->len;
    return label || (certain && *piece.at != ',') || (complete && next && valued) ||
           (previous && previous->key->role == DPS_ROLE_UFID && next);
}
