#include "ovs/flow/read/reader.h"

#include "ovs/flow/config/group_text.h"
#include "ovs/flow/parse/odd_keys.h"
#include "ovs/flow/read/locate.h"

/* Each attempt to read a flow may look at the whole rest of the line, so their number must not grow
 * with its length. */
#define MOST_FALSE_STARTS 16

/* A longer here-document is a saved dump rather than something that a person has typed. */
#define LONGEST_HERE_DOCUMENT 4096

#define LONGEST_LISTING ((size_t)16 * 1024)

#define PROGRESS_LINES 8192

/* One line, and how far we have got in it. */
struct line_position {
    struct dps_slice line;
    uint32_t number;
    const char *prefix; /* Where the last flow on it has ended. */
    const char *from;
    int n_false_starts;
};

static void add_damage(struct dps_flow_reader *reader, uint32_t line, const char *problem,
                       struct dps_slice culprit)
{
    reader->dissector.failed |=
        !dps_array_push(&reader->damages, (struct dps_damage){ line, problem, culprit });
}

/* What a shell is given between "<<EOF" and "EOF" is part of a command. */
static void note_here_document(struct dps_flow_reader *reader, struct dps_slice text)
{
    struct dps_slice body = dps_lines_rest(&reader->lines);
    if (!dps_slice_eat_through(&text, "<<") || !dps_slice_find(text, "EOF") || !body.len)
        return;
    const char *end = dps_slice_find(dps_slice_take(body, LONGEST_HERE_DOCUMENT), "EOF");
    reader->command_end = end && end[strlen("EOF")] == '\n' ? end : NULL;
}

/* What cat shows just before a dump, or after one, is the file that the flows were added from. */
static void note_listing(struct dps_flow_reader *reader, struct dps_slice text)
{
    const char *cat = dps_slice_find(text, " cat ");
    struct dps_slice body = dps_lines_rest(&reader->lines);
    if (!cat || cat == text.at || !dps_is_one_of(cat[-1], "$#%") || !body.len)
        return;
    const char *end = dps_slice_find(dps_slice_take(body, LONGEST_LISTING), "dump-flows ");
    bool follows_dump = reader->flows.n && reader->flows.at[reader->flows.n - 1].dumped;
    if (end || (follows_dump && body.len <= LONGEST_LISTING))
        reader->command_end = end ?: reader->lines.end;
}

/* Looks for boundaries, commands and errors in text that is no flow. */
static void read_other(struct dps_flow_reader *reader, const struct line_position *place,
                       struct dps_slice text)
{
    const char *line_end = dps_slice_end(place->line);
    bool precedes_flow = dps_slice_end(text) < line_end;
    text = dps_slice_trim(text);
    reader->has_text |= text.len > 0;
    reader->dissector.failed |=
        !dps_boundary_scan(&reader->scanner, text, line_end, place->number, precedes_flow);
    note_listing(reader, text);
    /* Most flows have nothing before them, and so need none of the searches below. */
    if (text.len < strlen("$ cat <<EOF"))
        return;
    note_here_document(reader, text);
    if (dps_slice_eat_through(&text, "decode error: "))
        add_damage(reader, place->number, "ovs-ofctl could not decode the rest of a reply",
                   dps_first_word(text));
}

static uint8_t indent_of(const struct line_position *place, const struct dps_flow *flow)
{
    struct dps_slice prefix = dps_slice_span(place->line.at, flow->text);
    if (prefix.len <= DPS_MAX_INDENT && dps_slice_only(prefix, " "))
        return (uint8_t)prefix.len;
    return dps_slice_starts(dps_flow_text(flow), "cookie=") && dps_slice_last(prefix) == ' ';
}

static void add_flow(struct dps_flow_reader *reader, const struct line_position *place,
                     struct dps_flow *flow)
{
    dps_flow_prefetch_ahead(flow);
    flow->line = place->number;
    flow->indent = indent_of(place, flow);
    if (flow->has_odd_keys)
        dps_canonicalize_keys(flow, &reader->dissector);
    /* A flow without counters can have lost its start only if nothing precedes it on its line. */
    flow->headless &= flow->dumped || flow->text == place->line.at;
    reader->dissector.failed |= !dps_array_push(&reader->flows, *flow);
}

/* Where the next flow on a line could start, after one that is damaged. */
static const char *skip_damaged(const struct line_position *place, const struct dps_parsed *parsed)
{
    struct dps_slice rest = dps_slice_from(place->line, parsed->after);
    for (bool passed_actions = parsed->flow.actions; rest.len;) {
        struct dps_slice word = dps_first_word(rest);
        if (dps_starts_like_dump(rest) || (passed_actions && dps_slice_starts(rest, " recirc_id(")))
            break;
        passed_actions |= word.len && dps_actions_label_len(parsed->flow.kind, rest);
        rest = dps_slice_skip(rest, word.len ?: 1);
    }
    return rest.at;
}

/* Logs and traces label many a match that never had actions, as in "Flow: ...". */
static bool is_labelled(struct dps_slice prefix)
{
    prefix = dps_slice_trim_right(prefix);
    return prefix.len > 1 && dps_slice_last(prefix) == ':' &&
           dps_is_letter(prefix.at[prefix.len - 2]);
}

static bool has_role(const struct dps_parsed *parsed, enum dps_flow_role role)
{
    return parsed->roles & DPS_FLOW_ROLE_BIT(role);
}

static bool has_counter(const struct dps_parsed *parsed)
{
    return has_role(parsed, DPS_FLOW_ROLE_PACKETS) || has_role(parsed, DPS_FLOW_ROLE_BYTES);
}

/* Whether a damaged flow has enough of what only a dump has to count wherever it stands. */
static bool looks_dumped(const struct dps_parsed *parsed)
{
    /* Ports have packets and bytes too. */
    if (parsed->flow.kind == DPS_DATAPATH)
        return has_counter(parsed) &&
               (parsed->flow.match_end || has_role(parsed, DPS_FLOW_ROLE_DURATION));
    if (has_role(parsed, DPS_FLOW_ROLE_PACKETS))
        return parsed->n_known > 1;
    return parsed->flow.dumped &&
           (has_role(parsed, DPS_FLOW_ROLE_COOKIE) || has_role(parsed, DPS_FLOW_ROLE_TABLE));
}

/* Whether a comma ties the culprit to what precedes it. */
static bool is_tied(const struct dps_parsed *parsed)
{
    return parsed->culprit.at > parsed->flow.text && parsed->culprit.at[-1] == ',';
}

/* Whether a match without counters or actions is the start of a flow. */
static bool looks_cut(const struct line_position *place, const struct dps_parsed *parsed)
{
    const struct dps_flow *flow = &parsed->flow;
    struct dps_slice rest = dps_slice_from(place->line, parsed->after);
    bool several = parsed->n_known > 1 || is_tied(parsed);
    bool sentence = !several && parsed->status == DPS_STRAY && rest.len;
    if (sentence || is_labelled(dps_slice_span(place->prefix, flow->text)) ||
        dps_slice_find(rest, "action=("))
        return false;
    if (flow->kind == DPS_OPENFLOW)
        return has_role(parsed, DPS_FLOW_ROLE_COOKIE) || has_role(parsed, DPS_FLOW_ROLE_PRIORITY);
    if (has_counter(parsed))
        return false;
    return several || has_role(parsed, DPS_FLOW_ROLE_RECIRC_ID) ||
           has_role(parsed, DPS_FLOW_ROLE_UFID) ||
           !strncmp(flow->text, "ct_state(", strlen("ct_state("));
}

/* Whether what could not be read was meant as a flow. */
static bool is_damaged(const struct line_position *place, const struct dps_parsed *parsed,
                       enum dps_flow_context context)
{
    const struct dps_flow *flow = &parsed->flow;
    struct dps_slice rest = dps_slice_from(place->line, parsed->after);
    bool was_prefix =
        !flow->dumped && !flow->actions && dps_starts_like_dump(dps_slice_trim_left(rest));
    if (!parsed->problem || was_prefix)
        return false;
    /* A sentence may well quote both counters. */
    if (looks_dumped(parsed) &&
        (context == DPS_LISTED || (context == DPS_MENTIONED && parsed->n_known > 2)))
        return true;
    if (flow->actions)
        return context == DPS_LISTED || looks_dumped(parsed);

    const char *label = flow->kind == DPS_OPENFLOW ? "actions=" : " actions:";
    bool has_label = dps_slice_find(dps_slice_take(rest, DPS_MAX_FLOW_BYTES), label);
    /* A mentioned flow with a bad value is reported, or else what follows that value would be read
     * as a whole flow. */
    if (context != DPS_LISTED)
        return context == DPS_MENTIONED && has_label &&
               (parsed->status == DPS_DAMAGED ||
                dps_log_before(dps_slice_span(place->prefix, flow->text)));
    if (has_label)
        return parsed->status == DPS_DAMAGED || parsed->n_known > 1 || is_tied(parsed) ||
               has_role(parsed, DPS_FLOW_ROLE_PACKETS);
    return looks_cut(place, parsed);
}

static bool reaches_end(const struct line_position *place, const struct dps_parsed *parsed)
{
    struct dps_slice rest = dps_slice_from(place->line, parsed->after);
    if (!parsed->status)
        return dps_slice_only(rest, " \t,.\\") || dps_slice_starts(rest, ", d");
    return parsed->ends_early || dps_slice_only(rest, " \t.\\") ||
           dps_slice_is(parsed->culprit, "\\");
}

/* A group's buckets have actions too. */
static bool is_group(const struct dps_parsed *parsed)
{
    struct dps_slice text = dps_slice_span(parsed->flow.text, parsed->after);
    return dps_slice_starts(text, "group_id=") || dps_slice_starts(text, "bucket=");
}

static enum dps_flow_context context_of(const struct dps_flow_reader *reader,
                                        const struct line_position *place,
                                        const struct dps_parsed *parsed)
{
    enum dps_flow_context context =
        dps_classify_prefix(dps_slice_span(place->prefix, parsed->flow.text));
    struct dps_slice rest = dps_slice_from(place->line, parsed->after);
    bool words_follow = dps_slice_eat(&rest, " ") && dps_is_letter(dps_slice_first(rest));
    if (!parsed->n_known && (context == DPS_MENTIONED || words_follow))
        return DPS_FOREIGN;
    bool in_command =
        reader->in_command || (reader->command_end && place->line.at < reader->command_end);
    return context == DPS_LISTED && in_command ? DPS_MENTIONED : context;
}

static void parse_at(struct dps_flow_reader *reader, struct dps_slice line,
                     const struct dps_flow_start *start, struct dps_parsed *parsed)
{
    struct dps_slice text = dps_slice_from(line, start->at);
    dps_parse_flow(start->kind, text, &reader->dissector, parsed);
    /* The bracket that was not opened may be one around the flow. */
    if (parsed->status == DPS_DAMAGED && parsed->flow.actions && parsed->after[-1] == ')' &&
        dps_slice_last(dps_slice_trim_right(dps_slice_span(line.at, start->at))) == '(')
        dps_parse_flow(start->kind, dps_slice_span(start->at, parsed->after - 1),
                       &reader->dissector, parsed);
}

/* Returns false if the rest of the line is not worth looking at. */
static bool read_at(struct dps_flow_reader *reader, struct line_position *place,
                    const struct dps_flow_start *start)
{
    struct dps_parsed parsed;
    const char *end = dps_slice_end(place->line);
    parse_at(reader, place->line, start, &parsed);
    bool counted = parsed.flow.has_packets || dps_starts_like_dump(dps_slice_span(start->at, end));
    enum dps_flow_context context =
        counted && !parsed.status ? DPS_LISTED : context_of(reader, place, &parsed);
    bool group = !counted && is_group(&parsed);
    if (reaches_end(place, &parsed) && (context != DPS_FOREIGN || counted || group))
        dps_join(&reader->joiner, &reader->lines, place->line, &reader->dissector, &parsed);

    if (group)
        context = DPS_FOREIGN;
    if (!parsed.status && parsed.flow.dumped)
        context = DPS_LISTED;
    if (!parsed.status && start->cut && context == DPS_LISTED)
        dps_parse_fail(&parsed, DPS_DAMAGED, DPS_HEADLESS,
                       dps_slice_span(place->prefix, start->at));
    if (!parsed.status) {
        parsed.flow.mentioned = context == DPS_MENTIONED;
        read_other(reader, place, dps_slice_span(place->prefix, start->at));
        if (context != DPS_FOREIGN)
            add_flow(reader, place, &parsed.flow);
        /* The rest of the line after a group's bucket is more buckets, and no flow. */
        place->prefix = place->from = context == DPS_FOREIGN ? end : parsed.after;
        return true;
    }
    if (is_damaged(place, &parsed, context)) {
        read_other(reader, place, dps_slice_span(place->prefix, start->at));
        add_damage(reader, place->number, parsed.problem, parsed.culprit);
        place->prefix = place->from = DPS_MAX(skip_damaged(place, &parsed), start->at + 1);
        return true;
    }
    /* The flow may be inside a string that was taken for a value, so go on at its quote. */
    const char *quote = dps_slice_chr(dps_slice_span(start->at, parsed.after), '"');
    place->from = quote ?: DPS_MAX(parsed.after, start->at + 1);
    return ++place->n_false_starts < MOST_FALSE_STARTS;
}

static void read_line(struct dps_flow_reader *reader, struct dps_slice line, uint32_t number)
{
    struct line_position place = { line, number, line.at, line.at };
    const char *next_line = reader->lines.next;
    if (dps_skip_group(&reader->lines, line, &reader->joiner.text)) {
        reader->has_text = true;
        reader->in_command = false;
        return;
    }
    for (struct dps_flow_start start; dps_locate(line, place.from, &start);) {
        if (!read_at(reader, &place, &start))
            break;
    }
    /* Joining has written over the end of the line. */
    bool joined = reader->lines.next != next_line;
    struct dps_slice rest = dps_slice_from(line, place.prefix);
    if (joined)
        reader->wrap_width = DPS_MAX(reader->wrap_width, line.len);
    else if (rest.len)
        read_other(reader, &place, rest);
    reader->in_command = !joined && dps_slice_last(dps_slice_trim_right(rest)) == '\\' &&
                         (reader->in_command || dps_classify_prefix(rest) != DPS_LISTED);
}

void dps_flow_reader_run(struct dps_flow_reader *reader)
{
    const char *start = reader->lines.next;
    struct dps_slice line;
    for (size_t i = 1; !reader->dissector.failed; i++) {
        uint32_t number = reader->lines.n_passed + 1;
        if (!dps_lines_next(&reader->lines, &line))
            break;
        read_line(reader, line, number);
        if (reader->progress && i % PROGRESS_LINES == 0)
            reader->progress((double)(line.at - start) / (double)(reader->lines.end - start));
    }
}

void dps_flow_reader_free(struct dps_flow_reader *reader)
{
    dps_array_free(&reader->flows);
    dps_array_free(&reader->damages);
    dps_array_free(&reader->scanner.boundaries);
    dps_dissector_free(&reader->dissector);
    dps_buf_free(&reader->joiner.text);
}
