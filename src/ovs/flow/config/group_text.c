#include "ovs/flow/config/group_text.h"

#include "ovs/flow/bridge/names.h"
#include "ovs/flow/config/lines.h"
#include "ovs/flow/model/port.h"
#include "ovs/flow/parse/keys.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/read/margin.h"

#define DEEPEST_INDENT 32

/* So much of a group's end shows whether it is complete. */
#define TAIL_BYTES 256

static int count_open_brackets(struct dps_slice text)
{
    int depth = 0;
    for (size_t i = 0; i < text.len; i++)
        depth += (text.at[i] == '(') - (text.at[i] == ')');
    return depth;
}

static struct dps_slice last_item(struct dps_slice text)
{
    text = dps_slice_skip(text, text.len - DPS_MIN(text.len, TAIL_BYTES));
    return dps_slice_after_last(dps_slice_after_last(text, ','), ' ');
}

static bool is_start_of(struct dps_slice word, const char *key)
{
    return dps_slice_equal(word, dps_slice_take(dps_slice_of(key), word.len));
}

/* Whether a group whose brackets are closed can end as 'text' does. */
static bool can_end(struct dps_slice text, bool has_buckets)
{
    struct dps_slice last = last_item(text);
    if (dps_is_one_of(dps_slice_last(text), ",:(.") || dps_ends_with_chop_mark(last))
        return false;
    if (!has_buckets)
        return dps_word_in(last, "type=all type=select type=indirect type=ff type=fast_failover "
                                 "selection_method=hash selection_method=dp_hash") ||
               dps_slice_starts(last, "selection_method_param=") ||
               dps_slice_starts(last, "fields=") || dps_slice_last(last) == ')';
    dps_slice_eat(&last, "bucket=");
    struct dps_slice key = dps_first_word(last);
    if (key.len < last.len)
        return !dps_word_in(key, "bucket_id weight watch_port watch_group") &&
               dps_slice_last(last) != '=';
    return !is_start_of(key, "bucket_id") && !is_start_of(key, "actions") &&
           !is_start_of(key, "weight") && !is_start_of(key, "watch_port") &&
           !is_start_of(key, "watch_group");
}

bool dps_is_whole_group(struct dps_slice text)
{
    return !count_open_brackets(text) && can_end(text, dps_slice_find(text, "bucket="));
}

/* Whether the text may end within a word, as "dec_t" and "->eth_s" do. */
static bool may_end_in_word(struct dps_slice text)
{
    struct dps_slice last = last_item(text), word = dps_slice_after_last(last, '=');
    return dps_is_word_char(dps_slice_last(last)) && !dps_slice_starts(last, "type=") &&
           !dps_read_port_number(dps_slice_after_last(word, ':'), &(uint64_t){ 0 }) &&
           !dps_keyword_find(DPS_OPENFLOW_ACTIONS, word);
}

/* Open vSwitch prints a group without a blank, so a line that has one is something else. */
static bool continues_group(struct dps_slice text, struct dps_slice piece, bool is_needed)
{
    struct dps_slice host;
    if (!piece.len || dps_slice_find(piece, DPS_GROUP_KEY) ||
        dps_take_prompt(&(struct dps_slice){ piece.at, piece.len }, &host))
        return false;
    const char *bucket = dps_slice_find(piece, "bucket="),
               *actions = dps_slice_find(piece, "actions=");
    if (dps_slice_chr(piece, ' '))
        return bucket;
    if (dps_slice_only(piece, "`~-=*#.") || dps_slice_starts(piece, "</"))
        return false;
    /* A flow has actions without a bucket, and a word alone may be a heading. */
    if (is_needed || actions)
        return is_needed || (bucket && bucket < actions);
    if (dps_is_plain_name(dps_slice_strip_right(piece, ":")))
        return dps_slice_last(piece) != ':' && may_end_in_word(text);
    return true;
}

void dps_unwrap_group(struct dps_buf *text, struct dps_slice first, struct dps_slice *rest)
{
    dps_buf_clear(text);
    int depth = 0;
    bool has_buckets = false;
    for (struct dps_slice piece = first, ahead = *rest;;) {
        *rest = ahead;
        bool is_escaped = dps_slice_last(piece) == '\\';
        size_t seen = text->len - DPS_MIN(text->len, strlen("bucket="));
        piece = dps_slice_strip_right(piece, "\\ ");
        dps_buf_put_slice(text, piece);
        struct dps_slice joined = dps_buf_slice(text);
        depth += count_open_brackets(piece);
        has_buckets |= dps_slice_find(dps_slice_skip(joined, seen), "bucket=") != NULL;
        piece = dps_next_listing_line(&ahead);
        if (!continues_group(joined, piece, is_escaped || depth || !can_end(joined, has_buckets)))
            return;
    }
}

bool dps_skip_group(struct dps_lines *lines, struct dps_slice line, struct dps_buf *scratch)
{
    /* Nearly all lines are flows, which this tells at little cost. */
    if (!dps_slice_chr(dps_slice_take(line, DEEPEST_INDENT), 'g'))
        return false;
    line = dps_strip_quoting(line);
    if (!dps_slice_starts(line, DPS_GROUP_KEY) || dps_slice_find(line, "cookie="))
        return false;
    struct dps_slice rest = dps_lines_rest(lines);
    dps_unwrap_group(scratch, line, &rest);
    while (lines->next < rest.at && dps_lines_next(lines, &line))
        continue;
    return true;
}
