#include "ovs/flow/read/locate.h"

/* More than this before a flow tells nothing more about it. */
#define LONGEST_PREFIX 512
#define LONGEST_FIRST_KEY 16

/* Whether 'text' can follow a flag such as "tcp" in a flow.  A sentence or a label may have that
 * word too. */
static bool follows_flag(struct dps_slice text)
{
    struct dps_slice word = dps_first_word(text);
    char next = dps_slice_first(dps_slice_skip(text, word.len));
    return !next || next == '=' || next == '\\' || dps_actions_label_len(DPS_OPENFLOW, text) ||
           (next != '(' && dps_keyword_find(DPS_OPENFLOW_FIELDS, word));
}

static enum dps_flow_kind kind_starting(struct dps_slice text, struct dps_slice word)
{
    if (dps_slice_starts(text, "cookie="))
        return DPS_OPENFLOW;
    char next = dps_slice_first(dps_slice_skip(text, word.len));
    char value = dps_slice_first(dps_slice_skip(text, word.len + 1));
    if (next == '(' || next == ':') {
        const struct dps_keyword *name = dps_keyword_find_any_case(DPS_DATAPATH_FIELDS, word);
        enum dps_flow_role role = dps_flow_role_of(name);
        if (next == ':' && (role == DPS_FLOW_ROLE_UFID || role == DPS_FLOW_ROLE_PACKETS ||
                            role == DPS_FLOW_ROLE_BYTES))
            return dps_is_alnum(value) ? DPS_DATAPATH : DPS_NO_KIND;
        if (next == '(' && name)
            return dps_flow_role_is_info(role) ? DPS_NO_KIND : DPS_DATAPATH;
    }
    const struct dps_keyword *exact = dps_keyword_find(DPS_OPENFLOW_FIELDS, word);
    const struct dps_keyword *name = exact ?: dps_keyword_find_any_case(DPS_OPENFLOW_FIELDS, word);
    if (!name)
        return dps_actions_label_len(DPS_OPENFLOW, text) ? DPS_OPENFLOW : DPS_NO_KIND;
    if (name->key->type == DPS_FLAG && dps_is_blank(next)) {
        /* In "ARP table=0,...", capitals make it a label. */
        struct dps_slice rest = dps_slice_trim_left(dps_slice_skip(text, word.len));
        return (exact ? follows_flag(rest) : dps_actions_label_len(DPS_OPENFLOW, rest))
                   ? DPS_OPENFLOW
                   : DPS_NO_KIND;
    }
    if (name->key->type == DPS_FLAG)
        return next == ',' ? DPS_OPENFLOW : DPS_NO_KIND;
    bool names_table =
        exact && exact->key->role == DPS_FLOW_ROLE_TABLE && (dps_is_letter(value) || value == '"');
    bool valued = dps_is_one_of(next, "=[") ||
                  (next == ':' && (dps_is_digit(value) || names_table)) ||
                  (next == '(' && dps_slice_find(word, "XM_"));
    return valued ? DPS_OPENFLOW : DPS_NO_KIND;
}

bool dps_starts_with_first_key(struct dps_slice text)
{
    return dps_word_in(dps_first_word(text),
                       "cookie duration table table_id ufid recirc_id ct_state");
}

/* Whether 'key' is the end of a key that starts flows, as "okie" is after a careless copy. */
static bool is_tail_of_key(struct dps_slice key)
{
    struct dps_slice firsts = DPS_SLICE("cookie duration table n_packets n_bytes idle_age hard_age "
                                        "priority ufid ct_state recirc_id skb_priority");
    /* Old datapaths called skb_priority so. */
    if (dps_slice_is(key, "priority"))
        return false;
    while (firsts.len) {
        struct dps_slice whole = dps_slice_cut(&firsts, ' ');
        if (key.len < whole.len && dps_slice_equal(dps_slice_skip(whole, whole.len - key.len), key))
            return true;
    }
    return false;
}

/* The syntax of add-flow lets blanks part the fields, so pairs that start a line, as "tbl=6" in
 * "tbl=6 priority=5", belong to the flow. */
static void take_leading_pairs(struct dps_slice before, struct dps_flow_start *start)
{
    before = dps_slice_trim_left(before);
    struct dps_slice rest = before;
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        if (pair.delimiter != '=' || pair.broken || !pair.value.len ||
            !dps_is_identifier(pair.key) || is_tail_of_key(pair.key))
            return;
    }
    start->at = before.at;
}

/* Looks at the word that a comma ties to the first known key.  An unknown field moves the start
 * back to it, the remnant of a field marks the flow as cut, and a table's column does nothing. */
static void look_behind(struct dps_slice line, struct dps_flow_start *start)
{
    struct dps_slice word = dps_slice_trim_right(dps_slice_span(line.at, start->at));
    struct dps_slice rest = dps_slice_from(line, start->at);
    if (word.len && word.len < LONGEST_PREFIX && dps_is_blank(start->at[-1]) &&
        dps_is_alnum(dps_slice_last(word)) && start->kind == DPS_OPENFLOW &&
        !dps_starts_with_first_key(rest))
        take_leading_pairs(dps_slice_span(line.at, start->at), start);
    if (dps_slice_last(word) != ',' || dps_slice_starts(rest, "cookie=") ||
        dps_starts_like_dump(rest))
        return;
    const char *at = dps_slice_end(word);
    while (at > line.at && start->at - at < LONGEST_PREFIX && !dps_is_one_of(at[-1], " \t\"'`"))
        at--;
    word = dps_slice_from(word, at);
    bool columns = start->at[-1] == ',' && !dps_slice_chr(word, '=') && !dps_slice_chr(word, ')');
    if (columns && dps_starts_with_first_key(rest))
        return;

    struct dps_slice key = dps_first_word(word);
    char delimiter = word.at[key.len];
    const char *delimiters = start->kind == DPS_DATAPATH                  ? "(:"
                             : dps_keyword_find(DPS_OPENFLOW_FIELDS, key) ? "=,:"
                                                                          : "=,";
    bool is_field = dps_is_identifier(key) && dps_is_one_of(delimiter, delimiters);
    if (is_field && !(delimiter != ',' && is_tail_of_key(key)))
        start->at = word.at;
    else
        start->cut = is_field || dps_slice_ends(word, "),") || dps_slice_chr(word, '=') ||
                     (start->at[-1] == ' ' && dps_is_alnum(*word.at));
}

/* A flow may start with several keys that we do not know, as in "tbl=6, pkts=4, priority=9". */
static void take_unknown_keys(struct dps_slice line, struct dps_flow_start *start)
{
    const char *known = start->at, *before = known;
    look_behind(line, start);
    while (start->at < before && known - start->at < LONGEST_PREFIX) {
        struct dps_flow_start earlier = *start;
        before = start->at;
        look_behind(line, &earlier);
        if (!earlier.cut)
            *start = earlier;
    }
}

/* After a long prefix, a line may be wrapped within the first key: "cook", then "ie=0x1". */
static bool locate_wrapped_key(struct dps_slice text, struct dps_flow_start *start)
{
    const char *end = dps_slice_end(text), *at = end - (end[-1] == ':');
    while (at > text.at && end - at < LONGEST_FIRST_KEY && (dps_is_letter(at[-1]) || at[-1] == '_'))
        at--;
    if (at == end || *end != '\n')
        return false;
    char room[2 * LONGEST_FIRST_KEY];
    size_t len = (size_t)(end - at), n_more = strnlen(end + 1, LONGEST_FIRST_KEY);
    memcpy(mempcpy(room, at, len), end + 1, n_more);
    struct dps_slice seam = { room, len + n_more }, key = dps_first_word(seam);
    bool is_first =
        dps_starts_with_first_key(key) || dps_word_in(key, "priority skb_priority in_port");
    if (!is_first || dps_slice_first(dps_slice_skip(seam, key.len + 1)) == '=' ||
        key.len == seam.len || (room[key.len] == ':' && !dps_slice_is(key, "ufid")))
        return false;
    *start = (struct dps_flow_start){ at, kind_starting(seam, key) };
    return start->kind;
}

bool dps_locate(struct dps_slice line, const char *from, struct dps_flow_start *start)
{
    /* Nearly every line of a large dump starts so. */
    if (dps_slice_starts(dps_slice_from(line, from), " cookie=")) {
        *start = (struct dps_flow_start){ from + 1, DPS_OPENFLOW };
        return true;
    }
    for (struct dps_slice rest = dps_slice_from(line, from); rest.len;) {
        struct dps_slice word = dps_first_word(rest);
        /* A line's number may stick to it. */
        size_t n_digits =
            dps_slice_cut_while(&(struct dps_slice){ word.at, word.len }, dps_is_digit).len;
        if (n_digits && dps_starts_with_first_key(dps_slice_skip(rest, n_digits)))
            word.len = n_digits;

        enum dps_flow_kind kind = word.len ? kind_starting(rest, word) : DPS_NO_KIND;
        if (kind) {
            *start = (struct dps_flow_start){ rest.at, kind };
            take_unknown_keys(dps_slice_from(line, from), start);
            return true;
        }
        rest = dps_slice_skip(rest, word.len ?: 1);
    }
    return from < dps_slice_end(line) && locate_wrapped_key(dps_slice_from(line, from), start);
}

bool dps_parse_line(struct dps_slice line, struct dps_dissector *dissector,
                    struct dps_parsed *parsed)
{
    struct dps_flow_start start;
    if (!dps_locate(line, line.at, &start) || start.cut)
        return false;
    dps_parse_flow(start.kind, dps_slice_from(line, start.at), dissector, parsed);
    return !parsed->status;
}

static bool has_any(struct dps_slice text, const char *const *phrases)
{
    while (*phrases && !dps_slice_find(text, *phrases))
        phrases++;
    return *phrases;
}

static bool ends_with_prose(struct dps_slice prefix)
{
    prefix = dps_slice_strip_right(prefix, " \t\"'`*(");
    size_t len = 0;
    while (len < prefix.len && dps_is_letter(prefix.at[prefix.len - 1 - len]))
        len++;
    bool alone = len == prefix.len || dps_is_blank(prefix.at[prefix.len - 1 - len]);
    return len && alone && dps_slice_last(prefix) >= 'a';
}

enum dps_log dps_log_before(struct dps_slice prefix)
{
    prefix = dps_slice_skip(prefix, prefix.len - DPS_MIN(prefix.len, LONGEST_PREFIX));
    prefix = dps_slice_after_last(prefix, '\n');
    if (dps_slice_find(prefix, "): ADD") || dps_slice_find(prefix, "): MOD"))
        return DPS_FLOW_MOD_LOG;
    return dps_slice_find(prefix, "|ofctrl|") ? DPS_OVN_LOG : DPS_NO_LOG;
}

enum dps_flow_context dps_classify_prefix(struct dps_slice prefix)
{
    static const char *const adding[] = { "add-flow", "mod-flow", "add_flow", NULL };
    static const char *const ovn_removals[] = { "|removing ", "remove_flow", "flood remove", NULL };
    static const char *const messages[] = { "Rule:",     "FLOW_REMOVED", "PACKET_IN",
                                            " flow_del", "to flow_get",  "event=DELETED",
                                            NULL };
    static const char *const foreign[] = { "grep ",     "awk ",      " sed ",      "del-flow",
                                           "dump-flow", "/trace",    "packet-out", "PACKET_OUT",
                                           " DEL",      "group_id=", "bucket=",    "flowviz",
                                           "dpscope ",  "OpenFlow ", NULL };
    prefix = dps_slice_trim(prefix);
    if (!prefix.len)
        return DPS_LISTED;
    if (prefix.len > LONGEST_PREFIX)
        prefix = dps_slice_skip(prefix, prefix.len - LONGEST_PREFIX);
    enum dps_log log = dps_log_before(prefix);
    if (log == DPS_OVN_LOG && has_any(prefix, ovn_removals))
        return DPS_FOREIGN;
    if (has_any(prefix, adding) || log)
        return DPS_MENTIONED;
    if (has_any(prefix, messages))
        return DPS_FOREIGN;

    /* A colon ends the name of a file or of a log's source, whatever words those have. */
    if (dps_slice_last(prefix) != ':' && has_any(prefix, foreign))
        return DPS_FOREIGN;
    bool comment = dps_slice_only(prefix, "#/ \t");
    return comment || ends_with_prose(prefix) ? DPS_MENTIONED : DPS_LISTED;
}
