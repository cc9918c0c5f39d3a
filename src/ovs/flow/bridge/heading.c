/* Reads a line that may be a heading, for the bridge or the host that it names. */
#include "ovs/flow/bridge/boundary.h"

#define LONGEST_HEADING 160
#define MOST_HEADING_WORDS 16

/* What the words of a line say, if it is a heading. */
struct heading {
    struct dps_slice bridge, host, other;
    size_t n_bridges, n_others;
    bool names_subject; /* It says what it names, as "Flows of uplink" and "Bridge uplink" do. */
};

static struct dps_slice take_heading_word(struct dps_slice *text)
{
    static const char rules[] = " \t=-*#:[](){}<>_~+|\"'`,.";
    const char *end = dps_slice_end(*text);
    struct dps_slice word = DPS_SLICE("");
    while (!word.len && text->len)
        word = dps_slice_strip_right(dps_slice_skip_any(dps_slice_cut(text, ' '), rules), rules);
    /* "bridge=br0" is two words. */
    struct dps_slice value = word, key = dps_slice_cut(&value, '=');
    if (!value.len || !dps_word_in(key, "bridge switch host node"))
        return word;
    *text = dps_slice_span(value.at, end);
    return key;
}

/* The host in "compute node" or "node 2"; empty if these two words name none. */
static struct dps_slice host_in_words(struct dps_slice first, struct dps_slice second)
{
    static const char nouns[] = "node host hypervisor";
    if (dps_word_in(first, nouns) && dps_slice_is_digits(second))
        return dps_slice_from(second, first.at);
    bool is_role = dps_word_in(first, "compute network controller control gateway master "
                                      "worker source destination");
    return is_role && dps_word_in(second, nouns) ? first : DPS_SLICE("");
}

static bool read_heading_words(struct heading *heading, struct dps_slice text)
{
    static const char fillers[] = "flows flow openflow dump dumping rules of for on in the and "
                                  "bridge switch ovs table host node";
    struct dps_slice previous = DPS_SLICE(""), word;
    for (size_t i = 0; (word = take_heading_word(&text)).len; i++, previous = word) {
        if (i == MOST_HEADING_WORDS || dps_slice_chr(word, '='))
            return false;
        struct dps_slice after = text, next = take_heading_word(&after),
                         host = host_in_words(word, next);
        heading->host = host.len ? host : heading->host;
        /* OVN's tests choose a hypervisor with the command "as hv1". */
        if (host.len || (dps_slice_is(word, "as") && dps_looks_like_host(next)))
            continue;
        bool is_announced = dps_word_in(previous, "bridge switch") && !next.len;
        heading->names_subject |=
            is_announced || dps_slice_is(word, "flows") || dps_slice_is(word, "Flows");
        if (is_announced && dps_slice_only(word, "0123456789")) {
            heading->other = dps_slice_from(word, previous.at);
            heading->n_others++;
        }
        /* "Traffic to br-ex:" is a remark within the dump of another bridge. */
        bool is_remark = dps_word_in(previous, "to from via into towards");
        if (dps_word_in(word, fillers) || dps_slice_only(word, "0123456789"))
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
    return dps_word_in(word, "before after first second later now then again old new output "
                             "result results code console text shell bash log example snip "
                             "cut start begin end done stdout more tables meters groups "
                             "ports stats statistics afterwards next finally");
}

/* Whether a word has a time of day, as in 10:00:01. */
static bool has_clock_time(struct dps_slice word)
{
    dps_slice_cut(&word, ':');
    struct dps_slice minutes = dps_slice_cut(&word, ':');
    return minutes.len == 2 && dps_slice_only(minutes, "0123456789") &&
           dps_is_digit(dps_slice_first(word));
}

/* Syslog and the journal start a line with "TIME HOST PROGRAM[PID]:".  That host is on every line,
 * and is no heading even where wrapping has left the prefix alone on a line. */
static struct dps_slice skip_log_prefix(struct dps_slice text)
{
    struct dps_slice rest = dps_slice_take(text, LONGEST_HEADING);
    struct dps_slice time = DPS_SLICE(""), host = time;
    while (rest.len) {
        struct dps_slice word = dps_slice_cut(&rest, ' '), pid = word;
        struct dps_slice program = dps_slice_cut(&pid, '[');
        bool has_pid = program.len && dps_is_digit(dps_slice_first(pid));
        if (dps_slice_last(word) == ':' && (has_pid || has_clock_time(time)) &&
            !dps_looks_like_bridge(dps_slice_cut(&program, ':')))
            return dps_slice_trim(dps_slice_from(text, dps_slice_end(word)));
        time = host;
        host = word;
    }
    return text;
}

/* Reports on GitHub fold each dump away under "<details><summary>TITLE</summary>". */
static struct dps_slice title_of_details(struct dps_slice text)
{
    struct dps_slice rest = text;
    dps_slice_eat(&rest, "<details>");
    rest = dps_slice_trim_left(rest);
    return dps_slice_eat(&rest, "<summary>") ? dps_slice_cut(&rest, '<') : text;
}

bool dps_read_heading(struct dps_boundary *boundary, struct dps_slice text)
{
    text = title_of_details(skip_log_prefix(text));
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
    if (!text.len || text.len > LONGEST_HEADING || !read_heading_words(&heading, text))
        return false;
    bool is_ruled = dps_is_one_of(*text.at, "=*-[") || dps_slice_starts(text, "##");
    bool introduces = !heading.n_others || (is_ruled && heading.n_others <= 2) ||
                      (dps_slice_last(text) == ':' && *text.at != '#');
    /* A sentence may end with the name, as "Here are the flows of br-ex" does. */
    bool ends_with_bridge = heading.names_subject && heading.bridge.len && *text.at != '#' &&
                            dps_slice_end(heading.bridge) == dps_slice_end(text);
    if (heading.n_bridges == 1 && (introduces || ends_with_bridge)) {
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
            boundary->type = is_ruled || heading.names_subject ? DPS_AT_TITLE : DPS_AT_WORD;
        return boundary->type == DPS_AT_FILE ||
               ((dps_is_plain_name(heading.other) || dps_slice_chr(heading.other, ' ')) &&
                !is_common_word(heading.other));
    }
    return true;
}
