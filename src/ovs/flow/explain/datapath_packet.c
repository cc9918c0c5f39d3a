#include "ovs/flow/explain/datapath_packet.h"

#include "ovs/flow/explain/datapath_port.h"
#include "ovs/flow/parse/pair.h"

#define LONGEST_QUOTE 100

bool dps_is_datapath_packet(struct dps_slice text)
{
    for (struct dps_kv key; dps_kv_next_datapath_key(&text, &key);) {
        if (key.delimiter == '(' && dps_word_in(key.key, "in_port eth eth_type recirc_id"))
            return true;
    }
    return false;
}

int dps_read_datapath_packet(struct dps_trace_query *query, struct dps_switch *model,
                             struct dps_slice text, struct dps_error *err)
{
    /* It may be a whole line of a dump. */
    text = dps_slice_trim(text);
    if (dps_slice_starts(text, "ufid:"))
        dps_slice_cut(&text, ',');
    text = dps_slice_cut_at(&text, "packets:");

    struct dps_datapath_match match;
    dps_read_datapath_match(&match, text, NULL);
    if (match.unread.len)
        return dps_reject(err, -EINVAL, "'%.*s' is no valid key of the datapath",
                          DPS_SLICE_ARGS(dps_slice_take(match.unread, LONGEST_QUOTE)));
    if (dps_match_get(&match.example, DPS_SLOT_RECIRC_ID).value) {
        dps_reject(err, -EINVAL, "a recirc_id stands for a state that the packet does not tell");
        dps_error_remedy(err, "explain follows the datapath flows that lead to it");
        return -EINVAL;
    }
    if (!match.in_port.len)
        return dps_reject(err, -EINVAL, "a packet of the datapath needs its in_port()");
    struct dps_bridge *bridge;
    const struct dps_bridge_port *port = dps_find_entry_port(model, &match, &bridge);
    if (!port) {
        dps_reject(err, -EINVAL, "the input does not say which port the datapath calls %.*s",
                   DPS_SLICE_ARGS(dps_slice_take(match.in_port, LONGEST_QUOTE)));
        dps_error_remedy(err, "add the output of ovs-appctl dpif/show");
        return -EINVAL;
    }
    if (query->bridge && query->bridge != bridge)
        return dps_reject(err, -EINVAL, "%.100s is a port of another bridge", port->name);
    dps_read_datapath_match(&match, text, &bridge->dump->config);
    query->bridge = bridge;
    query->packet = (struct dps_packet){ 0 };
    dps_packet_apply(&query->packet, dps_match_terms(&match.example));
    dps_packet_set(&query->packet, DPS_SLOT_IN_PORT, port->number);
    return 0;
}
