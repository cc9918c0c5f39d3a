/* Splits an input at its boundaries into sections. */
#include "ovs/flow/bridge/splitter.h"

/* Opens a section for a dump that follows another without a command or a heading of its own.  It
 * may be of any bridge, so the last heading no longer names it. */
static struct dps_input_section *start_next_dump(struct dps_splitter *splitter, uint32_t line)
{
    const struct dps_input_section *before = dps_splitter_section(splitter);
    if (before && before->type != DPS_CALL_STATISTICS && splitter->command.calls.n <= 1) {
        splitter->heading.bridge.len = 0;
        if (splitter->has_headings && !splitter->command.is_loop)
            return dps_splitter_start(splitter, (struct dps_shell_call){ DPS_CALL_DUMP }, line);
    }
    return dps_splitter_start(splitter, dps_splitter_next_call(splitter, DPS_NO_REPLY), line);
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
                     !(section->has_reply && (splitter->command.is_loop ||
                                              dps_dumps_several_bridges(&splitter->command)));
    bool has_flows = section && (section->type == DPS_CALL_DUMP || section->type == DPS_CALL_OTHER);
    if (!has_flows || !(is_unused || is_next_part))
        section = start_next_dump(splitter, boundary->line);
    if (!section)
        return;
    splitter->header_line = boundary->line;
    section->has_reply = true;
    section->is_whole = !section->filter.len;
    section->has_threads |= is_thread;
    section->kind = section->kind ?: dps_boundary_kind(boundary);
    stream->goes_on = dps_slice_find(boundary->text, "more]");
    if (is_thread && !stream->first_thread.len)
        stream->first_thread = boundary->text;
}

/* Statistics that no command names are those of the dump before them. */
static void take_statistics(struct dps_splitter *splitter, const struct dps_boundary *boundary)
{
    struct dps_line_stream *stream = splitter->stream;
    struct dps_input_section *section = dps_splitter_section(splitter);
    bool is_awaited = section && section->type == DPS_CALL_STATISTICS && !stream->other_replies &&
                      (!section->reply || section->reply == boundary->reply);
    if (!(section && stream->goes_on) && !is_awaited) {
        struct dps_shell_call call = dps_splitter_next_call(splitter, boundary->reply);
        if ((call.location.bridge.len && !dps_is_shell_variable(call.location.bridge)) ||
            (section && section->reply == DPS_HOST_REPLY))
            section = dps_splitter_start(splitter, call, boundary->line);
        else if (!section)
            section = dps_splitter_start(splitter, (struct dps_shell_call){ 0 }, boundary->line);
    }
    unsigned type = 1U << boundary->reply;
    if (section && boundary->reply <= DPS_GROUP_STATISTICS) {
        section->has_statistics = true;
        if (stream->other_replies & type && !stream->goes_on)
            section->statistics_line = section->statistics_line ?: boundary->line;
    }
    stream->other_replies |= type;
    stream->goes_on = dps_slice_find(boundary->text, "more]");
}

/* Gives the open section the text up to 'end', which has the next 'n_flows' flows. */
static void add_span(struct dps_splitter *splitter, struct dps_input_section *section,
                     size_t n_flows, const char *end, uint32_t end_line)
{
    const dps_damages *damages = &splitter->input->damages;
    for (size_t *i = &splitter->n_damages; *i < damages->n && damages->at[*i].line < end_line; ++*i)
        splitter->failed |= !dps_array_push(&section->damages, damages->at[*i]);

    size_t n = section->spans.n;
    bool adjoins = n && dps_slice_end(section->spans.at[n - 1].text) == splitter->position;
    struct dps_input_span empty = { .text.at = splitter->position,
                                    .flows.at = dps_splitter_next_flow(splitter) };
    if (!adjoins && !dps_array_push(&section->spans, empty)) {
        splitter->failed = true;
        return;
    }
    struct dps_input_span *span = &section->spans.at[section->spans.n - 1];
    span->text = dps_slice_span(span->text.at, splitter->position = end);
    span->flows.n += n_flows;
    section->n_flows += n_flows;
    splitter->n_flows += n_flows;
}

/* Assigns all text up to 'end', which is on the line 'end_line', to the open section, or to new
 * ones where the flows themselves show that another dump begins. */
static void advance(struct dps_splitter *splitter, const char *end, uint32_t end_line)
{
    const dps_flows *flows = &splitter->input->flows;
    struct dps_input_section *section =
        dps_splitter_section(splitter) ?: start_next_dump(splitter, end_line);
    size_t i = splitter->n_flows;
    for (; section && i < flows->n && flows->at[i].text < end; i++) {
        const struct dps_flow *flow = &flows->at[i];
        if (dps_splitter_starts_dump(splitter, section, flow, end)) {
            add_span(splitter, section, i - splitter->n_flows, flow->text, flow->line);
            section = start_next_dump(splitter, flow->line);
        }
        if (section && !section->first_flow) {
            section->first_flow = flow;
            if (!section->location.bridge.len && !section->has_reply)
                section->line = flow->line;
        }
    }
    if (section)
        add_span(splitter, section, i - splitter->n_flows, DPS_MAX(end, splitter->position),
                 end_line);
}

static bool choose_stream(struct dps_splitter *splitter, struct dps_slice label)
{
    struct dps_line_stream fresh = { .label = label, .section = DPS_NO_ID };
    splitter->stream = dps_map_add(&splitter->streams, label, fresh);
    splitter->failed |= !splitter->stream;
    return !splitter->failed;
}

static void take_boundary(struct dps_splitter *splitter, const struct dps_boundary *boundary,
                          const struct dps_boundary *next)
{
    /* The rest of a wrapped command may look like a command or a heading of its own. */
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
        dps_splitter_take_message(splitter, boundary);
        break;
    }
}

/* tac and sort move the last header of a reply away from the end. */
static bool is_one_reply_reordered(const struct dps_dump *input)
{
    const struct dps_boundary *first = NULL;
    size_t n_last = 0, n_more = 0;
    DPS_EACH (boundary, &input->boundaries) {
        if (boundary->type == DPS_AT_FLOW_REPLY) {
            first = first ?: boundary;
            ++*(dps_slice_find(boundary->text, "more]") ? &n_more : &n_last);
        }
    }
    return n_last == 1 && n_more && input->flows.n && input->flows.at->line < first->line;
}

bool dps_split_input(struct dps_sections *sections, struct dps_dump *input)
{
    const char *text = input->loaded.text ?: "";
    struct dps_splitter splitter = { .sections = sections,
                                     .input = input,
                                     .is_one_reply = is_one_reply_reordered(input),
                                     .start = sections->list.n,
                                     .first_section = sections->list.n,
                                     .position = text };
    const struct dps_boundary *boundaries = input->boundaries.at;
    size_t n = input->boundaries.n;
    dps_splitter_find_connections(&splitter);
    choose_stream(&splitter, DPS_SLICE(""));
    for (size_t i = 0; i < n && !splitter.failed; i++) {
        advance(&splitter, boundaries[i].text.at, boundaries[i].line);
        if (choose_stream(&splitter, boundaries[i].label))
            take_boundary(&splitter, &boundaries[i], i + 1 < n ? &boundaries[i + 1] : NULL);
    }
    if (!splitter.failed)
        advance(&splitter, text + input->loaded.len, UINT32_MAX);
    dps_splitter_finish_command(&splitter);

    dps_map_free(&splitter.streams);
    dps_map_free(&splitter.connections);
    dps_map_free(&splitter.seen.flows);
    dps_buf_free(&splitter.seen.key);
    dps_array_free(&splitter.command.calls);
    return !splitter.failed;
}

void dps_read_between_flows(const struct dps_input_section *section,
                            void (*read)(void *arg, struct dps_slice text), void *arg)
{
    DPS_EACH (span, &section->spans) {
        const char *from = span->text.at, *end = dps_slice_end(span->text);
        DPS_EACH (flow, &span->flows) {
            if (flow->text > from + strlen("\n "))
                read(arg, dps_slice_span(from, flow->text));
            from = flow->text + flow->len;
        }
        if (end > from)
            read(arg, dps_slice_span(from, end));
    }
}

void dps_sections_free(struct dps_sections *sections)
{
    DPS_EACH (section, &sections->list) {
        dps_array_free(&section->spans);
        dps_array_free(&section->damages);
    }
    dps_array_free(&sections->list);
    dps_arena_free(&sections->arena);
}
