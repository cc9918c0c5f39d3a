#include "ovs/flow/bridge/bridges.h"

#include "ovs/flow/bridge/repeats.h"

/* A dump without a name is compared with so many before it, which keeps the time linear. */
#define MOST_CANDIDATES 8

struct sorter {
    struct dps_bridges *bridges;
    enum dps_flow_kind kind;
    struct dps_intern names;          /* Of the bridges that have one, with their hosts. */
    DPS_ARRAY(uint32_t) named;        /* By those: an index of the bridges. */
    uint32_t recent[MOST_CANDIDATES]; /* Bridges, that of the latest dump last. */
    size_t n_recent;
    struct dps_buf key;
    bool failed;
};

static bool is_dump(const struct dps_input_section *section, enum dps_flow_kind kind)
{
    bool is_of_kind = !section->kind || section->kind == kind;
    return section->n_flows || (is_of_kind && section->is_answered && section->location.bridge.len);
}

static struct dps_slice key_of(struct sorter *sorter, const struct dps_location *location)
{
    dps_buf_clear(&sorter->key);
    const struct dps_slice parts[] = { location->host, location->container, location->bridge };
    for (size_t i = 0; i < DPS_COUNT(parts); i++) {
        dps_buf_put_slice(&sorter->key, parts[i]);
        dps_buf_putc(&sorter->key, '\n');
    }
    sorter->failed |= sorter->key.failed;
    return dps_buf_slice(&sorter->key);
}

static uint32_t find_named(struct sorter *sorter, const struct dps_location *location)
{
    uint32_t id = dps_intern_find(&sorter->names, key_of(sorter, location));
    return id < sorter->named.n ? sorter->named.at[id] : DPS_NO_ID;
}

/* The bridge that the flows of 'section' show it to be of, where one of the two has no name. */
static uint32_t infer_bridge(struct sorter *sorter, struct dps_input_section *section)
{
    struct dps_bridges *bridges = sorter->bridges;
    for (size_t i = 0; i < sorter->n_recent && section->type != DPS_CALL_ADD; i++) {
        struct dps_bridge *bridge = &bridges->list.at[sorter->recent[i]];
        struct dps_input_section *last = bridge->dumps.at[bridge->dumps.n - 1];
        if ((bridge->location.bridge.len && section->location.bridge.len) ||
            !dps_slice_equal(bridge->location.host, section->location.host))
            continue;
        /* To hold each of many small dumps against one large one would take quadratic time. */
        bool is_latest = i + 1 == sorter->n_recent;
        if (!is_latest && last->n_flows > 2 * section->n_flows)
            continue;
        enum dps_relation relation = dps_relate_dumps(bridges, last, section, &sorter->failed);
        if (relation == DPS_SAME_FLOWS)
            section->is_whole = !section->filter.len;
        else if (relation == DPS_EXCERPT)
            section->is_whole &= section->n_flows > last->n_flows;
        else if (is_latest && !section->location.bridge.len &&
                 dps_is_next_table(bridges, last, section))
            last->is_whole = section->is_whole = false;
        else
            continue;
        bridge->inferred_line = bridge->inferred_line ?: section->line;
        return sorter->recent[i];
    }
    return DPS_NO_ID;
}

static void note_recent(struct sorter *sorter, uint32_t index)
{
    size_t i = 0;
    while (i < sorter->n_recent && sorter->recent[i] != index)
        i++;
    if (i == sorter->n_recent && i < MOST_CANDIDATES)
        sorter->n_recent++;
    for (i %= MOST_CANDIDATES; i + 1 < sorter->n_recent; i++)
        sorter->recent[i] = sorter->recent[i + 1];
    sorter->recent[i] = index;
}

static bool add_dump(struct sorter *sorter, struct dps_input_section *section)
{
    struct dps_bridges *bridges = sorter->bridges;
    /* The flows of a log that does not say whose they are stay together. */
    bool has_key = section->location.bridge.len || section->type == DPS_CALL_ADD;
    uint32_t index = has_key ? find_named(sorter, &section->location) : DPS_NO_ID;
    if (index == DPS_NO_ID) {
        index = DPS_MIN(infer_bridge(sorter, section), (uint32_t)bridges->list.n);
        if (index == bridges->list.n &&
            !dps_array_push(&bridges->list, (struct dps_bridge){ section->location }))
            return false;
        if (has_key) {
            bridges->list.at[index].location = section->location;
            if (dps_intern(&sorter->names, key_of(sorter, &section->location)) == DPS_NO_ID ||
                !dps_array_push(&sorter->named, index))
                return false;
        }
    }
    note_recent(sorter, index);
    section->bridge = index;
    return dps_array_push(&bridges->list.at[index].dumps, section);
}

/* The bridge of a section that is no dump.  'before' is that of the dump before it. */
static uint32_t owner_of(struct sorter *sorter, const struct dps_input_section *section,
                         uint32_t before)
{
    if (!section->location.bridge.len)
        return before;
    uint32_t index = find_named(sorter, &section->location);
    const struct dps_bridge *only = sorter->bridges->list.at;
    if (index != DPS_NO_ID || sorter->bridges->list.n > 1)
        return index;
    bool is_another = section->is_named_by_command && only->dumps.n &&
                      only->dumps.at[0]->is_named_by_command &&
                      !dps_slice_equal(section->location.bridge, only->location.bridge);
    return is_another ? DPS_NO_ID : 0;
}

static bool add_statistics(struct sorter *sorter)
{
    struct dps_bridges *bridges = sorter->bridges;
    uint32_t before = 0;
    DPS_EACH (section, &bridges->sections.list) {
        if (is_dump(section, sorter->kind))
            before = section->bridge;
        else
            section->bridge = owner_of(sorter, section, before);
        section->has_foreign_statistics = section->statistics_line && bridges->list.n > 1;
        if (section->has_foreign_statistics && !bridges->unused_statistics_line)
            bridges->unused_statistics_line = section->statistics_line;
        if (section->bridge != DPS_NO_ID &&
            !dps_array_push(&bridges->list.at[section->bridge].others, section))
            return false;
    }
    return true;
}

/* A label has as much of the location as tells the bridges of the input apart. */
static bool add_labels(struct dps_bridges *bridges)
{
    const struct dps_location *first = &bridges->list.at->location;
    bool hosts_differ = false, containers_differ = false, ok = true;
    DPS_EACH (bridge, &bridges->list) {
        hosts_differ |= !dps_slice_equal(bridge->location.host, first->host);
        containers_differ |= !dps_slice_equal(bridge->location.container, first->container);
    }
    struct dps_buf label = { 0 };
    DPS_EACH (bridge, &bridges->list) {
        const struct dps_location *location = &bridge->location;
        dps_buf_clear(&label);
        if (hosts_differ && location->host.len)
            dps_buf_printf(&label, "%.*s/", DPS_SLICE_ARGS(location->host));
        if (containers_differ && location->container.len)
            dps_buf_printf(&label, "%.*s/", DPS_SLICE_ARGS(location->container));
        if (location->bridge.len)
            dps_buf_put_slice(&label, location->bridge);
        else
            dps_buf_printf(&label, "line %u", bridge->dumps.n ? bridge->dumps.at[0]->line : 1);
        bridge->label = strdup(dps_buf_str(&label));
        ok &= bridge->label && !label.failed;
    }
    dps_buf_free(&label);
    return ok;
}

/* Without an argument, dpctl/dump-flows dumps the only datapath that there is. */
static void name_default_datapath(struct dps_sections *sections)
{
    struct dps_slice name = DPS_SLICE("datapath");
    DPS_EACH (section, &sections->list) {
        if (dps_slice_index(section->location.bridge, "ovs-system ovs-netdev") >= 0)
            name = section->location.bridge;
    }
    DPS_EACH (section, &sections->list) {
        if (section->is_default_datapath)
            section->location.bridge = name;
    }
}

int dps_bridges_find(struct dps_bridges *bridges, struct dps_dump *input, enum dps_flow_kind kind,
                     struct dps_error *err)
{
    *bridges = (struct dps_bridges){ input };
    struct sorter sorter = { bridges, kind };
    bool ok = dps_sections_find(&bridges->sections, input);
    name_default_datapath(&bridges->sections);
    DPS_EACH (section, &bridges->sections.list) {
        /* The command before these flows cannot have printed them. */
        if (section->n_flows && section->kind && section->kind != kind) {
            section->location.bridge.len = 0;
            section->is_whole = false;
        }
        ok = ok && (!is_dump(section, kind) || add_dump(&sorter, section));
    }
    ok = ok && (bridges->list.n || dps_array_push(&bridges->list, (struct dps_bridge){ 0 }));
    ok = ok && add_statistics(&sorter) && add_labels(bridges) && !sorter.failed;
    dps_intern_free(&sorter.names);
    dps_array_free(&sorter.named);
    dps_buf_free(&sorter.key);
    return ok ? 0 : dps_no_memory(err);
}

void dps_bridges_free(struct dps_bridges *bridges)
{
    DPS_EACH (bridge, &bridges->list) {
        free(bridge->label);
        dps_array_free(&bridge->dumps);
        dps_array_free(&bridge->others);
    }
    dps_array_free(&bridges->list);
    dps_sections_free(&bridges->sections);
}
