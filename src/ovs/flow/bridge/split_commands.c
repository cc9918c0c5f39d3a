/* The commands of an input: where each runs, and which sections are its output. */
#include "ovs/flow/bridge/splitter.h"

#define MOST_WRAPPED_LINES 4

/* The calls of a command line name its dumps by their order.  If the number of dumps shows that
 * some call has printed none, that order cannot be trusted, and the names are taken back. */
void dps_splitter_finish_command(struct dps_splitter *splitter)
{
    struct dps_sections *sections = splitter->sections;
    size_t n_calls = dps_count_dump_calls(&splitter->command), n_dumps = 0;
    bool are_answered = true;
    for (size_t i = splitter->first_section; i < sections->list.n; i++) {
        const struct dps_input_section *section = &sections->list.at[i];
        if (section->type == DPS_CALL_DUMP && (section->n_flows || section->has_reply)) {
            n_dumps++;
            are_answered &= section->has_reply;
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
        sections->list.at[i].mixes_bridges = !are_answered;
    }
}

static void follow_shell(struct dps_splitter *splitter)
{
    const struct dps_command_line *command = &splitter->command;
    /* A selection with the mouse often starts after the first prompt. */
    if (command->prompt_host.len && !splitter->has_seen_host) {
        for (size_t i = splitter->start; i < splitter->sections->list.n; i++) {
            struct dps_slice *host = &splitter->sections->list.at[i].location.host;
            *host = host->len ? *host : command->prompt_host;
        }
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
static bool is_no_command(const struct dps_splitter *splitter, const struct dps_command_line *line)
{
    const struct dps_flow *flow = dps_splitter_next_flow(splitter);
    const struct dps_input_section *section = dps_splitter_section(splitter);
    if (line->is_empty)
        return section && section->n_flows;
    const struct dps_shell_call *call = line->calls.n ? line->calls.at : NULL;
    bool has_target = call && (call->location.bridge.len || call->kind == DPS_DATAPATH);
    return line->is_prose && (!has_target || (flow && !flow->dumped && !flow->mentioned));
}

/* A terminal that has wrapped the flows has wrapped a long command at the same column. */
static struct dps_slice unwrap_command(struct dps_splitter *splitter,
                                       const struct dps_boundary *boundary)
{
    const struct dps_dump *input = splitter->input;
    const struct dps_flow *flow = dps_splitter_next_flow(splitter);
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
    parts[0] = dps_slice_from(line, text.at);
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
    text = dps_slices_join(&splitter->sections->arena, parts, n_parts);
    splitter->failed |= !text.at;
    return text;
}

void dps_splitter_take_command(struct dps_splitter *splitter, const struct dps_boundary *boundary)
{
    struct dps_command_line *command = &splitter->command, line;
    splitter->failed |= !dps_command_line_read(&line, unwrap_command(splitter, boundary), command,
                                               &splitter->sections->arena);
    if (is_no_command(splitter, &line)) {
        dps_array_free(&line.calls);
        return;
    }
    struct dps_input_section *before = dps_splitter_section(splitter);
    bool may_be_empty = before && command->has_prompt && command->calls.n == 1 &&
                        dps_count_dump_calls(command) && !before->filter.len &&
                        !splitter->has_headings && boundary->line == before->line + 1;
    dps_splitter_finish_command(splitter);
    dps_array_free(&command->calls);
    *command = line;
    /* On a terminal, ovs-ofctl prints nothing at all for a bridge without flows. */
    if (may_be_empty && command->has_prompt)
        before->has_reply = true;

    follow_shell(splitter);
    /* A heading's host holds for the commands below it, unless they name a host themselves. */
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
    if (own) {
        struct dps_shell_call call = dps_splitter_next_call(splitter, command->calls.at->reply);
        dps_splitter_start(splitter, call, boundary->line);
    }
}
