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
    const struct dps_input_section *end = bridges->sections.list.at + bridges->sections.list.n;
    DPS_EACH (section, &bridges->sections.list) {
        /* What precedes the first dump of a member goes with that dump. */
        if (section == bridges->sections.list.at || section->input != section[-1].input) {
            const struct dps_input_section *first = section;
            while (first < end && first->input == section->input && !first->is_dump)
                first++;
            before = first < end && first->is_dump ? first->bridge : 0;
        }
        if (!section->input->has_dump && !section->is_dump)
            continue;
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

/* Appends where a dump starts, which may be NULL. */
static void put_start(struct dps_buf *label, const struct dps_input_section *dump)
{
    if (dump && dump->input->is_member)
        dps_buf_printf(label, "%s:%u", dps_dump_place(dump->input), dump->line);
    else
        dps_buf_printf(label, "line %u", dump ? dump->line : 1);
}

/* A label has as much of the location as tells the bridges of the input apart. */
int dps_bridges_label(struct dps_bridges *bridges, struct dps_error *err)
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
            put_start(&label, bridge->dumps.n ? bridge->dumps.at[0] : NULL);
        bridge->label = strdup(dps_buf_str(&label));
        ok &= bridge->label && !label.failed;
    }
    dps_buf_free(&label);
    return ok ? 0 : dps_no_memory(err);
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

/* The members of a bundle are of one host, whatever their prompts say.  A member's name tells the
 * bridge of all that it has, unless that is several dumps. */
static void locate_member(struct dps_sections *sections, size_t first)
{
    struct dps_input_section *list = sections->list.at;
    size_t n_dumps = 0;
    bool has_one_host = true;
    for (size_t i = first; i < sections->list.n; i++) {
        n_dumps += !list[i].location.bridge.len && (list[i].n_flows || list[i].has_reply);
        has_one_host &= dps_slice_equal(list[i].location.host, list[first].location.host);
    }
    for (size_t i = first; i < sections->list.n; i++) {
        struct dps_location *location = &list[i].location;
        if (has_one_host)
            location->host.len = 0;
        if (list[i].input->bridge && !list[i].input->has_guessed_bridge && !location->bridge.len &&
            n_dumps <= 1)
            location->bridge = dps_slice_of(list[i].input->bridge);
    }
}

int dps_bridges_read(struct dps_bridges *bridges, struct dps_dump *inputs, size_t n_inputs,
                     struct dps_error *err)
{
    *bridges = (struct dps_bridges){ inputs };
    for (struct dps_dump *input = inputs + inputs->is_bundle; input < inputs + n_inputs; input++) {
        size_t first = bridges->sections.list.n;
        if (!dps_split_input(&bridges->sections, input))
            return dps_no_memory(err);
        if (input->is_member)
            locate_member(&bridges->sections, first);
        bridges->has_dumps |= input->has_dump;
    }
    name_default_datapath(&bridges->sections);
    return dps_listings_read(&bridges->listings, &bridges->sections) ? 0 : dps_no_memory(err);
}

int dps_bridges_find(struct dps_bridges *bridges, enum dps_flow_kind kind, bool by_groups,
                     struct dps_error *err)
{
    struct bridge_finder finder = { bridges };
    bool ok = true;
    bridges->kind = kind;
    DPS_EACH (listing, &bridges->listings.list) {
        if (by_groups && listing->type == DPS_LISTS_GROUPS)
            bridges->has_dumps = listing->section->is_dump = true;
    }
    DPS_EACH (section, &bridges->sections.list) {
        /* A command for the other kind of flows cannot have printed these, so it names nothing. */
        bool is_of_kind = !section->kind || section->kind == kind;
        if (section->n_flows && !is_of_kind) {
            section->location.bridge.len = 0;
            section->is_whole = false;
        }
        section->is_dump |=
            section->n_flows || (is_of_kind && section->has_reply && section->location.bridge.len);
        ok = ok && (!section->is_dump || add_dump(&finder, section));
    }
    ok = ok && (bridges->list.n || dps_array_push(&bridges->list, (struct dps_input_bridge){ 0 }));
    ok = ok && assign_sections(&finder) && !finder.failed;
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
        dps_array_free(&bridge->listings);
    }
    dps_array_free(&bridges->list);
    dps_listings_free(&bridges->listings);
    dps_sections_free(&bridges->sections);
}
