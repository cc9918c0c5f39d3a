#include "flow/bridge/sections.h"

#include <math.h>

#include "flow/bridge/connections.h"
#include "flow/bridge/prompt.h"

#define MOST_WRAPPED_LINES 4

/* The lines that have one label, or none.  Those of several may be mixed, as pdsh mixes them. */
struct stream {
    struct dps_slice label;
    uint32_t section;    /* The one that is open, or DPS_NO_ID. */
    uint32_t generation; /* That of the command under which it was opened. */
    bool goes_on;        /* Its last header has "flags=[more]". */
    struct dps_slice first_thread;
    unsigned other_replies; /* A bit for each type that its section has. */
};

struct splitter {
    struct dps_sections *sections;
    const struct dps_dump *input;
    bool is_one_reply;
    bool failed;

    struct dps_intern labels;
    DPS_ARRAY(struct stream) streams; /* By those. */
    struct stream *stream;

    struct dps_connections connections;

    struct dps_command_line command;
    uint32_t generation;           /* Counts the commands. */
    size_t next_call;              /* The first of the command's that has had no output yet. */
    size_t first_section;          /* The first since the command. */
    bool has_headings;             /* They name the command's output, so its order need not. */
    bool has_seen_host;            /* In a prompt. */
    struct dps_location shell;     /* Where the commands run. */
    struct dps_location heading;   /* What the headings since the command have named. */
    struct dps_slice naming_label; /* That of the latest command or heading. */
    uint32_t joined_line; /* The last that has been read as the rest of a wrapped command. */

    const char *position; /* All before this has been given to a section. */
    size_t n_flows, n_damages;
};

static struct dps_input_section *open_section(const struct splitter *splitter)
{
    const struct stream *stream = splitter->stream;
    bool is_open = stream->section != DPS_NO_ID && stream->generation == splitter->generation;
    return is_open ? &splitter->sections->list.at[stream->section] : NULL;
}

static void set_label(struct dps_location *location, struct dps_slice label)
{
    if (dps_slice_eat(&label, "[pod/") ||
        (dps_looks_like_host(label) && !dps_looks_like_file(label) &&
         !dps_looks_like_bridge(label)))
        location->host = label;
    else if (label.len)
        dps_location_set_file(location, label);
}

/* A loop's variable without a value leaves the section without a name, unless a heading gives one.
 */
static struct dps_location location_of(const struct splitter *splitter,
                                       const struct dps_shell_call *call)
{
    struct dps_location location = call->location, heading = splitter->heading;
    if (!location.host.len && !location.container.len)
        location.container = splitter->shell.container;
    if (heading.host.len)
        *(dps_is_shell_variable(location.container) ? &location.container : &location.host) =
            heading.host;
    location.host = location.host.len ? location.host : splitter->shell.host;
    location.container = heading.container.len ? heading.container : location.container;
    location.bridge = heading.bridge.len ? heading.bridge : location.bridge;
    /* A file that grep has read may be a session, whose own lines name its bridges. */
    struct dps_slice label = splitter->stream->label, named = location.bridge;
    set_label(&location, label);
    if (named.len && dps_looks_like_file(label) && dps_slice_equal(label, splitter->naming_label))
        location = (struct dps_location){ location.host, label, named };
    if (call->type != DPS_CALL_ADD && splitter->command.is_loop &&
        (dps_is_shell_variable(location.host) || dps_is_shell_variable(location.container) ||
         dps_is_shell_variable(location.bridge)))
        return (struct dps_location){ 0 };
    return location;
}

static struct dps_input_section *start_section(struct splitter *splitter,
                                               const struct dps_shell_call *call, uint32_t line)
{
    struct dps_input_section section = { call->type,   call->kind, location_of(splitter, call),
                                         call->filter, line,       .first_span = DPS_NO_ID };
    section.is_named_by_command =
        call->kind && call->location.bridge.len && section.location.bridge.len;
    section.is_whole = call->kind && call->type == DPS_CALL_DUMP && !call->filter.len &&
                       !splitter->command.is_prose;
    section.is_default_datapath = call->kind == DPS_DATAPATH && !call->location.bridge.len &&
                                  !section.location.bridge.len &&
                                  !dps_is_shell_variable(call->location.host) &&
                                  !dps_is_shell_variable(call->location.container);
    struct dps_sections *sections = splitter->sections;
    if (!dps_array_push(&sections->list, section)) {
        splitter->failed = true;
        return NULL;
    }
    *splitter->stream = (struct stream){ splitter->stream->label, (uint32_t)sections->list.n - 1,
                                         splitter->generation };
    return &sections->list.at[sections->list.n - 1];
}

/* The call that has printed the next flows, or the next statistics. */
static struct dps_shell_call next_call(struct splitter *splitter, bool of_statistics)
{
    const struct dps_command_line *command = &splitter->command;
    bool repeats = command->is_loop || splitter->has_headings || splitter->stream->label.len;
    size_t end = repeats ? splitter->next_call + command->calls.n : command->calls.n;
    for (size_t i = splitter->next_call; i < end; i++) {
        const struct dps_shell_call *call = &command->calls.at[i % command->calls.n];
        if ((call->type == DPS_CALL_STATISTICS) == of_statistics) {
            splitter->next_call = i + 1;
            return *call;
        }
    }
    return (struct dps_shell_call){ of_statistics ? DPS_CALL_STATISTICS : DPS_CALL_DUMP };
}

static struct dps_input_section *start_dump(struct splitter *splitter, uint32_t line)
{
    struct dps_shell_call call = next_call(splitter, false);
    return start_section(splitter, &call, line);
}

static size_t count_dump_calls(const struct dps_command_line *command)
{
    size_t n = 0;
    DPS_EACH (call, &command->calls)
        n += call->type == DPS_CALL_DUMP && !call->is_redirected;
    return n;
}

static bool dumps_several(const struct dps_command_line *command)
{
    size_t n = count_dump_calls(command);
    return n > 1 ||
           (n && command->is_loop && dps_is_shell_variable(command->calls.at->location.bridge));
}

/* The order of a line's commands names their output only if each has had one of its own. */
static void finish_command(struct splitter *splitter)
{
    struct dps_sections *sections = splitter->sections;
    size_t n_calls = count_dump_calls(&splitter->command), n_dumps = 0;
    bool are_answered = true;
    for (size_t i = splitter->first_section; i < sections->list.n; i++) {
        const struct dps_input_section *section = &sections->list.at[i];
        if (section->type == DPS_CALL_DUMP && (section->n_flows || section->is_answered)) {
            n_dumps++;
            are_answered &= section->is_answered;
        }
    }
    bool is_doubtful = n_calls > 1 && n_dumps % n_calls && !splitter->has_headings;
    const struct dps_shell_call *calls = splitter->command.calls.at;
    bool differ = false;
    for (size_t i = 1; is_doubtful && i < splitter->command.calls.n; i++)
        differ |= !dps_slice_equal(calls[i].location.bridge, calls->location.bridge) ||
                  !dps_slice_equal(calls[i].location.host, calls->location.host) ||
                  !dps_slice_equal(calls[i].location.container, calls->location.container);
    for (size_t i = splitter->first_section; differ && i < sections->list.n; i++) {
        sections->list.at[i].location = (struct dps_location){ 0 };
        sections->list.at[i].is_unparted = !are_answered;
    }
}

static const struct dps_flow *next_flow(const struct splitter *splitter)
{
    const dps_flows *flows = &splitter->input->flows;
    return splitter->n_flows < flows->n ? &flows->at[splitter->n_flows] : NULL;
}

static void follow_shell(struct splitter *splitter)
{
    const struct dps_command_line *command = &splitter->command;
    /* A selection with the mouse often starts after the first prompt. */
    if (command->prompt_host.len && !splitter->has_seen_host) {
        DPS_EACH (section, &splitter->sections->list)
            section->location.host =
                section->location.host.len ? section->location.host : command->prompt_host;
        splitter->has_seen_host = true;
    }
    if (command->prompt_host.len)
        splitter->shell = (struct dps_location){ command->prompt_host };
    if (command->logs_out)
        splitter->shell = (struct dps_location){ 0 };
    if (!command->calls.n && command->login.host.len)
        splitter->shell = command->login;
    else if (!command->calls.n && command->login.container.len)
        splitter->shell.container = command->login.container;
}

/* A comment in a file of flows may quote a command, and so may a remark within a dump.  A prompt
 * alone ends no dump either. */
static bool is_no_command(const struct splitter *splitter, struct dps_slice text)
{
    struct dps_command_line line = { 0 };
    const struct dps_flow *flow = next_flow(splitter);
    const struct dps_input_section *section = open_section(splitter);
    bool ok = dps_command_line_read(&line, text);
    bool has_subject =
        line.calls.n && (line.calls.at->location.bridge.len || line.calls.at->kind == DPS_DATAPATH);
    bool is_comment = flow && !flow->dumped && !flow->mentioned;
    dps_array_free(&line.calls);
    dps_arena_free(&line.texts);
    if (line.is_empty)
        return ok && section && section->n_flows;
    return ok && line.is_prose && (!has_subject || is_comment);
}

/* A terminal that has wrapped the flows has wrapped a long command at the same column. */
static struct dps_slice unwrap_command(struct splitter *splitter,
                                       const struct dps_boundary *boundary)
{
    const struct dps_dump *input = splitter->input;
    const struct dps_flow *flow = next_flow(splitter);
    const char *end = input->loaded.text + input->loaded.len, *start = boundary->text.at;
    struct dps_slice text = boundary->text, parts[MOST_WRAPPED_LINES];
    size_t width = input->wrap_width, n_parts = 1;
    if (!width)
        return text;
    while (start > input->loaded.text && start[-1] != '\n' && (size_t)(text.at - start) <= width)
        start--;
    struct dps_slice rest =
        dps_slice_take(dps_slice_span(start, end), MOST_WRAPPED_LINES * (width + 1));
    struct dps_slice line = dps_slice_cut(&rest, '\n');
    if (line.len != width || dps_slice_end(line) <= text.at)
        return text;
    parts[0] = dps_slice_span(text.at, dps_slice_end(line));
    while (line.len == width && n_parts < MOST_WRAPPED_LINES) {
        line = dps_slice_cut(&rest, '\n');
        struct dps_slice host;
        if ((flow && flow->text < dps_slice_end(line)) || dps_slice_find(line, " reply") ||
            dps_slice_find(line, "flow-dump") ||
            dps_take_prompt(&(struct dps_slice){ line.at, line.len }, &host))
            break;
        parts[n_parts++] = line;
    }
    splitter->joined_line = boundary->line + (uint32_t)n_parts - 1;
    splitter->failed |= !dps_join_slices(&splitter->command.texts, parts, n_parts, &text);
    return text;
}

static void take_command(struct splitter *splitter, const struct dps_boundary *boundary)
{
    struct dps_slice text = unwrap_command(splitter, boundary);
    if (is_no_command(splitter, text))
        return;
    const struct dps_command_line *command = &splitter->command;
    struct dps_input_section *before = open_section(splitter);
    bool may_be_empty = before && command->has_prompt && command->calls.n == 1 &&
                        count_dump_calls(command) && !before->filter.len &&
                        !splitter->has_headings && boundary->line == before->line + 1;
    finish_command(splitter);
    splitter->failed |= !dps_command_line_read(&splitter->command, text);
    /* On a terminal, ovs-ofctl prints nothing at all for a bridge without flows. */
    if (may_be_empty && command->has_prompt)
        before->is_answered = true;

    follow_shell(splitter);
    /* A heading's host holds for the commands below it, unless they know better. */
    struct dps_slice host = splitter->heading.host;
    const struct dps_location *own = command->calls.n ? &command->calls.at->location : NULL;
    if (command->prompt_host.len || (own && (own->host.len || dps_slice_equal(own->bridge, host))))
        host.len = 0;
    splitter->heading = (struct dps_location){ host };
    splitter->naming_label = boundary->label;
    splitter->generation++;
    splitter->next_call = 0;
    splitter->first_section = splitter->sections->list.n;
    splitter->has_headings = false;
    if (command->calls.n) {
        struct dps_shell_call call =
            next_call(splitter, command->calls.at->type == DPS_CALL_STATISTICS);
        start_section(splitter, &call, boundary->line);
    }
}

/* Whether the open section waits for the output of a command that has named its one bridge. */
static bool awaits_named_output(const struct splitter *splitter)
{
    const struct dps_input_section *section = open_section(splitter);
    const struct dps_command_line *command = &splitter->command;
    return section && !section->n_flows && !section->is_answered && section->location.bridge.len &&
           command->calls.n == 1 && command->calls.at->type == DPS_CALL_DUMP &&
           command->calls.at->location.bridge.len && !splitter->has_headings;
}

/* Whether the command in force runs on one host or container after another. */
static bool varies_by_host(const struct dps_command_line *command)
{
    if (!command->calls.n || !(command->is_loop || command->calls.n > 1))
        return false;
    const struct dps_location *first = &command->calls.at->location;
    const struct dps_location *last = &command->calls.at[command->calls.n - 1].location;
    return first->bridge.len && !dps_is_shell_variable(first->bridge) &&
           dps_slice_equal(first->bridge, last->bridge) &&
           (dps_is_shell_variable(first->host) || dps_is_shell_variable(first->container) ||
            !dps_slice_equal(first->host, last->host) ||
            !dps_slice_equal(first->container, last->container));
}

/* A word that could be anything is a name only where a name is to be expected. */
static bool is_name(const struct splitter *splitter, const struct dps_boundary *word,
                    const struct dps_boundary *next)
{
    const struct dps_command_line *command = &splitter->command;
    const struct dps_flow *flow = next_flow(splitter);
    /* The output of dump-tables has lines such as "      matching:". */
    const char *start = word->text.at;
    if (start - splitter->input->loaded.text >= 2 && start[-1] == ' ' && start[-2] == ' ')
        return false;
    bool before_header = next && next->type >= DPS_AT_FLOW_REPLY && next->type <= DPS_AT_THREAD &&
                         next->line <= word->line + 2;
    bool before_dump = flow && flow->dumped && flow->line <= word->line + 2 &&
                       (flow->kind == DPS_DATAPATH || !flow->table || flow->names_table);
    if (command->is_loop && command->calls.n && !awaits_named_output(splitter))
        return dumps_several(command) || varies_by_host(command);
    return before_header ||
           (word->type == DPS_AT_TITLE && before_dump && !count_dump_calls(command));
}

/* As in "alpha:" above one session and "beta:" above another.  They may be two moments of one host,
 * but to keep them apart loses nothing. */
static bool is_title_of_command(const struct dps_boundary *word, const struct dps_boundary *next)
{
    return next && next->type == DPS_AT_COMMAND && next->line <= word->line + 2 &&
           *word->name.at >= 'a' &&
           (word->type == DPS_AT_TITLE ||
            (dps_slice_last(word->text) == ':' && word->text.len == word->name.len + 1));
}

static void take_heading(struct splitter *splitter, const struct dps_boundary *boundary)
{
    const struct dps_command_line *command = &splitter->command;
    bool runs_elsewhere = command->calls.n && (command->calls.at->location.host.len ||
                                               command->calls.at->location.container.len);
    bool names_host = varies_by_host(command) || (boundary->type == DPS_AT_HOST &&
                                                  (runs_elsewhere || !dumps_several(command)));
    if (!names_host && awaits_named_output(splitter))
        return;
    /* The section that the command has opened was for what this heading now names. */
    const struct dps_input_section *before = open_section(splitter);
    if (!splitter->has_headings && before && !before->n_flows && !before->is_answered)
        splitter->next_call = 0;
    splitter->has_headings = true;
    splitter->naming_label = boundary->label;

    struct dps_location *heading = &splitter->heading;
    if (names_host)
        heading->host = boundary->name;
    else if (boundary->type == DPS_AT_FILE)
        dps_location_set_file(heading, boundary->name);
    else
        heading->bridge = boundary->name;
    heading->host = boundary->host.len ? boundary->host : heading->host;

    struct dps_shell_call call = next_call(splitter, false);
    if (dps_slice_find(boundary->text, "able ") && !call.filter.len)
        call.filter = boundary->text;
    if (boundary->type == DPS_AT_FILE && dps_slice_find(boundary->name, "dump-") &&
        !dps_slice_find(boundary->name, "dump-flows"))
        call.type = DPS_CALL_STATISTICS;
    struct dps_input_section *section = start_section(splitter, &call, boundary->line);
    /* Mininet has a heading for a switch without flows too. */
    if (section && dps_slice_starts(boundary->text, "*** ") && count_dump_calls(command))
        section->is_answered = true;
}

/* A dump that nothing announces may be of any bridge, even under a heading. */
static struct dps_input_section *start_next_dump(struct splitter *splitter, uint32_t line)
{
    const struct dps_input_section *before = open_section(splitter);
    if (before && before->type != DPS_CALL_STATISTICS && splitter->command.calls.n <= 1) {
        splitter->heading.bridge.len = 0;
        if (splitter->has_headings && !splitter->command.is_loop)
            return start_section(splitter, &(struct dps_shell_call){ DPS_CALL_DUMP }, line);
    }
    return start_dump(splitter, line);
}

static void take_header(struct splitter *splitter, const struct dps_boundary *boundary)
{
    struct stream *stream = splitter->stream;
    struct dps_input_section *section = open_section(splitter);
    bool is_thread = boundary->type == DPS_AT_THREAD;
    bool is_next_part = is_thread ? !dps_slice_equal(stream->first_thread, boundary->text)
                                  : stream->goes_on || splitter->is_one_reply;
    /* "| sort" moves all headers of a reply to its front. */
    bool is_unused =
        section && !section->n_flows &&
        !(section->is_answered && (splitter->command.is_loop || dumps_several(&splitter->command)));
    bool has_flows = section && (section->type == DPS_CALL_DUMP || section->type == DPS_CALL_OTHER);
    if (!has_flows || !(is_unused || is_next_part))
        section = start_next_dump(splitter, boundary->line);
    if (!section)
        return;
    section->is_answered = true;
    section->is_whole = !section->filter.len;
    section->has_threads |= is_thread;
    section->kind = section->kind ?: is_thread ? DPS_DATAPATH : DPS_OPENFLOW;
    stream->goes_on = dps_slice_find(boundary->text, "more]");
    if (is_thread && !stream->first_thread.len)
        stream->first_thread = boundary->text;
}

/* Statistics that no command names are those of the dump before them. */
static void take_statistics(struct splitter *splitter, const struct dps_boundary *boundary)
{
    struct stream *stream = splitter->stream;
    struct dps_input_section *section = open_section(splitter);
    bool is_awaited = section && section->type == DPS_CALL_STATISTICS && !stream->other_replies;
    if (!(section && stream->goes_on) && !is_awaited) {
        struct dps_shell_call call = next_call(splitter, true);
        if (call.location.bridge.len && !dps_is_shell_variable(call.location.bridge))
            section = start_section(splitter, &call, boundary->line);
        else if (!section)
            section = start_section(splitter, &(struct dps_shell_call){ 0 }, boundary->line);
    }
    unsigned type = 1U << dps_slice_index(boundary->name, "TABLE METER GROUP GROUP_DESC");
    if (section && stream->other_replies & type && !stream->goes_on)
        section->statistics_line = section->statistics_line ?: boundary->line;
    stream->other_replies |= type;
    stream->goes_on = dps_slice_find(boundary->text, "more]");
}

static void take_message(struct splitter *splitter, const struct dps_boundary *boundary)
{
    struct dps_shell_call call = { DPS_CALL_ADD, .location = dps_connections_locate(
                                                     &splitter->connections, boundary->name) };
    /* ovs-ofctl logs its messages among its output, if it is verbose. */
    const struct dps_flow *flow = next_flow(splitter);
    const struct dps_input_section *section = open_section(splitter);
    bool is_same = section && section->type == DPS_CALL_ADD &&
                   dps_slice_equal(section->location.bridge, call.location.bridge);
    if (flow && !flow->dumped && !is_same)
        start_section(splitter, &call, boundary->line);
}

static bool has_blanked_out_value(struct dps_slice match)
{
    return dps_slice_find(match, ".x") || dps_slice_find(match, ":x") ||
           dps_slice_chr(match, 'X') || dps_slice_chr(match, '*') || dps_slice_chr(match, '<');
}

/* Dumps without headers may follow each other with nothing between them.  A table cannot hold a
 * flow twice, and a dump lists its tables in order. */
static bool starts_dump(const struct dps_input_section *section, const struct dps_flow *first,
                        const struct dps_flow *flow, bool by_order)
{
    if (section->type == DPS_CALL_STATISTICS || section->type == DPS_CALL_ADD)
        return section->type == DPS_CALL_STATISTICS || flow->dumped;
    if (!first || flow->kind != DPS_OPENFLOW || !flow->dumped)
        return false;
    if (by_order && !flow->names_table && flow->table < flow[-1].table)
        return true;
    return flow->table == first->table && flow->priority == first->priority &&
           dps_slice_equal(dps_flow_match(flow), dps_flow_match(first)) &&
           fabs(dps_flow_duration(flow) - dps_flow_duration(first)) > 0 &&
           !has_blanked_out_value(dps_flow_match(flow));
}

/* Gives the open section the text up to 'end', which has the next 'n_flows' flows. */
static void add_span(struct splitter *splitter, struct dps_input_section *section, size_t n_flows,
                     const char *end, uint32_t end_line)
{
    struct dps_sections *sections = splitter->sections;
    const dps_damages *damages = &splitter->input->damages;
    struct dps_input_span span = { dps_slice_span(splitter->position, end), splitter->n_flows,
                                   n_flows, splitter->n_damages, .next = DPS_NO_ID };
    while (splitter->n_damages < damages->n && damages->at[splitter->n_damages].line < end_line)
        splitter->n_damages++;
    span.n_damages = splitter->n_damages - span.first_damage;
    splitter->position = end;
    splitter->n_flows += n_flows;
    section->n_flows += n_flows;
    if (section->first_span != DPS_NO_ID && section->last_span + 1 == sections->spans.n) {
        struct dps_input_span *last = &sections->spans.at[section->last_span];
        last->text.len += span.text.len;
        last->n_flows += n_flows;
        last->n_damages += span.n_damages;
        return;
    }
    if (!dps_array_push(&sections->spans, span)) {
        splitter->failed = true;
        return;
    }
    uint32_t index = (uint32_t)sections->spans.n - 1;
    *(section->first_span == DPS_NO_ID ? &section->first_span
                                       : &sections->spans.at[section->last_span].next) = index;
    section->last_span = index;
}

/* Gives out all that precedes 'end', which is on the line 'end_line'. */
static void advance(struct splitter *splitter, const char *end, uint32_t end_line)
{
    const dps_flows *flows = &splitter->input->flows;
    struct dps_input_section *section = open_section(splitter) ?: start_dump(splitter, end_line);
    bool by_order = dumps_several(&splitter->command) && !splitter->has_headings;
    const struct dps_flow *first = NULL;
    if (section && section->n_flows)
        first = &flows->at[section->first_flow];
    size_t i = splitter->n_flows;
    for (; section && i < flows->n && flows->at[i].text < end; i++) {
        const struct dps_flow *flow = &flows->at[i];
        if (starts_dump(section, first, flow, by_order && !section->is_answered)) {
            add_span(splitter, section, i - splitter->n_flows, flow->text, flow->line);
            section = start_next_dump(splitter, flow->line);
            first = NULL;
        }
        if (section && !first) {
            first = flow;
            section->first_flow = i;
            if (!section->location.bridge.len && !section->is_answered)
                section->line = flow->line;
        }
    }
    if (section)
        add_span(splitter, section, i - splitter->n_flows, DPS_MAX(end, splitter->position),
                 end_line);
}

static bool choose_stream(struct splitter *splitter, struct dps_slice label)
{
    uint32_t id = dps_intern(&splitter->labels, label);
    if (id == splitter->streams.n &&
        !dps_array_push(&splitter->streams, (struct stream){ label, DPS_NO_ID }))
        id = DPS_NO_ID;
    splitter->failed |= id == DPS_NO_ID;
    if (!splitter->failed)
        splitter->stream = &splitter->streams.at[id];
    return !splitter->failed;
}

static void take_boundary(struct splitter *splitter, const struct dps_boundary *boundary,
                          const struct dps_boundary *next)
{
    if (boundary->line <= splitter->joined_line && boundary->type <= DPS_AT_TITLE)
        return;
    switch (boundary->type) {
    case DPS_AT_FLOW:
        break;
    case DPS_AT_COMMAND:
        take_command(splitter, boundary);
        break;
    case DPS_AT_WORD:
    case DPS_AT_TITLE:
        if (is_title_of_command(boundary, next))
            splitter->heading.host = boundary->name;
        else if (is_name(splitter, boundary, next))
            take_heading(splitter, boundary);
        break;
    case DPS_AT_BRIDGE:
    case DPS_AT_HOST:
    case DPS_AT_FILE:
        take_heading(splitter, boundary);
        break;
    case DPS_AT_FLOW_REPLY:
    case DPS_AT_THREAD:
        take_header(splitter, boundary);
        break;
    case DPS_AT_OTHER_REPLY:
        take_statistics(splitter, boundary);
        break;
    case DPS_AT_MESSAGE:
    case DPS_AT_CONNECTION:
        take_message(splitter, boundary);
        break;
    }
}

/* tac and sort move the last header of a reply away from the end. */
static bool is_one_reply_reordered(const struct dps_dump *input)
{
    const struct dps_boundary *first = NULL;
    size_t n_last = 0, n_more = 0;
    DPS_EACH (boundary, &input->boundaries.list) {
        if (boundary->type == DPS_AT_FLOW_REPLY) {
            first = first ?: boundary;
            ++*(dps_slice_find(boundary->text, "more]") ? &n_more : &n_last);
        }
    }
    return n_last == 1 && n_more && input->flows.n && input->flows.at->line < first->line;
}

bool dps_sections_find(struct dps_sections *sections, const struct dps_dump *input)
{
    *sections = (struct dps_sections){ 0 };
    const char *text = input->loaded.text ?: "";
    struct splitter splitter = { sections, input, is_one_reply_reordered(input), .position = text,
                                 .labels.borrows = true };
    const struct dps_boundary *boundaries = input->boundaries.list.at;
    size_t n = input->boundaries.list.n;
    splitter.failed = !dps_connections_find(&splitter.connections, &input->boundaries);
    choose_stream(&splitter, DPS_SLICE(""));
    for (size_t i = 0; i < n && !splitter.failed; i++) {
        advance(&splitter, boundaries[i].text.at, boundaries[i].line);
        if (choose_stream(&splitter, boundaries[i].label))
            take_boundary(&splitter, &boundaries[i], i + 1 < n ? &boundaries[i + 1] : NULL);
    }
    if (!splitter.failed)
        advance(&splitter, text + input->loaded.len, UINT32_MAX);
    finish_command(&splitter);

    dps_intern_free(&splitter.labels);
    dps_array_free(&splitter.streams);
    dps_connections_free(&splitter.connections);
    sections->texts = splitter.command.texts;
    dps_array_free(&splitter.command.calls);
    return !splitter.failed;
}

void dps_sections_free(struct dps_sections *sections)
{
    dps_array_free(&sections->list);
    dps_array_free(&sections->spans);
    dps_arena_free(&sections->texts);
}
