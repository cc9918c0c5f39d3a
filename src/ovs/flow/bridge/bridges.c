#include "ovs/flow/bridge/bridges.h"

#include "base/map.h"

/* A dump without a name is compared with so many before it, which keeps the time linear. */
#define MOST_CANDIDATES 8

struct bridge_finder {
    struct dps_bridges *bridges;
    DPS_MAP(uint32_t) named;    /* From a location to an index of the bridges. */
    DPS_ARRAY(uint32_t) recent; /* The bridges of the latest dumps, the very latest last. */
    struct dps_buf key;
    bool failed;
};

/* The index of the bridge at 'location', which is DPS_NO_ID until the caller sets it.  The entry
 * moves at the next call.  NULL if memory ran out. */
static uint32_t *entry_of(struct bridge_finder *finder, const struct dps_location *location)
{
    dps_buf_clear(&finder->key);
    const struct dps_slice parts[] = { location->host, location->container, location->bridge };
    for (size_t i = 0; i < DPS_COUNT(parts); i++) {
        dps_buf_put_slice(&finder->key, parts[i]);
        dps_buf_putc(&finder->key, '\n');
    }
    uint32_t *entry = dps_map_add(&finder->named, dps_buf_slice(&finder->key), DPS_NO_ID);
    finder->failed |= finder->key.failed || !entry;
    return entry;
}

/* Where 'section' or a recent bridge has no name, compares their flows.  Returns the index of the
 * bridge that the section is a dump of, or DPS_NO_ID. */
static uint32_t infer_bridge(struct bridge_finder *finder, struct dps_input_section *section)
{
    struct dps_bridges *bridges = finder->bridges;
    for (size_t i = 0; i < finder->recent.n && section->type != DPS_CALL_ADD; i++) {
        struct dps_input_bridge *bridge = &bridges->list.at[finder->recent.at[i]];
        struct dps_input_section *last = bridge->dumps.at[bridge->dumps.n - 1];
        if ((bridge->location.bridge.len && section->location.bridge.len) ||
            !dps_slice_equal(bridge->location.host, section->location.host))
            continue;
        /* To hold each of many small dumps against one large one would take quadratic time. */
        bool is_latest = i + 1 == finder->recent.n;
        if (!is_latest && last->n_flows > 2 * section->n_flows)
            continue;
        enum dps_relation relation = dps_relate_dumps(last, section, &finder->failed);
        if (relation == DPS_SAME_FLOWS)
            section->is_whole = !section->filter.len;
        else if (relation == DPS_EXCERPT)
            section->is_whole &= section->n_flows > last->n_flows;
        else if (relation == DPS_NEXT_TABLE && is_latest && !section->location.bridge.len)
            last->is_whole = section->is_whole = false;
        else
            continue;
        bridge->inferred_line = bridge->inferred_line ?: section->line;
        return finder->recent.at[i];
    }
    return DPS_NO_ID;
}

static bool add_dump(struct bridge_finder *finder, struct dps_input_section *section)
{
    struct dps_bridges *bridges = finder->bridges;
    /* The flows of a log that does not say whose they are stay together. */
    bool has_key = section->location.bridge.len || section->type == DPS_CALL_ADD;
    uint32_t *entry = has_key ? entry_of(finder, &section->location) : NULL;
    uint32_t index = entry ? *entry : DPS_NO_ID;
    if (index == DPS_NO_ID) {
        index = DPS_MIN(infer_bridge(finder, section), (uint32_t)bridges->list.n);
        if (index == bridges->list.n &&
            !dps_array_push(&bridges->list, (struct dps_input_bridge){ section->location }))
            return false;
        if (entry) {
            bridges->list.at[index].location = section->location;
            *entry = index;
        }
    }
    dps_array_keep(other, &finder->recent, *other != index);
    if (finder->recent.n == MOST_CANDIDATES)
        memmove(finder->recent.at, finder->recent.at + 1, --finder->recent.n * sizeof index);
    section->bridge = index;
    return dps_array_push(&finder->recent, index) &&
           dps_array_push(&bridges->list.at[index].dumps, section);
}

/* The bridge of a section that is no dump, or DPS_NO_ID.  'before' is the bridge of the dump before
 * the section. */
static uint32_t owner_of(struct bridge_finder *finder, const struct dps_input_section *section,
                         uint32_t before)
{
    if (!section->location.bridge.len)
        return before;
    const uint32_t *entry = entry_of(finder, &section->location);
    const struct dps_input_bridge *only = finder->bridges->list.at;
    if (entry && (*entry != DPS_NO_ID || finder->bridges->list.n > 1))
        return *entry;
    bool is_another = section->is_named_by_command && only->dumps.n &&
                      only->dumps.at[0]->is_named_by_command &&
                      !dps_slice_equal(section->location.bridge, only->location.bridge);
    return is_another ? DPS_NO_ID : 0;
}

static bool assign_sections(struct bridge_finder *finder)
{
    struct dps_bridges *bridges = finder->bridges;
    uint32_t before = 0;
    DPS_EACH (section, &bridges->sections.list) {
        if (section->is_dump)
            before = section->bridge;
        else
            section->bridge = owner_of(finder, section, before);
        if (bridges->list.n == 1)
            section->statistics_line = 0;
        bridges->unused_statistics_line =
            bridges->unused_statistics_line ?: section->statistics_line;
        if (section->bridge != DPS_NO_ID &&
            !dps_array_push(&bridges->list.at[section->bridge].sections, section))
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
        if (dps_word_in(section->location.bridge, "ovs-system ovs-netdev"))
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
    *bridges = (struct dps_bridges){ 0 };
    struct bridge_finder finder = { bridges };
    bool ok = dps_split_input(&bridges->sections, input);
    name_default_datapath(&bridges->sections);
    DPS_EACH (section, &bridges->sections.list) {
        /* A command for the other kind of flows cannot have printed these, so it names nothing. */
        bool is_of_kind = !section->kind || section->kind == kind;
        if (section->n_flows && !is_of_kind) {
            section->location.bridge.len = 0;
            section->is_whole = false;
        }
        section->is_dump =
            section->n_flows || (is_of_kind && section->has_reply && section->location.bridge.len);
        ok = ok && (!section->is_dump || add_dump(&finder, section));
    }
    ok = ok && (bridges->list.n || dps_array_push(&bridges->list, (struct dps_input_bridge){ 0 }));
    ok = ok && assign_sections(&finder) && add_labels(bridges) && !finder.failed;
    dps_map_free(&finder.named);
    dps_array_free(&finder.recent);
    dps_buf_free(&finder.key);
    return ok ? 0 : dps_no_memory(err);
}

void dps_bridges_free(struct dps_bridges *bridges)
{
    DPS_EACH (bridge, &bridges->list) {
        free(bridge->label);
        dps_array_free(&bridge->dumps);
        dps_array_free(&bridge->sections);
    }
    dps_array_free(&bridges->list);
    dps_sections_free(&bridges->sections);
}
