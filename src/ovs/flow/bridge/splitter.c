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

/* A line's label is a pod, a host, or else a file that is named after its bridge. */
static void set_label(struct dps_location *location, struct dps_slice label)
{
    if (dps_slice_eat(&label, "[pod/") ||
        (dps_looks_like_host(label) && !dps_looks_like_file(label) &&
         !dps_looks_like_bridge(label)))
        location->host = label;
    else if (label.len)
        dps_location_set_file(location, label);
}

/* Where the output of 'call' comes from, by the call, the shell that it runs in, the headings and
 * the label of its lines.  A loop's variable without a value leaves it nameless, unless a heading
 * names it. */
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
        (dps_has_variable_host(&location) || dps_is_shell_variable(location.bridge)))
        return (struct dps_location){ 0 };
    return location;
}

struct dps_input_section *dps_splitter_start(struct dps_splitter *splitter,
                                             struct dps_shell_call call, uint32_t line)
{
    struct dps_input_section section = { .input = splitter->input,
                                         .type = call.type,
                                         .reply = call.reply,
                                         .kind = call.kind,
                                         .location = location_of(splitter, &call),
                                         .filter = call.filter,
                                         .line = line };
    section.is_named_by_command =
        call.kind && call.location.bridge.len && section.location.bridge.len;
    section.is_whole =
        call.kind && call.type == DPS_CALL_DUMP && !call.filter.len && !splitter->command.is_prose;
    section.is_default_datapath = call.kind == DPS_DATAPATH && !call.reply &&
                                  !call.location.bridge.len && !section.location.bridge.len &&
                                  !dps_has_variable_host(&call.location);
    struct dps_sections *sections = splitter->sections;
    if (!dps_array_push(&sections->list, section) || !sections->list.at) {
        splitter->failed = true;
        return NULL;
    }
    *splitter->stream = (struct dps_line_stream){ .label = splitter->stream->label,
                                                  .section = (uint32_t)sections->list.n - 1,
                                                  .generation = splitter->generation };
    return &sections->list.at[sections->list.n - 1];
}

struct dps_shell_call dps_splitter_next_call(struct dps_splitter *splitter,
                                             enum dps_bridge_reply reply)
{
    const struct dps_command_line *command = &splitter->command;
    bool repeats = command->is_loop || splitter->has_headings || splitter->stream->label.len;
    size_t end = repeats ? splitter->next_call + command->calls.n : command->calls.n;
    for (size_t i = splitter->next_call; i < end; i++) {
        const struct dps_shell_call *call = &command->calls.at[i % command->calls.n];
        if (call->reply == reply) {
            splitter->next_call = i + 1;
            return *call;
        }
    }
    return (struct dps_shell_call){ reply ? DPS_CALL_STATISTICS : DPS_CALL_DUMP };
}
