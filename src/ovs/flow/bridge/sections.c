#include "ovs/flow/bridge/sections.h"

#include "ovs/flow/bridge/splitter.h"

struct dps_input_section *dps_splitter_section(const struct dps_splitter *splitter)
{
    const struct dps_line_stream *stream = splitter->stream;
    bool is_open = stream->section != DPS_NO_ID && stream->generation == splitter->generation;
    return is_open ? &splitter->sections->list.at[stream->section] : NULL;
}

const struct dps_flow *dps_splitter_next_flow(const struct dps_splitter *splitter)
{
    const dps_flows *flows = &splitter->input->flows;
    return splitter->n_flows < flows->n ? &flows->at[splitter->n_flows] : NULL;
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

/* A loop's variable without a value leaves the section nameless, unless a heading names it. */
static struct dps_location location_of(const struct dps_splitter *splitter,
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

struct dps_input_section *dps_splitter_start(struct dps_splitter *splitter,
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
    if (!dps_array_push(&sections->list, section) || !sections->list.at) {
        splitter->failed = true;
        return NULL;
    }
    *splitter->stream =
        (struct dps_line_stream){ splitter->stream->label, (uint32_t)sections->list.n - 1,
                                  splitter->generation };
    return &sections->list.at[sections->list.n - 1];
}

struct dps_shell_call dps_splitter_next_call(struct dps_splitter *splitter, bool of_statistics)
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

static struct dps_input_section *start_dump(struct dps_splitter *splitter, uint32_t line)
{
    struct dps_shell_call call = dps_splitter_next_call(splitter, false);
    return dps_splitter_start(splitter, &call, line);
}

/* A dump that nothing announces may be of any bridge, even under a heading. */
static struct dps_input_section *start_next_dump(struct dps_splitter *splitter, uint32_t line)
{
    const struct dps_input_section *before = dps_splitter_section(splitter);
    if (before && before->type != DPS_CALL_STATISTICS && splitter->command.calls.n <= 1) {
        splitter->heading.bridge.len = 0;
        if (splitter->has_headings && !splitter->command.is_loop)
            return dps_splitter_start(splitter, &(struct dps_shell_call){ DPS_CALL_DUMP }, line);
    }
    return start_dump(splitter, line);
}

static void take_header(struct dps_splitter *splitter, const struct dps_boundary *boundary)
{
    struct dps_line_stream *stream = splitter->stream;
    struct dps_input_section *section = dps_splitter_section(splitter);
    bool is_thread = boundary->type == DPS_AT_THREAD;
    bool is_next_part = is_thread ? !dps_slice_equal(stream->first_thread, boundary->text)
                                  : stream->goes_on || splitter->is_one_reply;
    /* "| sort" moves all headers of a reply to its front. */
    bool is_unused = section && !section->n_flows &&
                     !(section->is_answered && (splitter->command.is_loop ||
                                                dps_dumps_several_bridges(&splitter->command)));
    bool has_flows = section && (section->type == DPS_CALL_DUMP || section->type == DPS_CALL_OTHER);
    if (!has_flows || !(is_unused || is_next_part))
        section = start_next_dump(splitter, boundary->line);
    if (!section)
        return;
    splitter->header_line = boundary->line;
    section->is_answered = true;
    section->is_whole = !section->filter.len;
    section->has_threads |= is_thread;
    section->kind = section->kind ?: is_thread ? DPS_DATAPATH : DPS_OPENFLOW;
    stream->goes_on = dps_slice_find(boundary->text, "more]");
    if (is_thread && !stream->first_thread.len)
        stream->first_thread = boundary->text;
}

/* Statistics that no command names are those of the dump before them. */
static void take_statistics(struct dps_splitter *splitter, const struct dps_boundary *boundary)
{
    struct dps_line_stream *stream = splitter->stream;
    struct dps_input_section *section = dps_splitter_section(splitter);
    bool is_awaited = section && section->type == DPS_CALL_STATISTICS && !stream->other_replies;
    if (!(section && stream->goes_on) && !is_awaited) {
        struct dps_shell_call call = dps_splitter_next_call(splitter, true);
        if (call.location.bridge.len && !dps_is_shell_variable(call.location.bridge))
            section = dps_splitter_start(splitter, &call, boundary->line);
        else if (!section)
            section = dps_splitter_start(splitter, &(struct dps_shell_call){ 0 }, boundary->line);
    }
    unsigned type = 1U << DPS_MAX(dps_slice_index(boundary->name, DPS_STATISTICS_REPLIES), 0);
    if (section && stream->other_replies & type && !stream->goes_on)
        section->statistics_line = section->statistics_line ?: boundary->line;
    stream->other_replies |= type;
    stream->goes_on = dps_slice_find(boundary->text, "more]");
}

static void take_message(struct dps_splitter *splitter, const struct dps_boundary *boundary)
{
    struct dps_shell_call call = { DPS_CALL_ADD, .location = dps_connections_locate(
                                                     &splitter->connections, boundary->name) };
    /* ovs-ofctl logs its messages among its output, if it is verbose. */
    const struct dps_flow *flow = dps_splitter_next_flow(splitter);
    const struct dps_input_section *section = dps_splitter_section(splitter);
    bool is_same = section && section->type == DPS_CALL_ADD &&
                   dps_slice_equal(section->location.bridge, call.location.bridge);
    if (flow && !flow->dumped && !is_same)
        dps_splitter_start(splitter, &call, boundary->line);
}

/* Gives the open section the text up to 'end', which has the next 'n_flows' flows. */
static void add_span(struct dps_splitter *splitter, struct dps_input_section *section,
                     size_t n_flows, const char *end, uint32_t end_line)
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
static void advance(struct dps_splitter *splitter, const char *end, uint32_t end_line)
{
    const dps_flows *flows = &splitter->input->flows;
    struct dps_input_section *section =
        dps_splitter_section(splitter) ?: start_dump(splitter, end_line);
    const struct dps_flow *first = NULL;
    if (section && section->n_flows)
        first = &flows->at[section->first_flow];
    size_t i = splitter->n_flows;
    for (; section && i < flows->n && flows->at[i].text < end; i++) {
        const struct dps_flow *flow = &flows->at[i];
        if (dps_splitter_starts_dump(splitter, section, first, flow, end)) {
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

static bool choose_stream(struct dps_splitter *splitter, struct dps_slice label)
{
    uint32_t id = dps_intern(&splitter->labels, label);
    if (id == splitter->streams.n &&
        !dps_array_push(&splitter->streams, (struct dps_line_stream){ label, DPS_NO_ID }))
        id = DPS_NO_ID;
    splitter->failed |= id == DPS_NO_ID;
    if (!splitter->failed)
        splitter->stream = &splitter->streams.at[id];
    return !splitter->failed;
}

static void take_boundary(struct dps_splitter *splitter, const struct dps_boundary *boundary,
                          const struct dps_boundary *next)
{
    if (boundary->line <= splitter->joined_line && boundary->type <= DPS_AT_TITLE)
        return;
    switch (boundary->type) {
    case DPS_AT_FLOW:
        break;
    case DPS_AT_COMMAND:
        dps_splitter_take_command(splitter, boundary);
        break;
    case DPS_AT_WORD:
    case DPS_AT_TITLE:
    case DPS_AT_BRIDGE:
    case DPS_AT_HOST:
    case DPS_AT_FILE:
        dps_splitter_take_heading(splitter, boundary, next);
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
    struct dps_splitter splitter = { sections, input, is_one_reply_reordered(input),
                                     .position = text, .labels.borrows = true };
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
    dps_splitter_finish_command(&splitter);

    dps_intern_free(&splitter.labels);
    dps_intern_free(&splitter.seen.matches);
    dps_array_free(&splitter.seen.flows);
    dps_buf_free(&splitter.seen.key);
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
