/* Reads the output of dump-groups and of dump-meters, and files for add-groups. */
#include "ovs/flow/config/reader.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"

#define GROUP_KEY "group_id="

/* Reads the id that follows 'key', and leaves the text from that key on. */
static bool find_id(struct dps_slice *line, const char *key, uint32_t *id)
{
    const char *start = dps_slice_find(*line, key);
    if (!start || (start > line->at && dps_is_word_char(start[-1])))
        return false;
    /* A command that changes a group or a meter says nothing of the switch's present state. */
    struct dps_slice prefix = dps_slice_span(line->at, start);
    if (dps_slice_find(prefix, "-group ") || dps_slice_find(prefix, "-meter ") ||
        dps_slice_find(prefix, "-buckets ") || dps_slice_find(prefix, "DEL") ||
        dps_slice_find(prefix, "_BUCKET") || dps_slice_starts(prefix, "#"))
        return false;
    *line = dps_slice_from(*line, start);
    uint64_t number;
    if (!dps_read_u64(dps_first_word(dps_slice_skip(*line, strlen(key))), &number))
        return false;
    *id = (uint32_t)number;
    return number <= UINT32_MAX;
}

static struct dps_listing *listing_for(struct dps_listing_reader *reader,
                                       enum dps_listing_type type, const char *start)
{
    return dps_reader_listing(reader, type) ?: dps_reader_start(reader, type, start, false);
}

static int count_open_brackets(struct dps_slice text)
{
    int depth = 0;
    for (size_t i = 0; i < text.len; i++)
        depth += (text.at[i] == '(') - (text.at[i] == ')');
    return depth;
}

/* A group that was cut short must not pass for one that lacks its buckets. */
static bool is_whole_group(struct dps_slice text, int depth)
{
    struct dps_slice last = dps_slice_after_last(dps_slice_after_last(text, ','), ' ');
    if (depth || dps_is_one_of(dps_slice_last(text), ",:(.") || dps_ends_with_chop_mark(text))
        return false;
    if (!dps_slice_find(text, "bucket="))
        return dps_word_in(last, "type=all type=select type=indirect type=ff type=fast_failover") ||
               dps_slice_starts(last, "selection_method") || dps_slice_find(text, ",fields");
    dps_slice_eat(&last, "bucket=");
    if (dps_slice_ends(text, "actions="))
        return true;
    struct dps_slice key = dps_first_word(last);
    return key.len < last.len
               ? !dps_word_in(key, "bucket_id weight watch_port watch_group") &&
                     dps_slice_last(last) != '='
               : key.len &&
                     !dps_slice_equal(key, dps_slice_take(DPS_SLICE("bucket_id"), key.len)) &&
                     !dps_slice_equal(key, dps_slice_take(DPS_SLICE("actions"), key.len));
}

/* Open vSwitch prints a group without a blank, so a line that has one is something else.  A line
 * that has neither brackets nor signs may be a heading, unless the group needs it. */
static bool continues_group(struct dps_slice piece, bool is_needed)
{
    struct dps_slice host;
    if (!piece.len || dps_slice_find(piece, GROUP_KEY) ||
        dps_take_prompt(&(struct dps_slice){ piece.at, piece.len }, &host))
        return false;
    if (dps_slice_chr(piece, ' '))
        return dps_slice_find(piece, "bucket=");
    if (dps_slice_only(piece, "`~-=*#.") || dps_slice_starts(piece, "</"))
        return is_needed && piece.len == 1;
    return is_needed || !dps_is_plain_name(dps_slice_strip_right(piece, ":"));
}

static void add_group(struct dps_listing_reader *reader, const char *start, struct dps_slice text)
{
    struct dps_numbered_text group = { .is_cut = text.len > DPS_MAX_FLOW_BYTES ||
                                                 !is_whole_group(text, count_open_brackets(text)) };
    if (!find_id(&text, GROUP_KEY, &group.id))
        return;
    group.text = (struct dps_slice){ dps_reader_copy(reader, text), text.len };
    struct dps_listing *listing = listing_for(reader, DPS_LISTS_GROUPS, start);
    reader->failed |= listing && !dps_array_push(&listing->config.groups, group);
}

/* Joins 'piece', which ends a line of 'width' characters, with the lines that continue it. */
static struct dps_slice unwrap_group(struct dps_listing_reader *reader, struct dps_slice piece,
                                     size_t width)
{
    struct dps_buf *text = &reader->joined;
    size_t wrap_width = reader->section->input->wrap_width;
    dps_buf_clear(text);
    int depth = 0;
    for (struct dps_slice rest = reader->rest;; wrap_width = width) {
        reader->rest = rest;
        /* A line that is as long as those that were wrapped may end anywhere, even in a word. */
        bool is_open = dps_slice_last(piece) == '\\' ||
                       (piece.len + 1 >= wrap_width && piece.len <= wrap_width + 1);
        piece = dps_slice_strip_right(piece, "\\ ");
        dps_buf_put_slice(text, piece);
        depth += count_open_brackets(piece);
        piece = dps_next_listing_line(&rest);
        if (text->len > DPS_MAX_FLOW_BYTES || !continues_group(piece, true) ||
            !continues_group(piece, is_open || !is_whole_group(dps_buf_slice(text), depth)))
            return dps_buf_slice(text);
    }
}

bool dps_read_group_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    bool has_header = dps_slice_find(line, "OFPST_GROUP_DESC reply");
    if (has_header)
        dps_reader_take_reply(reader, DPS_LISTS_GROUPS, line);
    size_t width = line.len;
    if (!find_id(&line, GROUP_KEY, &(uint32_t){ 0 }) || dps_slice_find(line, "ref_count=") ||
        (!dps_slice_find(line, "type=") && !dps_reader_listing(reader, DPS_LISTS_GROUPS)))
        return has_header;
    /* A paste may have lost its line ends, and the reader of flows joins a group without buckets to
     * the next. */
    for (const char *next; (next = dps_slice_find(dps_slice_skip(line, 1), GROUP_KEY));) {
        add_group(reader, line.at, dps_slice_trim_right(dps_slice_span(line.at, next)));
        line = dps_slice_from(line, next);
    }
    add_group(reader, line.at, unwrap_group(reader, line, width));
    return true;
}

/* Each band is on a line of its own. */
bool dps_read_meter_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    if (dps_slice_find(line, "OFPST_METER_CONFIG reply")) {
        dps_reader_take_reply(reader, DPS_LISTS_METERS, line);
        return true;
    }
    struct dps_numbered_text meter = { 0 };
    if (!dps_slice_find(line, "bands=") || !find_id(&line, "meter=", &meter.id))
        return false;
    struct dps_buf *text = &reader->joined;
    dps_buf_clear(text);
    dps_buf_put_slice(text, line);
    for (struct dps_slice rest = reader->rest;; reader->rest = rest) {
        struct dps_slice band = dps_next_listing_line(&rest);
        const char *type = dps_slice_find(band, "type=");
        if (!type || !dps_slice_find(band, " rate=") || dps_slice_find(band, "meter="))
            break;
        if (dps_slice_last(dps_buf_slice(text)) != '=')
            dps_buf_putc(text, ' ');
        dps_buf_put_slice(text, dps_slice_from(band, type));
    }
    meter.text = (struct dps_slice){ dps_reader_copy(reader, dps_buf_slice(text)), text->len };
    meter.is_cut = !dps_slice_find(dps_buf_slice(text), "rate=");
    struct dps_listing *listing = listing_for(reader, DPS_LISTS_METERS, line.at);
    reader->failed |= listing && !dps_array_push(&listing->config.meters, meter);
    return true;
}
