/* Finds the boundaries in the text between flows.  The reader calls it line by line. */
#include "ovs/flow/bridge/boundary.h"
#include "ovs/flow/bridge/command.h"
#include "ovs/flow/parse/pair.h"

#define LONGEST_LABEL 160

/* The file in the "FILE-12-" or "FILE-" that grep writes before the lines around a match.  Empty
 * for other words. */
static struct dps_slice file_before_context(struct dps_slice word)
{
    word = dps_slice_take(word, LONGEST_LABEL);
    for (size_t i = 0; i < word.len && word.at[i] != ':'; i++) {
        size_t end = i + 1;
        while (word.at[i] == '-' && end < word.len && dps_is_digit(word.at[end]))
            end++;
        bool is_mark =
            word.at[i] == '-' &&
            (i + 1 == word.len || (end > i + 1 && end < word.len && word.at[end] == '-'));
        if (is_mark && dps_has_text_extension(dps_slice_take(word, i)))
            return dps_slice_take(word, i);
    }
    return DPS_SLICE("");
}

/* The bridge that a shell's loop writes before each flow: "br0", "[br0]" or "bridge=br0".  Empty
 * for other text. */
static struct dps_slice bridge_before_flow(struct dps_slice text)
{
    dps_slice_eat(&text, "[");
    dps_slice_eat(&text, "bridge=");
    text = dps_slice_strip_right(text, "]|, ");
    return dps_looks_like_bridge(text) ? text : DPS_SLICE("");
}

/* Takes "FILE:", "FILE:12:", "FILE-12-", "HOST: ", "[pod/NAME/CONTAINER] " or a bridge's name off
 * the start of a line. */
static struct dps_slice take_label(struct dps_slice *text, bool precedes_flow)
{
    struct dps_slice rest = *text, word = dps_slice_cut(&rest, ' '), label = word;
    if (dps_slice_eat(&label, "[pod/")) {
        *text = dps_slice_trim_left(rest);
        return dps_slice_take(word, strlen("[pod/") + dps_slice_cut(&label, '/').len);
    }
    label = precedes_flow ? bridge_before_flow(*text) : DPS_SLICE("");
    if (label.len) {
        *text = dps_slice_skip(*text, text->len);
        return label;
    }
    label = file_before_context(word);
    if (!label.len && !dps_slice_chr(word, ':'))
        return label;
    label = label.len ? label : dps_slice_cut(&word, ':');
    rest = dps_slice_skip_any(dps_slice_from(*text, dps_slice_end(label)), ":-0123456789 ");
    bool is_prompt = dps_slice_chr(label, '@') || dps_is_one_of(dps_slice_first(rest), "~/");
    if (is_prompt || !(rest.len || precedes_flow) ||
        !(dps_looks_like_file(label) || dps_looks_like_bridge(label) || dps_looks_like_host(label)))
        return DPS_SLICE("");
    *text = rest;
    return label;
}

/* Reads the connection in "TIME|SERIAL|vconn|DBG|unix#4: received: ..." or in
 * "...|connmgr|INFO|br0<->unix#4: ...".  False if 'text' is no such line of a log. */
static bool read_log(struct dps_boundary *boundary, struct dps_slice text)
{
    const char *module = dps_slice_find(text, "|vconn") ?: dps_slice_find(text, "<->");
    if (!module)
        return false;
    const char *end = dps_slice_find(dps_slice_from(text, module), ": ");
    end = end ?: dps_slice_end(text) - (dps_slice_last(text) == ':');
    const char *bar = memrchr(text.at, '|', (size_t)(end - text.at));
    if (!bar)
        return false;
    boundary->name = dps_slice_span(bar + 1, end);
    boundary->type = *module == '|' && !dps_slice_find(boundary->name, "<->") ? DPS_AT_MESSAGE
                                                                              : DPS_AT_CONNECTION;
    return true;
}

/* 'text' is what follows "flow-dump from ". */
static struct dps_slice thread_name(struct dps_slice text)
{
    struct dps_slice core = text;
    if (dps_slice_eat(&core, "pmd on cpu core:"))
        return dps_slice_from(dps_first_word(dps_slice_trim_left(core)), text.at);
    if (dps_slice_starts(text, "the main") || dps_slice_starts(text, "non-dpdk"))
        return DPS_SLICE("main");
    return dps_slice_trim(dps_slice_cut(&text, ':'));
}

/* In OpenFlow 1.0 groups are an extension, and their replies start with NXST instead of OFPST. */
static const char *const reply_headers[] = {
    [DPS_TABLE_STATISTICS] = "OFPST_TABLE reply",
    [DPS_METER_STATISTICS] = "OFPST_METER reply",
    [DPS_GROUP_STATISTICS] = "ST_GROUP reply",
    [DPS_GROUP_REPLY] = "ST_GROUP_DESC reply",
    [DPS_METER_REPLY] = "OFPST_METER_CONFIG reply",
    [DPS_PORT_REPLY] = "OFPST_PORT_DESC reply",
    [DPS_FEATURES_REPLY] = "OFPT_FEATURES_REPLY",
    [DPS_TLV_REPLY] = "NXT_TLV_TABLE_REPLY",
    [DPS_FDB_REPLY] = "port  VLAN  MAC",
};

/* Returns where the header of a reply or of a thread starts in 'text', or NULL. */
static const char *find_header(struct dps_boundary *boundary, struct dps_slice text)
{
    struct dps_slice rest = text;
    if (dps_slice_eat_through(&rest, "flow-dump from ")) {
        boundary->type = DPS_AT_THREAD;
        boundary->name = thread_name(rest);
        return rest.at - strlen("flow-dump from ");
    }
    boundary->type = DPS_AT_FLOW_REPLY;
    const char *found =
        dps_slice_find(text, "ST_FLOW reply") ?: dps_slice_find(text, "type=1(flow)");
    if (found)
        return found;
    boundary->type = DPS_AT_OTHER_REPLY;
    for (boundary->reply = DPS_NO_REPLY + 1; boundary->reply < DPS_HOST_REPLY; boundary->reply++) {
        if ((found = dps_slice_find(text, reply_headers[boundary->reply])))
            break;
    }
    return found;
}

static bool add(struct dps_boundary_scanner *scanner, const struct dps_boundary *boundary)
{
    /* Of many lines of one word each, only the last can be a heading. */
    size_t *n = &scanner->boundaries.n;
    if (*n && !scanner->follows_flow && boundary->type == DPS_AT_WORD &&
        scanner->boundaries.at[*n - 1].type == DPS_AT_WORD)
        --*n;
    scanner->follows_flow = false;
    return dps_array_push(&scanner->boundaries, *boundary);
}

/* A dump that has lost its line ends has a command and the header of its reply on one line. */
static bool scan_text(struct dps_boundary_scanner *scanner, struct dps_boundary boundary,
                      const char *line_end, bool precedes_flow)
{
    struct dps_slice text = boundary.text;
    struct dps_boundary header = boundary;
    const char *header_start = find_header(&header, text);
    if (!header_start && read_log(&boundary, text))
        return add(scanner, &boundary);
    if (header_start) {
        header.text = dps_slice_from(text, header_start);
        struct dps_slice before = dps_slice_span(text.at, header_start);
        before.len -= dps_slice_after_last(before, ' ').len;
        text = boundary.text = dps_slice_trim(before);
    }
    bool ok = true;
    if (dps_is_command_line(text)) {
        /* The reader of flows stops at a pattern for grep that looks like a flow, but the command
         * goes on to the end of the line. */
        if (dps_slice_chr(text, '|') && !header_start)
            boundary.text = dps_slice_span(text.at, line_end);
        boundary.type = DPS_AT_COMMAND;
        ok = add(scanner, &boundary);
    } else if (text.len && !precedes_flow && dps_read_heading(&boundary, text)) {
        ok = add(scanner, &boundary);
    }
    return ok && (!header_start || add(scanner, &header));
}

bool dps_boundary_scan(struct dps_boundary_scanner *scanner, struct dps_slice text,
                       const char *line_end, uint32_t line, bool precedes_flow)
{
    /* Nearly all lines are a flow without a label, after another. */
    size_t n = scanner->boundaries.n;
    if (!text.len && precedes_flow && n && !scanner->boundaries.at[n - 1].label.len) {
        scanner->follows_flow = true;
        return true;
    }
    struct dps_boundary boundary = { .line = line };
    if (text.len)
        boundary.label = take_label(&text, precedes_flow);
    boundary.text = text;
    if (text.len && !scan_text(scanner, boundary, line_end, precedes_flow))
        return false;
    if (!precedes_flow)
        return true;

    n = scanner->boundaries.n;
    boundary.text = dps_slice_skip(text, text.len);
    bool ok = (n && dps_slice_equal(scanner->boundaries.at[n - 1].label, boundary.label)) ||
              add(scanner, &boundary);
    scanner->follows_flow = true;
    return ok;
}
