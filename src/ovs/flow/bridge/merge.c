/* Makes one dump of all that an input has of a bridge. */
#include "ovs/flow/analysis/diff_ports.h"
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/analysis/match_key.h"
#include "ovs/flow/bridge/bridges.h"
#include "ovs/flow/drop/groups.h"
#include "ovs/flow/read/locate.h"

static struct dps_input_section *nth_dump(const dps_section_list *all, enum dps_moment moment,
                                          size_t n)
{
    return all->at[moment == DPS_EARLIEST ? n : all->n - 1 - n];
}

static bool stands_for_bridge(const struct dps_input_section *section)
{
    return section->is_whole || section->input->is_joined;
}

/* A dump's lines are those of one file.  Of a bundle's members, it is the first that has a whole
 * dump, or else that with the longest excerpt. */
static struct dps_dump *choose_member(const dps_section_list *all, enum dps_moment moment)
{
    const struct dps_input_section *best = NULL;
    for (size_t i = 0; i < all->n && !(best && stands_for_bridge(best)); i++) {
        const struct dps_input_section *section = nth_dump(all, moment, i);
        if (!best || stands_for_bridge(section) || section->n_flows > best->n_flows)
            best = section;
    }
    return best ? best->input : NULL;
}

/* Marks the dumps that no other covers, going back from the latest or on from the earliest.  A
 * whole dump covers all others, and one with a filter those with the same filter. */
static void choose_sections(const dps_section_list *all, enum dps_moment moment,
                            struct dps_repeats *repeats)
{
    struct dps_intern filters = { .borrows = true };
    bool is_covered = false;
    repeats->input = choose_member(all, moment) ?: repeats->input;
    for (size_t i = 0; i < all->n; i++) {
        struct dps_input_section *section = nth_dump(all, moment, i);
        section->is_kept = false;
        if (section->input != repeats->input) {
            repeats->other_input = repeats->other_input ?: section->input;
            continue;
        }
        size_t n_filters = filters.keys.n;
        bool is_repeat = section->filter.len && !dps_is_shell_variable(section->filter) &&
                         dps_intern(&filters, section->filter) < n_filters;
        repeats->line = repeats->line ?: section->line;
        section->is_kept = !is_covered && !is_repeat;
        repeats->n_dumps += !section->is_kept;
        is_covered |= section->is_whole;
    }
    dps_intern_free(&filters);
}

static void key_identity(const void *ports, struct dps_dissector *dissector, struct dps_buf *key)
{
    const uint32_t head[] = { dissector->flow->table, dissector->flow->priority };
    dps_buf_put_slice(key, DPS_BYTES_OF(head));
    dps_put_match_key(dissector, ports, key);
}

/* Of the flows with one key, keeps only the last or, for DPS_EARLIEST, the first.  If 'parts' tells
 * the section of each flow, the others of that flow's section stay too. */
static int remove_duplicates(struct dps_dump *dump, dps_key_maker *make_key, const void *arg,
                             enum dps_moment moment, const uint32_t *parts, size_t *n_removed,
                             struct dps_error *err)
{
    dps_flows *flows = &dump->flows;
    struct dps_groups groups;
    int rc = dps_groups_of_dump(&groups, dump, make_key, arg, err);
    DPS_EACH (group, &groups.list) {
        ptrdiff_t winner = group->flows[moment == DPS_LATEST ? group->n_flows - 1 : 0] - flows->at;
        for (size_t k = 0; k < group->n_flows; k++) {
            ptrdiff_t index = group->flows[k] - flows->at;
            if (parts ? parts[index] != parts[winner] : index != winner)
                flows->at[index].text = NULL;
        }
    }
    dps_groups_free(&groups);

    *n_removed = flows->n;
    dps_array_keep(flow, flows, flow->text);
    *n_removed -= flows->n;
    return rc;
}

static enum dps_log log_of(const struct dps_dump *input, const struct dps_flow *flow)
{
    return flow->mentioned ? dps_log_before(dps_slice_span(input->loaded.text, flow->text))
                           : DPS_NO_LOG;
}

static void key_logged(const void *input, struct dps_dissector *dissector, struct dps_buf *key)
{
    const struct dps_flow *flow = dissector->flow;
    enum dps_log log = log_of(input, flow);
    dps_buf_putc(key, (int)log);
    if (log == DPS_FLOW_MOD_LOG)
        key_identity(NULL, dissector, key);
    else if (log == DPS_OVN_LOG)
        dps_buf_put_slice(key, dps_flow_text(flow));
    else
        dps_buf_put_slice(key, DPS_BYTES_OF(flow->text));
}

/* A flow_mod replaces the flow that has its match, and ovn-controller logs a flow at each step of
 * its life.  Of the messages about one flow, this keeps the last. */
static int remove_relogged_flows(struct dps_dump *dump, const struct dps_dump *input,
                                 size_t *n_removed, struct dps_error *err)
{
    size_t n_logged = 0;
    DPS_EACH (flow, &dump->flows)
        n_logged += log_of(input, flow) != DPS_NO_LOG;
    if (n_logged < 2)
        return 0;
    return remove_duplicates(dump, key_logged, input, DPS_LATEST, NULL, n_removed, err);
}

/* Where several kept dumps have the same flow, keeps the copy in the dump that wins.  The first
 * dump has 'n_first' flows. */
static int remove_repeated_flows(struct dps_dump *dump, enum dps_moment moment,
                                 const uint32_t *parts, size_t n_first, size_t *n_removed,
                                 struct dps_error *err)
{
    /* ovs-ofctl names ports on a terminal and numbers them in a pipe, so a dump and the same dump
     * through grep may differ in that. */
    const dps_flows *flows = &dump->flows;
    const struct dps_dump first = { .flows = { flows->at, n_first } };
    const struct dps_dump others = { .flows = { flows->at + n_first, flows->n - n_first } };
    struct dps_port_numbers ports;
    int rc = dps_port_numbers_find(&ports, &first, &others, err);
    rc = rc ?: remove_duplicates(dump, key_identity, &ports.reader, moment, parts, n_removed, err);
    dps_map_free(&ports.numbers);
    return rc;
}

/* Gives the dump its own names of tables and threads, in place of those of the whole input. */
static bool rename_parts(struct dps_dump *dump, const struct dps_dump *input)
{
    DPS_EACH (flow, &dump->flows) {
        uint32_t id = 0;
        if (flow->kind == DPS_DATAPATH && flow->thread) {
            id = dps_intern(&dump->threads, dps_dump_thread_name(input, flow->thread));
            flow->thread = id + 1;
        } else if (flow->kind == DPS_OPENFLOW && flow->names_table) {
            id = dps_intern(&dump->tables, dps_dump_table_name(input, flow->table, NULL));
            flow->table = DPS_FIRST_NAMED_TABLE + id;
        }
        if (id == DPS_NO_ID)
            return false;
    }
    return true;
}

static int merge_flows(struct dps_dump *dump, const struct dps_input_bridge *bridge,
                       enum dps_moment moment, size_t *n_removed, struct dps_error *err)
{
    DPS_ARRAY(uint32_t) parts = { 0 }; /* For each flow, the number of its section. */
    uint32_t n_kept = 0;
    size_t n_first = 0;
    bool has_dump = false, ok = true;
    DPS_EACH (entry, &bridge->dumps) {
        const struct dps_input_section *section = *entry;
        if (!section->is_kept)
            continue;
        n_first = n_kept++ ? n_first : section->n_flows;
        has_dump |= section->type != DPS_CALL_ADD;
        DPS_EACH (span, &section->spans) {
            DPS_EACH (flow, &span->flows) {
                struct dps_flow copy = *flow;
                /* The last thread of one dump does not go on in the next. */
                if (copy.kind == DPS_DATAPATH && !section->has_threads)
                    copy.thread = 0;
                ok &= dps_array_push(&dump->flows, copy) && dps_array_push(&parts, n_kept);
            }
        }
    }
    int rc = ok ? 0 : dps_no_memory(err);
    /* The commands of a script all stay, so that check can tell of duplicates. */
    if (!rc && has_dump && n_kept > 1 && parts.n)
        rc = remove_repeated_flows(dump, moment, parts.at, n_first, n_removed, err);
    dps_array_free(&parts);
    return rc;
}

/* Whether the one dump of a bridge has all flows of a member. */
static bool fills_member(const struct dps_input_bridge *bridge)
{
    const struct dps_input_section *section = bridge->dumps.at[0];
    return section->input->is_member && section->n_flows &&
           section->n_flows == section->input->flows.n;
}

static void take_over_flows(struct dps_dump *dump, struct dps_dump *input)
{
    dump->flows = input->flows;
    dump->tables = input->tables;
    dump->threads = input->threads;
    input->flows = (dps_flows){ 0 };
    input->tables = input->threads = (struct dps_intern){ 0 };
}

/* Takes the damaged flows from all of the bridge's text but the dumps that are left out. */
static bool copy_damages(struct dps_dump *dump, const struct dps_input_bridge *bridge,
                         const struct dps_dump *input)
{
    bool ok = true;
    DPS_EACH (section, &bridge->sections) {
        if (((*section)->is_dump && !(*section)->is_kept) || (*section)->input != input)
            continue;
        DPS_EACH (damage, &(*section)->damages)
            ok &= dps_array_push(&dump->damages, *damage);
    }
    return ok;
}

int dps_bridge_make_dump(struct dps_bridges *bridges, const struct dps_input_bridge *bridge,
                         enum dps_moment moment, struct dps_dump *dump, struct dps_repeats *repeats,
                         struct dps_error *err)
{
    *repeats = (struct dps_repeats){ .input = bridges->input };
    choose_sections(&bridge->dumps, moment, repeats);
    struct dps_dump *input = repeats->input;
    dump->path = input->path;
    dump->input_name = bridges->input->name;
    dump->lacks_flows = !input->has_dump;
    const struct dps_slice name = bridge->location.bridge;
    if ((name.len && !(dump->bridge = strndup(name.at, name.len))) ||
        (bridges->list.n > 1 && !(dump->label = strdup(bridge->label))))
        return dps_no_memory(err);

    dump->is_excerpt = bridge->dumps.n;
    DPS_EACH (section, &bridge->dumps)
        dump->is_excerpt &= !(*section)->is_kept || (*section)->filter.len;
    if (bridge->dumps.n <= 1 && (bridges->list.n == 1 || fills_member(bridge)))
        take_over_flows(dump, input);
    else if (merge_flows(dump, bridge, moment, &repeats->n_flows, err) ||
             !rename_parts(dump, input))
        return dps_no_memory(err);
    bool ok =
        bridges->kind == DPS_DATAPATH
            ? dps_merge_datapath_listings(&dump->config, &bridge->listings)
            : dps_merge_listings(&dump->config, &bridge->listings) && dps_find_group_exits(dump);
    if (!ok || !copy_damages(dump, bridge, input) || !dps_read_statistics(dump, &bridge->sections))
        return dps_no_memory(err);
    return remove_relogged_flows(dump, input, &repeats->n_messages, err);
}
