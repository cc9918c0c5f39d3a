#include "flow/view/json_totals.h"

#include "base/json.h"

void dps_json_sum(struct dps_buf *out, const char *key, unsigned __int128 sum, bool known)
{
    dps_json_key(out, key);
    if (known)
        dps_put_u128(out, sum);
    else
        dps_buf_puts(out, "null");
}

void dps_json_totals(struct dps_buf *out, const struct dps_totals *totals)
{
    /* No flows have seen no packets. */
    bool counted = totals->n_counted || !totals->n_flows;
    dps_json_u64(out, "flows", totals->n_flows);
    dps_json_sum(out, "packets", totals->packets, counted);
    dps_json_sum(out, "bytes", totals->bytes, totals->n_weighed || !totals->n_flows);
    dps_json_sum(out, "hit", totals->n_hit, counted);
    dps_json_sum(out, "never_hit", totals->n_counted - totals->n_hit, counted);
}

void dps_json_flow(struct dps_buf *out, const struct dps_flow *flow)
{
    dps_json_u64(out, "line", flow->line);
    dps_json_sum(out, "packets", flow->packets, flow->has_packets);
    dps_json_sum(out, "bytes", flow->bytes, flow->has_bytes);
    dps_json_slice(out, "flow", dps_flow_text(flow));
}
