#include "ovs/flow/parse/odd_keys.h"

void dps_canonicalize_keys(const struct dps_flow *flow, struct dps_dissector *dissector)
{
    dps_dissector_start(dissector, flow);
    const dps_items *head = dps_dissect_head(dissector);
    DPS_EACH (item, head) {
        struct dps_slice key = dps_subfield_name(item->pair.key);
        const struct dps_keyword *name = dps_keyword_find_any_case(dps_fields_of(flow->kind), key);
        if (name)
            memcpy((char *)key.at, name->text, key.len);
    }
}

struct dps_slice dps_find_late_counter(enum dps_flow_kind kind, struct dps_slice text)
{
    const char *key = kind == DPS_OPENFLOW ? "n_packets=" : "packets:";
    text = dps_slice_take(text, DPS_FARTHEST_COUNTER);
    const char *found = dps_slice_find(text, key);
    if (!found || dps_slice_find(text, kind == DPS_OPENFLOW ? "actions=" : " actions:"))
        return DPS_SLICE("");
    return (struct dps_slice){ found, strlen(key) - 1 };
}
