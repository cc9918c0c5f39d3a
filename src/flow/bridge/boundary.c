#include "flow/bridge/boundary.h"

#include "flow/bridge/command.h"

#define LONGEST_HEADING 160
#define MOST_HEADING_WORDS 16

/* grep writes "FILE-12-" or "FILE-" before the lines around a match.  Empty for other words. */
static struct dps_slice file_before_context(struct dps_slice word)
{
    word = dps_slice_take(word, LONGEST_HEADING);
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

/* Takes "FILE:", "FILE:12:", "FILE-12-", "HOST: " or "[pod/NAME/CONTAINER] " off a line. */
static struct dps_slice take_label(struct dps_slice *text, bool precedes_flow)
{
    struct dps_slice rest = *text, word = dps_slice_cut(&rest, ' '), label = word;
    if (dps_slice_eat(&label, "[pod/")) {
        *text = dps_slice_trim_left(rest);
        return dps_slice_take(word, strlen("[pod/") + dps_slice_cut(&label, '/').len);
    }
    label = file_before_context(word);
    if (!label.len && !dps_slice_chr(word, ':'))
        return label;
    label = label.len ? label : dps_slice_cut(&word, ':');
    rest = dps_slice_span(dps_slice_end(label), dps_slice_end(*text));
    while (dps_is_one_of(dps_slice_first(rest), ":-0123456789 "))
        rest = dps_slice_skip(rest, 1);
    bool is_prompt = dps_slice_chr(label, '@') || dps_is_one_of(dps_slice_first(rest), "~/");
    if (is_prompt || !(rest.len || precedes_flow) ||
        !(dps_looks_like_file(label) || dps_looks_like_bridge(label) || dps_looks_like_host(label)))
        return DPS_SLICE("");
    *text = rest;
    return label;
}

/* As in "TIME|SERIAL|vconn|DBG|unix#4: received: ..." and "...|connmgr|INFO|br0<->unix#4: ...". */
static bool read_log(struct dps_boundary *boundary, struct dps_slice text)
{
    const char *module = dps_slice_find(text, "|vconn") ?: dps_slice_find(text, "<->");
    const char *end = module ? dps_slice_find(dps_slice_span(module, dps_slice_end(text)), ": ")
                                   ?: dps_slice_end(text) - (dps_slice_last(text) == ':')
                             : NULL;
    const char *bar = end ? memrchr(text.at, '|', (size_t)(end - text.at)) : NULL;
    if (!bar)
        return false;
    boundary->name = dps_slice_span(bar + 1, end);
    boundary->type = *module == '|' && !dps_slice_find(boundary->name, "<->") ? DPS_AT_MESSAGE
                                                                              : DPS_AT_CONNECTION;
    return true;
}

/* Returns where the header of a reply or of a thread starts in 'text', or NULL. */
static const char *find_header(struct dps_boundary *boundary, struct dps_slice text)
{
    const char *found = dps_slice_find(text, "flow-dump from ");
    boundary->type = found ? DPS_AT_THREAD : DPS_AT_FLOW_REPLY;
    found = found ?: dps_slice_find(text, "ST_FLOW reply") ?: dps_slice_find(text, "type=1(flow)");
    if (found || !dps_slice_find(text, " reply") || !(found = dps_slice_find(text, "OFPST_")))
        return found;
    struct dps_slice rest = dps_slice_span(found + strlen("OFPST_"), dps_slice_end(text));
    boundary->type = DPS_AT_OTHER_REPLY;
    boundary->name = dps_slice_cut(&rest, ' ');
    return dps_slice_index(boundary->name, DPS_STATISTICS_REPLIES) >= 0 ? found : NULL;
}

/* What the words of a line say, if it is a heading. */
struct heading {
    struct dps_slice bridge, host, other;
    size_t n_bridges, n_others;
    bool has_subject; /* As "Flows of uplink" and "Bridge uplink" have. */
};

static struct dps_slice take_heading_word(struct dps_slice *text)
{
    static const char rules[] = " \t=-*#:[](){}<>_~+|\"'`,.";
    struct dps_slice word = DPS_SLICE("");
    while (!word.len && text->len) {
        word = dps_slice_cut(text, ' ');
        while (dps_is_one_of(dps_slice_first(word), rules))
            word = dps_slice_skip(word, 1);
        while (dps_is_one_of(dps_slice_last(word), rules))
            word.len--;
    }
    return word;
}

static bool read_heading_words(struct heading *heading, struct dps_slice text)
{
    static const char fillers[] = "flows flow openflow dump dumping rules of for on in the and "
                                  "bridge switch ovs table";
    struct dps_slice previous = DPS_SLICE(""), word;
    for (size_t i = 0; (word = take_heading_word(&text)).len; i++, previous = word) {
        if (i == MOST_HEADING_WORDS || dps_slice_chr(word, '='))
            return false;
        bool is_announced = dps_slice_index(previous, "bridge switch") >= 0 &&
                            !take_heading_word(&(struct dps_slice){ text.at, text.len }).len;
        heading->has_subject |=
            is_announced || dps_slice_is(word, "flows") || dps_slice_is(word, "Flows");
        if (is_announced && dps_slice_only(word, "0123456789")) {
            heading->other = dps_slice_span(previous.at, dps_slice_end(word));
            heading->n_others++;
        }
        /* "Traffic to br-ex:" is a remark within the dump of another bridge. */
        bool is_remark = dps_slice_index(previous, "to from via into towards") >= 0;
        if (dps_slice_index(word, fillers) >= 0 || dps_slice_only(word, "0123456789"))
            continue;
        if (!is_remark && dps_looks_like_bridge(word)) {
            heading->bridge = word;
            heading->n_bridges++;
        } else if (dps_looks_like_host(word)) {
            heading->host = word;
        } else {
            heading->other = word;
            heading->n_others++;
        }
    }
    return true;
}

/* Words that people put above a dump, and that name no bridge. */
static bool is_common_word(struct dps_slice word)
{
    return dps_slice_index(word, "before after first second later now then again old new output "
                                 "result results code console text shell bash log example snip "
                                 "cut start begin end done stdout more tables meters groups "
                                 "ports stats statistics afterwards next finally") >= 0;
}

static bool read_heading(struct dps_boundary *boundary, struct dps_slice text)
{
    struct dps_slice rest = text;
    boundary->type = DPS_AT_FILE;
    if (dps_slice_eat(&rest, "==> ") && dps_slice_ends(rest, " <==")) {
        boundary->name = dps_slice_take(rest, rest.len - strlen(" <=="));
        return true;
    }
    /* Ansible has "HOST | CHANGED | rc=0 >>". */
    if (dps_slice_ends(text, " >>") && dps_slice_find(text, " | rc=")) {
        boundary->type = DPS_AT_HOST;
        boundary->name = dps_slice_cut(&text, ' ');
        return true;
    }
    struct heading heading = { 0 };
    if (text.len > LONGEST_HEADING || !read_heading_words(&heading, text))
        return false;
    bool is_ruled = dps_is_one_of(*text.at, "=*-[") || dps_slice_starts(text, "##");
    bool introduces = !heading.n_others || (is_ruled && heading.n_others <= 2) ||
                      (dps_slice_last(text) == ':' && *text.at != '#');
    if (heading.n_bridges == 1 && introduces) {
        boundary->type = DPS_AT_BRIDGE;
        boundary->name = heading.bridge;
        boundary->host = heading.host;
    } else if (heading.host.len && introduces) {
        boundary->type = DPS_AT_HOST;
        boundary->name = heading.host;
    } else if (heading.n_bridges || heading.n_others != 1) {
        return false;
    } else {
        boundary->name = heading.other;
        if (dps_slice_starts(text, "*** ") && !dps_slice_ends(text, "*"))
            boundary->type = DPS_AT_BRIDGE; /* Mininet's switches may have any name. */
        else if (!dps_has_text_extension(heading.other))
            boundary->type = is_ruled || heading.has_subject ? DPS_AT_TITLE : DPS_AT_WORD;
        return boundary->type == DPS_AT_FILE ||
               ((dps_is_plain_name(heading.other) || dps_slice_chr(heading.other, ' ')) &&
                !is_common_word(heading.other));
    }
    return true;
}

static bool add(struct dps_boundaries *boundaries, const struct dps_boundary *boundary)
{
    /* Of many lines of one word each, only the last can be a heading. */
    size_t *n = &boundaries->list.n;
    if (*n && !boundaries->follows_flow && boundary->type == DPS_AT_WORD &&
        boundaries->list.at[*n - 1].type == DPS_AT_WORD)
        --*n;
    boundaries->follows_flow = false;
    return dps_array_push(&boundaries->list, *boundary);
}

/* A dump that has lost its line ends has a command and the header of its reply on one line. */
static bool scan_text(struct dps_boundaries *boundaries, struct dps_boundary boundary,
                      const char *line_end, bool precedes_flow)
{
    struct dps_slice text = boundary.text;
    struct dps_boundary header = boundary;
    const char *header_start = find_header(&header, text);
    if (!header_start && read_log(&boundary, text))
        return add(boundaries, &boundary);
    if (header_start) {
        header.text = dps_slice_span(header_start, dps_slice_end(text));
        while (header_start > text.at && header_start[-1] != ' ')
            header_start--;
        text = boundary.text = dps_slice_trim(dps_slice_span(text.at, header_start));
    }
    bool ok = true;
    if (dps_is_command_line(text)) {
        /* The reader stops before a pattern for grep that looks like a flow. */
        if (dps_slice_chr(text, '|') && !header_start)
            boundary.text = dps_slice_span(text.at, line_end);
        boundary.type = DPS_AT_COMMAND;
        ok = add(boundaries, &boundary);
    } else if (text.len && !precedes_flow && read_heading(&boundary, text)) {
        ok = add(boundaries, &boundary);
    }
    return ok && (!header_start || add(boundaries, &header));
}

bool dps_boundaries_scan(struct dps_boundaries *boundaries, struct dps_slice text,
                         const char *line_end, uint32_t line, bool precedes_flow)
{
    /* Nearly all lines are a flow without a label, after another. */
    size_t n = boundaries->list.n;
    if (!text.len && precedes_flow && n && !boundaries->list.at[n - 1].label.len) {
        boundaries->follows_flow = true;
        return true;
    }
    struct dps_boundary boundary = { .line = line };
    if (text.len)
        boundary.label = take_label(&text, precedes_flow);
    boundary.text = text;
    if (text.len && !scan_text(boundaries, boundary, line_end, precedes_flow))
        return false;
    if (!precedes_flow)
        return true;

    n = boundaries->list.n;
    boundary.text = dps_slice_skip(text, text.len);
    bool ok = (n && dps_slice_equal(boundaries->list.at[n - 1].label, boundary.label)) ||
              add(boundaries, &boundary);
    boundaries->follows_flow = true;
    return ok;
}
