/* Reads the output of dump-groups and of dump-meters, and files for add-groups. */
#include "ovs/flow/config/group_text.h"
#include "ovs/flow/config/reader.h"
#include "ovs/flow/parse/number.h"
#include "ovs/flow/parse/pair.h"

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

static void add_group(struct dps_listing_reader *reader, const char *start, struct dps_slice text)
{
    struct dps_numbered_text group = { .is_cut = text.len > DPS_MAX_FLOW_BYTES ||
                                                 !dps_is_whole_group(text) };
    if (!find_id(&text, DPS_GROUP_KEY, &group.id))
        return;
    group.text = (struct dps_slice){ dps_reader_copy(reader, text), text.len };
    struct dps_listing *listing = listing_for(reader, DPS_LISTS_GROUPS, start);
    reader->failed |= listing && !dps_array_push(&listing->config.groups, group);
}

bool dps_read_group_line(struct dps_listing_reader *reader, struct dps_slice line)
{
    bool has_header = dps_slice_find(line, "ST_GROUP_DESC reply");
    if (has_header)
        dps_reader_take_reply(reader, DPS_LISTS_GROUPS, line);
    if (!find_id(&line, DPS_GROUP_KEY, &(uint32_t){ 0 }) || dps_slice_find(line, "ref_count=") ||
        (!dps_slice_find(line, "type=") && !dps_reader_listing(reader, DPS_LISTS_GROUPS)))
        return has_header;
    /* A paste may have lost its line ends. */
    for (const char *next; (next = dps_slice_find(dps_slice_skip(line, 1), DPS_GROUP_KEY));) {
        add_group(reader, line.at, dps_slice_trim_right(dps_slice_span(line.at, next)));
        line = dps_slice_from(line, next);
    }
    dps_unwrap_group(&reader->joined, line, &reader->rest);
    add_group(reader, line.at, dps_buf_slice(&reader->joined));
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
