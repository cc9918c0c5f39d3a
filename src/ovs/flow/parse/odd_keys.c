#include "ovs/flow/parse/odd_keys.h"

/* The counters of a flow are near it, and a line may have any number of flows. */
#define FARTHEST_COUNTER 1024

void dps_canonicalize_keys(const struct dps_flow *flow, struct dps_dissector *dissector)
{
    dps_dissector_start(dissector, flow);
    const dps_items *head = dps_dissect_head(dissector);
    DPS_EACH (item, head) {
        struct dps_slice key = dps_subfield_name(item->pair.key);
        const struct dps_name *name = dps_name_find_any_case(dps_fields_of(flow->kind), key);
        if (name)
            memcpy((char *)key.at, name->text, key.len);
    }
}

struct dps_slice dps_find_late_counter(enum dps_flow_kind kind, struct dps_slice text)
{
    const char *key = kind == DPS_OPENFLOW ? "n_packets=" : "packets:";
    text = dps_slice_take(text, FARTHEST_COUNTER);
    const char *found = dps_slice_find(text, key);
    if (!found || dps_slice_find(text, kind == DPS_OPENFLOW ? "actions=" : " actions:"))
        return DPS_SLICE("");
    return (struct dps_slice){ found, strlen(key) - 1 };
}

static void each_unknown_part(const struct dps_value *field, dps_oddity_visitor *visit, void *arg)
{
    for (const struct dps_value *part = field->first; part; part = part->next) {
        if (dps_is_unknown_part(field, part))
            visit(arg, DPS_UNKNOWN_KEY, part->name);
        each_unknown_part(part, visit, arg);
    }
}

void dps_each_oddity(struct dps_dissector *dissector, dps_oddity_visitor *visit, void *arg)
{
    const struct dps_flow *flow = dissector->flow;
    dps_items *head = dps_dissect_head(dissector);
    bool in_match = false;
    DPS_EACH (item, head) {
        enum dps_role role = dps_role_of(item->name);
        if (item->section == DPS_SECTION_UNKNOWN)
            visit(arg, DPS_UNKNOWN_KEY, item->pair.key);
        else if (item->section == DPS_SECTION_MATCH && flow->kind == DPS_DATAPATH)
            each_unknown_part(dps_item_value(dissector, item), visit, arg);
        else if (in_match && flow->kind == DPS_OPENFLOW &&
                 (role == DPS_ROLE_PACKETS || role == DPS_ROLE_BYTES))
            visit(arg, DPS_COUNTER_IN_MATCH, item->pair.key);
        /* The earliest switches wrote the priority before the counters. */
        in_match |= item->section == DPS_SECTION_MATCH && role != DPS_ROLE_PRIORITY;
    }
    if (flow->has_packets)
        return;
    const char *end = flow->text + flow->len;
    struct dps_slice rest = { end, strnlen(end, FARTHEST_COUNTER) };
    struct dps_slice counter = dps_find_late_counter(flow->kind, dps_slice_cut(&rest, '\n'));
    if (counter.len)
        visit(arg, DPS_COUNTER_AFTER_ACTIONS, counter);
}
