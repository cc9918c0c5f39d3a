/* Judges two dumps by their flows, where no name says whether they are of one bridge. */
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/bridge/sections.h"

/* Dumps of one bridge are at least so far apart.  The flows of two bridges that were set up and
 * dumped together differ less in age. */
#define LEAST_INTERVAL_S 0.1

/* bridge/dump-flows has whole seconds. */
#define AGE_TOLERANCE_S 1.0

static bool list_flows(const struct dps_input_section *section, dps_flow_list *list)
{
    bool ok = true;
    DPS_EACH (span, &section->spans) {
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

/* The earlier section may be in another member of a bundle. */
static bool is_in(const struct dps_input_section *later, const struct dps_flow *flow)
{
    return dps_dump_holds(later->input, flow) && flow >= later->first_flow;
}

/* Counts the flows that are in both dumps and have aged by the same time; 0 if none of them is
 * evidence.  Datapath flows have no age, so there a counter must have risen. */
static size_t count_aged(const struct dps_groups *groups, const struct dps_input_section *later)
{
    double interval = 0;
    size_t n_aged = 0, n_telling = 0;
    for (int round = 0; round < 2; round++) {
        DPS_EACH (group, &groups->list) {
            const struct dps_flow *old = group->flows[0], *new = group->flows[group->n_flows - 1];
            if (is_in(later, old) || !is_in(later, new) || new->packets < old->packets)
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
static size_t count_copies(const struct dps_groups *groups, const struct dps_input_section *later)
{
    size_t n_copies = 0, n_telling = 0;
    DPS_EACH (group, &groups->list) {
        const struct dps_flow *old = group->flows[0];
        size_t n_before = n_copies;
        for (size_t i = 1; !is_in(later, old) && i < group->n_flows; i++) {
            const struct dps_flow *copy = group->flows[i];
            n_copies +=
                is_in(later, copy) && dps_slice_equal(dps_flow_text(old), dps_flow_text(copy));
        }
        n_telling +=
            n_copies > n_before && (old->packets || (n_before && dps_flow_duration(old) > 0));
    }
    return n_telling ? n_copies : 0;
}

/* The one OpenFlow table that has all of these flows, or DPS_NO_ID. */
static uint32_t only_table(const struct dps_flow *const *flows, size_t n_flows)
{
    for (size_t i = 0; i < n_flows; i++) {
        if (flows[i]->kind != DPS_OPENFLOW || flows[i]->table != flows[0]->table)
            return DPS_NO_ID;
    }
    return flows[0]->table;
}

/* 'groups' has the flows of both sections, and 'flows' lists them in their order. */
static enum dps_relation relate(const struct dps_groups *groups, const dps_flow_list *flows,
                                const struct dps_input_section *later)
{
    size_t n_earlier = flows->n - later->n_flows;
    size_t fewer = DPS_MIN(n_earlier, later->n_flows), more = flows->n - fewer;
    size_t n_aged = count_aged(groups, later);
    size_t n_copies = count_copies(groups, later);
    /* A file of its own is no quotation, but it may be a copy that has been edited. */
    bool is_edited = !dps_dump_holds(later->input, flows->at[0]) && n_copies > more * 9 / 10;
    if (n_aged > more / 2 || n_copies >= more || is_edited)
        return DPS_SAME_FLOWS;
    /* Lines that follow a dump without a header of their own are often quoted from it. */
    bool is_quoted =
        !later->has_reply && !later->location.bridge.len && (n_copies || n_aged == later->n_flows);
    if (is_quoted || n_copies >= fewer)
        return DPS_EXCERPT;
    uint32_t table = only_table(flows->at + n_earlier, later->n_flows);
    return table != DPS_NO_ID && only_table(flows->at, n_earlier) < table ? DPS_NEXT_TABLE
                                                                          : DPS_UNRELATED;
}

enum dps_relation dps_relate_dumps(const struct dps_input_section *earlier,
                                   const struct dps_input_section *later, bool *failed)
{
    if (!earlier->n_flows || !later->n_flows)
        return DPS_UNRELATED;
    dps_flow_list flows = { 0 };
    struct dps_groups groups = { 0 };
    struct dps_error err;
    *failed |= !list_flows(earlier, &flows) || !list_flows(later, &flows) ||
               dps_groups_make(&groups, flows.at, flows.n, key_rule, NULL, &err);
    enum dps_relation relation =
        *failed || !flows.at ? DPS_UNRELATED : relate(&groups, &flows, later);
    dps_groups_free(&groups);
    dps_array_free(&flows);
    return relation;
}
