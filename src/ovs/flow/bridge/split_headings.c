/* Decides which lines of an input are headings, and opens a section for what each names. */
#include "ovs/flow/bridge/splitter.h"
#include "ovs/flow/config/listing.h"

#define LONGEST_PORT_HEADING 1024 /* With the line that follows it. */

/* Whether the open section waits for the output of a command that has named its one bridge. */
static bool awaits_named_output(const struct dps_splitter *splitter)
{
    const struct dps_input_section *section = dps_splitter_section(splitter);
    const struct dps_command_line *command = &splitter->command;
    return section && !section->n_flows && !section->has_reply && section->location.bridge.len &&
           command->calls.n == 1 && command->calls.at->type == DPS_CALL_DUMP &&
           command->calls.at->location.bridge.len && !splitter->has_headings;
}

static bool precedes_header(const struct dps_boundary *word, const struct dps_boundary *next)
{
    return next && next->line <= word->line + 2 &&
           (next->type == DPS_AT_FLOW_REPLY || next->type == DPS_AT_OTHER_REPLY ||
            next->type == DPS_AT_THREAD);
}

static bool precedes_first_flow(const struct dps_splitter *splitter,
                                const struct dps_boundary *word)
{
    const struct dps_flow *flow = dps_splitter_next_flow(splitter);
    return flow && flow->dumped && flow->line <= word->line + 2 &&
           (flow->kind == DPS_DATAPATH || !flow->table || flow->names_table);
}

/* A word that could be anything is a name only where a name is to be expected. */
static bool is_name(const struct dps_splitter *splitter, const struct dps_boundary *word,
                    const struct dps_boundary *next)
{
    const struct dps_command_line *command = &splitter->command;
    /* The output of dump-tables has lines such as "      matching:". */
    const char *start = word->text.at;
    if (start - splitter->input->loaded.text >= 2 && start[-1] == ' ' && start[-2] == ' ')
        return false;
    if (command->is_loop && command->calls.n && !awaits_named_output(splitter))
        return dps_dumps_several_bridges(command) || dps_varies_by_host(command);
    return precedes_header(word, next) ||
           (word->type == DPS_AT_TITLE && precedes_first_flow(splitter, word) &&
            !dps_count_dump_calls(command));
}

/* Hosts are also named in the remarks above their own flows, as in "# vm1". */
static bool is_host_heading(const struct dps_splitter *splitter, const struct dps_boundary *host,
                            const struct dps_boundary *next)
{
    const struct dps_flow *flow = dps_splitter_next_flow(splitter);
    if (!flow || (next && next->line < flow->line) || dps_slice_ends(host->text, ">>"))
        return true;
    /* A wrapped prefix of a log names its host above every flow. */
    if (dps_slice_equal(host->name, splitter->heading.host) && dps_splitter_section(splitter))
        return false;
    return splitter->command.is_loop ||
           (precedes_first_flow(splitter, host) && !dps_count_dump_calls(&splitter->command));
}

/* Whether a word titles a command, as "alpha:" above one session and "beta:" above another.  Such
 * titles are taken for hosts: they may be two moments of one host, but to keep those apart loses
 * nothing. */
static bool is_title_of_command(const struct dps_boundary *word, const struct dps_boundary *next)
{
    return next && next->type == DPS_AT_COMMAND && next->line <= word->line + 2 &&
           *word->name.at >= 'a' &&
           (word->type == DPS_AT_TITLE ||
            (dps_slice_last(word->text) == ':' && word->text.len == word->name.len + 1));
}

static void take_name(struct dps_splitter *splitter, const struct dps_boundary *boundary)
{
    const struct dps_command_line *command = &splitter->command;
    bool runs_elsewhere = command->calls.n && (command->calls.at->location.host.len ||
                                               command->calls.at->location.container.len);
    bool names_host =
        dps_varies_by_host(command) ||
        (boundary->type == DPS_AT_HOST && (runs_elsewhere || !dps_dumps_several_bridges(command)));
    if (!names_host && awaits_named_output(splitter))
        return;
    /* The command's first section is still empty, so this heading names its first call. */
    const struct dps_input_section *before = dps_splitter_section(splitter);
    if (!splitter->has_headings && before && !before->n_flows && !before->has_reply)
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

    struct dps_shell_call call = dps_splitter_next_call(splitter, DPS_NO_REPLY);
    if (!call.filter.len &&
        (dps_slice_find(boundary->text, "table ") || dps_slice_find(boundary->text, "Table ")))
        call.filter = boundary->text;
    if (boundary->type == DPS_AT_FILE && dps_slice_find(boundary->name, "dump-") &&
        !dps_slice_find(boundary->name, "dump-flows"))
        call.type = DPS_CALL_STATISTICS;
    struct dps_input_section *section = dps_splitter_start(splitter, call, boundary->line);
    /* Mininet has a heading for a switch without flows too. */
    if (section && dps_slice_starts(boundary->text, "*** ") && dps_count_dump_calls(command))
        section->has_reply = true;
}

/* dpif/show and ovs-vsctl show name each bridge above its ports, and not above its flows. */
static bool heads_ports(const struct dps_splitter *splitter, const struct dps_boundary *heading)
{
    const struct dps_loaded *loaded = &splitter->input->loaded;
    struct dps_slice rest = dps_slice_span(heading->text.at, loaded->text + loaded->len);
    return dps_heads_ports(dps_slice_take(rest, LONGEST_PORT_HEADING));
}

void dps_splitter_take_heading(struct dps_splitter *splitter, const struct dps_boundary *boundary,
                               const struct dps_boundary *next)
{
    if (heads_ports(splitter, boundary))
        return;
    if (boundary->type == DPS_AT_HOST && !is_host_heading(splitter, boundary, next))
        return;
    bool is_sure = boundary->type != DPS_AT_WORD && boundary->type != DPS_AT_TITLE;
    if (!is_sure && is_title_of_command(boundary, next))
        splitter->heading.host = boundary->name;
    else if (is_sure || is_name(splitter, boundary, next))
        take_name(splitter, boundary);
}
