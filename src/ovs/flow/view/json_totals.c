#include "ovs/flow/view/json_totals.h"

#include "render/json.h"

void dps_json_open_view(struct dps_buf *out, const struct dps_flow_view *view)
{
    size_t n_skipped = 0;
    for (size_t i = 0; i < view->n_dumps; i++)
        n_skipped += view->dumps[i].damages.n;
    dps_json_open(out, NULL, '{');
    dps_json_u64(out, "skipped", n_skipped);
    if (!dps_view_label(view, 0))
        return;
    dps_json_open(out, "bridges", '[');
    for (size_t i = 0; i < view->n_dumps; i += 1 + view->is_in_pairs)
        dps_json_string(out, NULL, dps_view_label(view, i));
    dps_json_close(out, ']');
}

void dps_json_bridge(struct dps_buf *out, const struct dps_dump *dump)
{
    if (dump->label)
        dps_json_string(out, "bridge", dump->label);
}

void dps_json_totals(struct dps_buf *out, const struct dps_totals *totals)
{
    /* An empty set of flows is known to have counted nothing. */
    bool counted = totals->n_counted || !totals->n_flows;
    dps_json_u64(out, "flows", totals->n_flows);
    dps_json_sum(out, "packets", totals->packets, counted || totals->packets);
    dps_json_sum(out, "bytes", totals->bytes,
                 totals->n_weighed || (!totals->n_flows && !totals->packets));
    dps_json_sum(out, "hit", totals->n_hit, counted);
    dps_json_sum(out, "never_hit", totals->n_counted - totals->n_hit, counted);
}

void dps_json_drop_sums(struct dps_buf *out, const struct dps_drop_sums *sums)
{
    const unsigned __int128 *not_lost = sums->packets[DPS_NOT_LOST];
    const struct {
        const char *key;
        unsigned __int128 packets;
    } others[] = {
        { "rejected_packets", sums->fates[DPS_REJECTED].packets },
        { "tunnelled_packets", not_lost[DPS_BY_TUNNEL] },
        { "not_lost_packets", sums->fates[DPS_NOT_LOST].packets },
        { "undecided_packets", sums->fates[DPS_UNDECIDED].packets },
    };
    dps_json_totals(out, &sums->fates[DPS_LOST]);
    for (size_t i = 0; i < DPS_COUNT(others); i++) {
        if (others[i].packets)
            dps_json_sum(out, others[i].key, others[i].packets, true);
    }
    dps_json_open(out, "kinds", '{');
    for (enum dps_drop_kind kind = 0; kind < DPS_N_DROP_KINDS; kind++) {
        if (sums->packets[DPS_LOST][kind])
            dps_json_sum(out, dps_drop_kind_key(kind), sums->packets[DPS_LOST][kind], true);
    }
    dps_json_close(out, '}');
}

void dps_json_line_and_counters(struct dps_buf *out, const struct dps_flow *flow)
{
    dps_json_u64(out, "line", flow->line);
    dps_json_sum(out, "packets", flow->packets, flow->has_packets);
    dps_json_sum(out, "bytes", flow->bytes, flow->has_bytes);
}

void dps_json_flow(struct dps_buf *out, const struct dps_flow *flow,
                   const struct dps_owners *owners)
{
    dps_json_line_and_counters(out, flow);
    dps_json_slice(out, "flow", dps_flow_text(flow));
    if (!owners)
        return;
    struct dps_dissector dissector = { flow };
    struct dps_flow_names names = dps_owners_names(owners, &dissector);
    dps_json_string(out, "stage", names.stage);
    dps_json_string(out, "switch", names.datapath);
    dps_json_string(out, "in_port", names.in_port);
    dps_json_string(out, "out_port", names.out_port);
    out->failed |= dissector.failed;
    dps_dissector_free(&dissector);
}

void dps_json_flow_object(struct dps_buf *out, const char *key, const struct dps_flow *flow,
                          const struct dps_owners *owners)
{
    dps_json_open(out, key, '{');
    dps_json_flow(out, flow, owners);
    dps_json_close(out, '}');
}

void dps_json_stages(struct dps_buf *out, const struct dps_owners *owners, struct dps_slice table)
{
    struct dps_stages stages = dps_owners_stages(owners, table);
    dps_json_strings(out, "stages", stages.names, stages.n);
}
