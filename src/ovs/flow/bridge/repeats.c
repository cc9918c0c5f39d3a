#include "ovs/flow/bridge/repeats.h"

#include "ovs/flow/analysis/groups.h"

/* Dumps of one bridge are at least so far apart.  The flows of two bridges that were set up and
 * dumped together differ less in age. */
#define LEAST_INTERVAL_S 0.1

/* bridge/dump-flows has whole seconds. */
#define AGE_TOLERANCE_S 1.0

static bool list_flows(const struct dps_input_section *section, dps_flow_list *list)
{
    bool ok = true;
    DPS_EACH_SPAN (span, section) {
        DPS_EACH (flow, &span->flows)
            ok &= dps_array_push(list, flow);
    }
    return ok;
}

static void key_rule(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    const struct dps_flow *flow = dissector->flow;
    const uint64_t head[] = { flow->table, flow->cookie };
    dps_buf_put_slice(key, DPS_BYTES_OF(head));
    dps_buf_put_slice(key, dps_flow_match(flow));
    dps_buf_put_slice(key, dps_flow_actions(flow));
}

/* Every new bridge has this flow, so it tells nothing. */
static bool is_default_flow(const struct dps_flow *flow)
{
    return flow->kind == DPS_OPENFLOW && !flow->priority &&
           dps_slice_is(dps_flow_actions(flow), "NORMAL");
}

/* Counts the flows that are in both dumps and have aged by the same time; 0 if none of them is
 * evidence.  Datapath flows have no age, so there a counter must have risen. */
static size_t count_aged(const struct dps_groups *groups, const struct dps_flow *first_later)
{
    double interval = 0;
    size_t n_aged = 0, n_telling = 0;
    for (int round = 0; round < 2; round++) {
        DPS_EACH (group, &groups->list) {
            const struct dps_flow *old = group->flows[0], *new = group->flows[group->n_flows - 1];
            if (old >= first_later || new < first_later || new->packets < old->packets)
                continue;
            double gain = dps_flow_duration(new) - dps_flow_duration(old);
            if (!round) {
                interval = gain > interval ? gain : interval;
            } else if (old->kind == DPS_DATAPATH) {
                n_aged++;
                n_telling += new->packets > old->packets;
            } else if (gain >= LEAST_INTERVAL_S && gain >= interval - AGE_TOLERANCE_S) {
                n_aged++;
                n_telling += !is_default_flow(old);
            }
        }
    }
    return n_telling ? n_aged : 0;
}

/* Counts the flows of the later dump that are exact copies, since no two bridges have flows with
 * the same ages and counters.  0 if that is only one line without packets, which proves nothing. */
static size_t count_copies(const struct dps_groups *groups, const struct dps_flow *first_later)
{
    size_t n_copies = 0, n_telling = 0;
    DPS_EACH (group, &groups->list) {
        const struct dps_flow *old = group->flows[0];
        size_t n_before = n_copies;
        for (size_t i = 1; old < first_later && i < group->n_flows; i++) {
            const struct dps_flow *new = group->flows[i];
            n_copies +=
                new >= first_later &&dps_slice_equal(dps_flow_text(old), dps_flow_text(new));
        }
        n_telling +=
            n_copies > n_before && (old->packets || (n_before && dps_flow_duration(old) > 0));
    }
    return n_telling ? n_copies : 0;
}

enum dps_relation dps_relate_dumps(const struct dps_input_section *earlier,
                                   const struct dps_input_section *later, bool *failed)
{
    size_t fewer = DPS_MIN(earlier->n_flows, later->n_flows);
    size_t more = DPS_MAX(earlier->n_flows, later->n_flows);
    if (!fewer)
        return DPS_UNRELATED;
    dps_flow_list flows = { 0 };
    struct dps_groups groups = { 0 };
    struct dps_error err;
    *failed |= !list_flows(earlier, &flows) || !list_flows(later, &flows) ||
               dps_groups_make(&groups, flows.at, flows.n, key_rule, NULL, &err);
    size_t n_aged = *failed ? 0 : count_aged(&groups, later->first_flow);
    size_t n_copies = *failed ? 0 : count_copies(&groups, later->first_flow);
    dps_groups_free(&groups);
    dps_array_free(&flows);

    if (n_aged > more / 2 || n_copies >= more)
        return DPS_SAME_FLOWS;
    /* Lines that follow a dump without a header of their own are often quoted from it. */
    bool is_quoted =
        !later->has_reply && !later->location.bridge.len && (n_copies || n_aged == later->n_flows);
    return is_quoted || n_copies >= fewer ? DPS_EXCERPT : DPS_UNRELATED;
}

/* The one OpenFlow table that has all flows of the section, or DPS_NO_ID. */
static uint32_t only_table(const struct dps_input_section *section)
{
    if (!section->n_flows || section->first_flow->kind != DPS_OPENFLOW)
        return DPS_NO_ID;
    uint32_t table = section->first_flow->table;
    DPS_EACH_SPAN (span, section) {
        DPS_EACH (flow, &span->flows) {
            if (flow->table != table)
                return DPS_NO_ID;
        }
    }
    return table;
}

bool dps_is_next_table(const struct dps_input_section *earlier,
                       const struct dps_input_section *later)
{
    uint32_t table = only_table(later);
    return table != DPS_NO_ID && only_table(earlier) < table;
}
