/* Makes one dump of all that an input has of a bridge. */
#include "ovs/flow/analysis/diff_ports.h"
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/bridge/bridges.h"
#include "ovs/flow/read/locate.h"
#include "ovs/flow/read/statistics.h"

struct bridge_merger {
    const struct dps_bridges *bridges;
    enum dps_moment moment;
    struct dps_dump *dump;
    struct dps_repeats *repeats;
    dps_section_list kept;     /* In the order of the input. */
    DPS_ARRAY(uint32_t) ranks; /* By flow of the dump: its section's index in 'kept'. */
};

/* A whole dump covers all others, and one with a filter those with the same filter. */
static bool choose_sections(struct bridge_merger *merger, const dps_section_list *all)
{
    struct dps_intern filters = { .borrows = true };
    bool is_covered = false, ok = true;
    for (size_t i = 0; ok && i < all->n; i++) {
        struct dps_input_section *section =
            all->at[merger->moment == DPS_EARLIEST ? i : all->n - 1 - i];
        size_t n_filters = filters.keys.n;
        bool is_repeat = section->filter.len && !dps_is_shell_variable(section->filter) &&
                         dps_intern(&filters, section->filter) < n_filters;
        if (!i)
            merger->repeats->line = section->line;
        if (is_covered || is_repeat)
            merger->repeats->n_dumps++;
        else
            ok = dps_array_push(&merger->kept, section);
        is_covered |= section->is_whole;
    }
    struct dps_input_section **kept = merger->kept.at;
    for (size_t i = 0, n = merger->kept.n; merger->moment == DPS_LATEST && i < n / 2; i++) {
        struct dps_input_section *other = kept[n - 1 - i];
        kept[n - 1 - i] = kept[i];
        kept[i] = other;
    }
    dps_intern_free(&filters);
    return ok;
}

static bool copy_flows(struct bridge_merger *merger)
{
    const struct dps_bridges *bridges = merger->bridges;
    bool ok = true;
    for (uint32_t rank = 0; rank < merger->kept.n; rank++) {
        const struct dps_input_section *section = merger->kept.at[rank];
        DPS_EACH_SPAN (span, &bridges->sections, section) {
            for (size_t i = 0; ok && i < span->n_flows; i++) {
                struct dps_flow flow = bridges->input->flows.at[span->first_flow + i];
                /* The last thread of one dump does not go on in the next. */
                if (flow.kind == DPS_DATAPATH && !section->has_threads)
                    flow.thread = 0;
                ok = dps_array_push(&merger->dump->flows, flow) &&
                     dps_array_push(&merger->ranks, rank);
            }
        }
    }
    return ok;
}

static void key_identity(const void *ports, struct dps_dissector *dissector, struct dps_buf *key)
{
    const uint32_t head[] = { dissector->flow->table, dissector->flow->priority };
    dps_buf_put_slice(key, DPS_BYTES_OF(head));
    dps_put_match_key(dissector, ports, key);
}

/* ovs-ofctl names ports on a terminal and numbers them in a pipe, so a dump and the same dump
 * through grep spell a flow differently.  The first part is taken to be of the other sort. */
static int find_ports(const struct bridge_merger *merger, struct dps_port_numbers *ports,
                      struct dps_error *err)
{
    const dps_flows *flows = &merger->dump->flows;
    size_t n_first = merger->kept.at[0]->n_flows;
    const struct dps_dump first = { .flows = { flows->at, n_first } };
    const struct dps_dump others = { .flows = { flows->at + n_first, flows->n - n_first } };
    return dps_port_numbers_find(ports, &first, &others, err);
}

/* Removes the flows whose text has been set to NULL, and returns their number. */
static size_t remove_marked(dps_flows *flows)
{
    size_t n_before = flows->n;
    flows->n = 0;
    for (size_t i = 0; i < n_before; i++) {
        if (flows->at[i].text)
            flows->at[flows->n++] = flows->at[i];
    }
    return n_before - flows->n;
}

/* Of a flow that is in several parts, keeps that of the part that wins. */
static int drop_repeated_flows(struct bridge_merger *merger, struct dps_error *err)
{
    dps_flows *flows = &merger->dump->flows;
    dps_flow_list list = { 0 };
    struct dps_groups groups = { 0 };
    struct dps_port_numbers ports;
    int rc = find_ports(merger, &ports, err) ?: dps_dump_list_all(merger->dump, &list, err);
    rc = rc ?: dps_groups_make(&groups, list.at, list.n, key_identity, &ports.reader, err);
    const uint32_t *ranks = merger->ranks.at;
    for (size_t i = 0; !rc && i < groups.list.n; i++) {
        const struct dps_group *group = &groups.list.at[i];
        size_t winner = merger->moment == DPS_LATEST ? group->n_flows - 1 : 0;
        uint32_t rank = ranks[group->flows[winner] - flows->at];
        for (size_t k = 0; k < group->n_flows; k++) {
            if (ranks[group->flows[k] - flows->at] != rank)
                flows->at[group->flows[k] - flows->at].text = NULL;
        }
    }
    merger->repeats->n_flows = remove_marked(flows);
    dps_groups_free(&groups);
    dps_port_numbers_free(&ports);
    dps_array_free(&list);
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
static int drop_relogged_flows(struct bridge_merger *merger, struct dps_error *err)
{
    const struct dps_dump *input = merger->bridges->input;
    dps_flows *flows = &merger->dump->flows;
    size_t n_logged = 0;
    DPS_EACH (flow, flows)
        n_logged += log_of(input, flow) != DPS_NO_LOG;
    if (n_logged < 2)
        return 0;
    dps_flow_list list = { 0 };
    struct dps_groups groups = { 0 };
    int rc = dps_dump_list_all(merger->dump, &list, err);
    rc = rc ?: dps_groups_make(&groups, list.at, list.n, key_logged, input, err);
    for (size_t i = 0; !rc && i < groups.list.n; i++) {
        const struct dps_group *group = &groups.list.at[i];
        for (size_t k = 0; k + 1 < group->n_flows; k++)
            flows->at[group->flows[k] - flows->at].text = NULL;
    }
    merger->repeats->n_messages = remove_marked(flows);
    dps_groups_free(&groups);
    dps_array_free(&list);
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

static int merge_flows(struct bridge_merger *merger, struct dps_error *err)
{
    if (!copy_flows(merger))
        return dps_no_memory(err);
    /* The commands of a script are listed as they come, so that check can tell of duplicates. */
    bool has_dump = false;
    DPS_EACH (section, &merger->kept)
        has_dump |= (*section)->type != DPS_CALL_ADD;
    bool may_repeat = has_dump && merger->kept.n > 1 && merger->dump->flows.n;
    int rc = may_repeat ? drop_repeated_flows(merger, err) : 0;
    return rc ?: rename_parts(merger->dump, merger->bridges->input) ? 0 : dps_no_memory(err);
}

static void take_over_flows(struct dps_dump *dump, struct dps_dump *input)
{
    dump->flows = input->flows;
    dump->tables = input->tables;
    dump->threads = input->threads;
    input->flows = (dps_flows){ 0 };
    input->tables = input->threads = (struct dps_intern){ 0 };
}

static bool add_damages(struct bridge_merger *merger, const struct dps_input_section *section)
{
    bool ok = true;
    DPS_EACH_SPAN (span, &merger->bridges->sections, section) {
        for (size_t i = 0; i < span->n_damages; i++)
            ok &= dps_array_push(&merger->dump->damages,
                                 merger->bridges->input->damages.at[span->first_damage + i]);
    }
    return ok;
}

/* Takes the damages and statistics, from all of the bridge's text but for the damages of the dumps
 * that are left out.  'flows' are those of the input. */
static bool read_other_text(struct bridge_merger *merger, const struct dps_bridge *bridge,
                            const struct dps_flow *flows)
{
    dps_excerpts excerpts = { 0 };
    size_t n_kept = 0, n_dumps = 0;
    bool ok = true;
    DPS_EACH (entry, &bridge->others) {
        const struct dps_input_section *section = *entry;
        bool is_dump = n_dumps < bridge->dumps.n && bridge->dumps.at[n_dumps] == section;
        bool is_kept = n_kept < merger->kept.n && merger->kept.at[n_kept] == section;
        n_dumps += is_dump;
        n_kept += is_kept;
        if (is_kept || !is_dump)
            ok &= add_damages(merger, section);
        DPS_EACH_SPAN (span, &merger->bridges->sections, section) {
            struct dps_flow_excerpt excerpt = { span->text, flows ? flows + span->first_flow : NULL,
                                                span->n_flows };
            ok &= section->has_foreign_statistics || dps_array_push(&excerpts, excerpt);
        }
    }
    ok = ok && dps_read_statistics(merger->dump, &excerpts);
    dps_array_free(&excerpts);
    return ok;
}

int dps_bridge_make_dump(struct dps_bridges *bridges, const struct dps_bridge *bridge,
                         enum dps_moment moment, struct dps_dump *dump, struct dps_repeats *repeats,
                         struct dps_error *err)
{
    struct dps_dump *input = bridges->input;
    const struct dps_flow *flows = input->flows.at;
    struct bridge_merger merger = { bridges, moment, dump, repeats };
    *repeats = (struct dps_repeats){ 0 };
    dump->path = input->path;
    dump->input_name = input->name;
    const struct dps_slice name = bridge->location.bridge;
    if ((name.len && !(dump->bridge = strndup(name.at, name.len))) ||
        (bridges->list.n > 1 && !(dump->label = strdup(bridge->label))))
        return dps_no_memory(err);

    int rc = choose_sections(&merger, &bridge->dumps) ? 0 : dps_no_memory(err);
    if (!rc && bridges->list.n == 1 && bridge->dumps.n <= 1)
        take_over_flows(dump, input);
    else if (!rc)
        rc = merge_flows(&merger, err);
    if (!rc && !read_other_text(&merger, bridge, flows))
        rc = dps_no_memory(err);
    rc = rc ?: drop_relogged_flows(&merger, err);
    dps_array_free(&merger.kept);
    dps_array_free(&merger.ranks);
    return rc;
}
