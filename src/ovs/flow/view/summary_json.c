/* The view "summary" as JSON. */
#include "ovs/flow/analysis/summary.h"
#include "ovs/flow/view/drop_groups.h"
#include "ovs/flow/view/json_totals.h"
#include "render/json.h"

/* The counts of flows that were not dumped are unknown, and not zero. */
static bool all_lack_flows(const struct dps_dump *dumps, size_t n_dumps)
{
    size_t i = 0;
    while (i < n_dumps && dumps[i].lacks_flows)
        i++;
    return i == n_dumps;
}

static void put_busiest(struct dps_buf *out, const struct dps_busiest *busiest,
                        const struct dps_owners *owners)
{
    dps_json_open(out, "busiest", '[');
    for (size_t i = 0; i < busiest->n; i++)
        dps_json_flow_object(out, NULL, busiest->flows[i], owners);
    dps_json_close(out, ']');
}

static void put_parts(struct dps_buf *out, enum dps_summary_aspect aspect,
                      const struct dps_summary_parts *parts, const struct dps_owners *owners)
{
    dps_json_open(out, dps_aspect_classes[aspect].key, '{');
    dps_json_u64(out, "count", parts->n_all);
    dps_json_open(out, "largest", '[');
    DPS_EACH (part, &parts->largest) {
        dps_json_open(out, NULL, '{');
        dps_json_slice(out, "name", part->name);
        if (owners && aspect == DPS_BY_TABLE)
            dps_json_stages(out, owners, part->name);
        if (owners && aspect == DPS_BY_COOKIE)
            dps_json_string(out, "stage", dps_ovn_stage(owners->ovn, part->first->cookie));
        dps_json_totals(out, &part->totals);
        dps_json_close(out, '}');
    }
    dps_buf_puts(out, "]}");
}

static void put_details(struct dps_buf *out, const struct dps_flow_view *view,
                        const struct dps_dump *dump, const struct dps_flow_summary *summary)
{
    const struct dps_owners *owners = dps_owners_of(view, dump);
    dps_json_string(out, "name", dps_dump_short_name(dump));
    dps_json_bridge(out, dump->label);
    put_busiest(out, &summary->busiest, owners);
    if (dump->lacks_flows) {
        dps_json_null(out, "drops");
    } else {
        dps_json_open(out, "drops", '{');
        dps_json_drop_sums(out, &summary->drops.sums);
        put_busiest(out, &summary->busiest_drops, owners);
        dps_json_close(out, '}');
    }
    for (size_t i = 0; i < DPS_N_ASPECTS; i++) {
        if (dps_aspect_classes[i].kind != view->kind)
            continue;
        if (summary->parts[i].n_all || (!summary->totals.n_flows && !dump->lacks_flows))
            put_parts(out, i, &summary->parts[i], owners);
        else
            dps_json_null(out, dps_aspect_classes[i].key);
    }
    dps_json_group_sums(out, dump);
}

static void open_sums(struct dps_buf *out, enum dps_flow_kind kind, const struct dps_dump *dumps,
                      size_t n_dumps)
{
    struct dps_flow_totals totals = dps_totals_of_dumps(dumps, n_dumps);
    dps_json_open(out, NULL, '{');
    dps_json_string(out, "kind", dps_flow_kind_name(kind));
    if (all_lack_flows(dumps, n_dumps))
        dps_json_unknown_totals(out);
    else
        dps_json_totals(out, &totals);
    dps_json_skipped(out, dumps, n_dumps);
}

int dps_write_flow_summary_json(const struct dps_flow_view *view, struct dps_output *out,
                                struct dps_error *err)
{
    struct dps_buf *buf = &out->buf;
    bool several = view->n_dumps > 1;
    if (several) {
        open_sums(buf, view->kind, view->dumps, view->n_dumps);
        dps_json_open(buf, "inputs", '[');
    }
    struct dps_drop_sums drops = { 0 };
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++) {
        struct dps_flow_summary summary;
        struct dps_drop_context context = dps_drop_context_of(view, &view->dumps[i]);
        rc = dps_flow_summary_make(&summary, &context, err);
        open_sums(buf, view->kind, &view->dumps[i], 1);
        put_details(buf, view, &view->dumps[i], &summary);
        dps_json_close(buf, '}');
        dps_drop_sums_add(&drops, &summary.drops.sums);
        dps_flow_summary_free(&summary);
    }
    if (several) {
        dps_json_close(buf, ']');
        if (all_lack_flows(view->dumps, view->n_dumps)) {
            dps_json_null(buf, "drops");
        } else {
            dps_json_open(buf, "drops", '{');
            dps_json_drop_sums(buf, &drops);
            dps_json_close(buf, '}');
        }
        dps_json_close(buf, '}');
    }
    dps_buf_putc(buf, '\n');
    return rc;
}
