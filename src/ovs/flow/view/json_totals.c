#include "ovs/flow/view/json_totals.h"

#include "render/json.h"

void dps_json_skipped(struct dps_buf *out, const struct dps_dump *dumps, size_t n_dumps)
{
    size_t n_skipped = 0;
    for (size_t i = 0; i < n_dumps; i++)
        n_skipped += dumps[i].damages.n;
    dps_json_u64(out, "skipped", n_skipped);
}

void dps_json_open_view(struct dps_buf *out, const struct dps_flow_view *view)
{
    dps_json_open(out, NULL, '{');
    dps_json_skipped(out, view->dumps, view->n_dumps);
    if (!dps_view_label(view, 0))
        return;
    dps_json_open(out, "bridges", '[');
    for (size_t i = 0; i < view->n_dumps; i += 1 + view->is_in_pairs)
        dps_json_string(out, NULL, dps_view_label(view, i));
    dps_json_close(out, ']');
}

void dps_json_bridge(struct dps_buf *out, const char *label)
{
    if (label)
        dps_json_string(out, "bridge", label);
}

int dps_json_open_entry(struct dps_output *out, const char *label, struct dps_error *err)
{
    dps_json_next_line(&out->buf);
    int rc = dps_output_drain(out, err);
    dps_json_open(&out->buf, NULL, '{');
    dps_json_bridge(&out->buf, label);
    return rc;
}

void dps_json_totals(struct dps_buf *out, const struct dps_flow_totals *totals)
{
    /* An empty set of flows is known to have counted nothing. */
    bool counted = totals->n_counted || !totals->n_flows;
    dps_json_u64(out, "flows", totals->n_flows);
    dps_json_sum(out, "packets", totals->packets, counted || totals->packets);
    dps_json_sum(out, "bytes", totals->bytes,
                 totals->n_with_bytes || (!totals->n_flows && !totals->packets));
    dps_json_sum(out, "hit", totals->n_hit, counted);
    dps_json_sum(out, "never_hit", totals->n_counted - totals->n_hit, counted);
}

static void put_unless_zero(struct dps_buf *out, const char *key, unsigned __int128 packets)
{
    if (packets)
        dps_json_sum(out, key, packets, true);
}

void dps_json_drop_sums(struct dps_buf *out, const struct dps_drop_sums *sums)
{
    dps_json_totals(out, &sums->fates[DPS_LOST]);
    put_unless_zero(out, "rejected_packets", sums->fates[DPS_REJECTED].packets);
    put_unless_zero(out, "tunnelled_packets", sums->packets[DPS_NOT_LOST][DPS_BY_TUNNEL]);
    put_unless_zero(out, "not_lost_packets", sums->fates[DPS_NOT_LOST].packets);
    put_unless_zero(out, "undecided_packets", sums->fates[DPS_UNDECIDED].packets);
    dps_json_open(out, "kinds", '{');
    for (enum dps_drop_kind kind = 0; kind < DPS_N_DROP_KINDS; kind++)
        put_unless_zero(out, dps_drop_kind_key(kind), sums->packets[DPS_LOST][kind]);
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
    struct dps_flow_names names = dps_owners_names(owners, &(struct dps_dissector){ flow });
    dps_json_string(out, "stage", names.stage);
    dps_json_string(out, "switch", names.datapath);
    dps_json_string(out, "in_port", names.in_port);
    dps_json_string(out, "out_port", names.out_port);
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
