/* A comparison as JSON. */
#include <math.h>

#include "render/json.h"
#include "view/compare/follow.h"
#include "view/compare/print.h"

static const char *const verdicts[] = {
    [DPS_IDLE] = "same",
    [DPS_SAME] = "same",
    [DPS_CHANGED] = "changed",
    [DPS_UNDECIDED] = "undecided",
    [DPS_ONLY_BEFORE] = "only_before",
    [DPS_ONLY_AFTER] = "only_after",
};

static const char *const results[] = { "passed", "undecided", "failed" };

static const char *worst_result(const dps_gates *gates)
{
    size_t worst = 0;
    DPS_EACH (gate, gates)
        worst = DPS_MAX(worst, (size_t)gate->result);
    return gates->n ? results[worst] : NULL;
}

static void put_run(struct dps_buf *buf, const char *key, const struct dps_compare_run *run)
{
    const struct dps_span *span = &run->cost.span;
    bool has_packets = *run->cost.where;
    dps_json_open(buf, key, '{');
    dps_json_string(buf, "path", run->path);
    dps_json_string(buf, "host", run->origin->host);
    dps_json_i64(buf, "start_ns", span->start_unix_ns);
    dps_json_i64(buf, "duration_ns", span->end_ns - span->start_ns);
    dps_json_i64(buf, "interval_ns", run->origin->interval_ns);
    dps_json_double(buf, "packets", has_packets ? run->cost.traffic.packets : NAN);
    dps_json_string(buf, "packets_of", has_packets ? run->cost.where : NULL);
    dps_json_close(buf, '}');
}

static void put_figures(struct dps_buf *buf, const struct dps_pairing *pairing,
                        const struct dps_series *series, double margin)
{
    const struct dps_metric *metric = dps_series_metric(pairing, series);
    dps_json_string(buf, "metric", metric->name);
    dps_json_open(buf, "labels", '{');
    struct dps_slice labels = dps_series_labels(pairing, series);
    for (const char *name, *value; dps_labels_next(&labels, &name, &value);)
        dps_json_string(buf, name, value);
    dps_json_close(buf, '}');
    if (pairing->metrics.at[series->metric].is_host_wide)
        dps_json_bool(buf, "whole_host", true);
    dps_json_string(buf, "unit", metric->unit);
    dps_json_string(buf, "kind", dps_metric_kind_name(metric));
    dps_json_double(buf, "before", series->means[DPS_BEFORE]);
    dps_json_double(buf, "after", series->means[DPS_AFTER]);
    const struct dps_compared_values *values = dps_series_values(pairing, series);
    if (values) {
        dps_json_u64(buf, "before_count", values->sides[DPS_BEFORE].count);
        dps_json_u64(buf, "after_count", values->sides[DPS_AFTER].count);
    }
    dps_json_double(buf, "change_percent",
                    dps_series_percent(series, dps_series_difference(series)));
    dps_json_double(buf, "margin_percent", dps_series_percent(series, margin));
}

static void put_gate(struct dps_buf *buf, const struct dps_pairing *pairing,
                     const struct dps_gate *gate)
{
    dps_json_next_line(buf);
    dps_json_open(buf, NULL, '{');
    dps_json_string(buf, "gate", gate->text);
    dps_json_string(buf, "result", results[gate->result]);
    dps_json_string(buf, "reason", *gate->reason ? gate->reason : NULL);
    dps_json_u64(buf, "matched", gate->n_series);
    if (gate->series) {
        dps_json_open(buf, "worst", '{');
        put_figures(buf, pairing, gate->series, gate->margin);
        dps_json_close(buf, '}');
    } else {
        dps_json_null(buf, "worst");
    }
    dps_json_close(buf, '}');
}

int dps_comparison_write_json(const struct dps_comparison *comparison, struct dps_output *out,
                              struct dps_error *err)
{
    struct dps_buf *buf = &out->buf;
    dps_json_open(buf, NULL, '{');
    put_run(buf, "before", &comparison->runs[DPS_BEFORE]);
    put_run(buf, "after", &comparison->runs[DPS_AFTER]);
    dps_json_u64(buf, "changed", comparison->counts[DPS_CHANGED]);
    dps_json_string(buf, "result", worst_result(&comparison->gates));
    dps_json_open(buf, "gates", '[');
    DPS_EACH (gate, &comparison->gates)
        put_gate(buf, &comparison->pairing, gate);
    dps_json_close(buf, ']');
    if (dps_comparison_has_paths(comparison))
        dps_compare_put_follow_json(buf, comparison);

    int rc = 0;
    dps_json_open(buf, "series", '[');
    for (size_t i = 0; i < comparison->shown.n && !rc; i++) {
        const struct dps_series *series = comparison->shown.at[i];
        dps_json_next_line(buf);
        rc = dps_output_drain(out, err);
        dps_json_open(buf, NULL, '{');
        put_figures(buf, &comparison->pairing, series,
                    dps_series_known_margin(series, series->margin));
        dps_json_string(buf, "verdict", verdicts[series->verdict]);
        dps_json_bool(buf, "background", !dps_comparison_features(comparison, series));
        dps_json_close(buf, '}');
    }
    dps_buf_puts(buf, "]}\n");
    return rc;
}
