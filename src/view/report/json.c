/* The report as one JSON object, with a series on each line. */
#include <math.h>

#include "metric/json.h"
#include "view/report/report.h"
#include "view/report/summary.h"

static void put_facts(struct dps_buf *buf, const struct dps_report *report)
{
    const struct dps_run_summary *digest = &report->digest;
    dps_json_string(buf, "path", report->path);
    dps_json_string(buf, "host", report->origin->host);
    dps_json_string(buf, "kernel", report->origin->kernel);
    dps_json_string(buf, "cmdline", report->origin->command);
    if (digest->span.end_ns)
        dps_json_i64(buf, "start_ns", digest->span.start_unix_ns);
    else
        dps_json_null(buf, "start_ns");
    dps_json_i64(buf, "duration_ns", digest->span.end_ns - digest->span.start_ns);
    dps_json_i64(buf, "interval_ns", report->origin->interval_ns);
    dps_json_u64(buf, "samples", digest->n_ticks);
    if (dps_summary_knows_misses(digest))
        dps_json_u64(buf, "missed_ticks", digest->n_missed_ticks);
    else
        dps_json_null(buf, "missed_ticks");
    dps_json_bool(buf, "finished", report->finished);
    dps_json_u64(buf, "damaged", report->n_damaged);

    dps_json_names(buf, "warnings", &report->warnings);
}

static void put_table(struct dps_buf *buf, const struct dps_result_table *result)
{
    dps_json_open(buf, result->key, '[');
    for (size_t row = 0; row < dps_result_n_rows(result); row++) {
        dps_json_next_line(buf);
        dps_json_open(buf, NULL, '{');
        for (size_t i = 0; i < result->n_fields; i++) {
            const struct dps_result_cell *cell = dps_result_at(result, row, i);
            const char *key = result->columns[i].key;
            if (!result->columns[i].format)
                dps_json_string(buf, key, cell->text);
            else if (result->columns[i].format == dps_result_flag)
                dps_json_bool(buf, key, cell->number != 0);
            else if (cell->exact)
                dps_json_i64(buf, key, cell->exact);
            else
                dps_json_double(buf, key, cell->number);
        }
        dps_json_close(buf, '}');
    }
    dps_json_close(buf, ']');
}

static void put_analysis(struct dps_buf *buf, const struct dps_report *report)
{
    dps_findings_put_json(buf, &report->findings);
    bool has_packets = *report->cost.where;
    dps_json_double(buf, "packets", has_packets ? report->cost.traffic.packets : NAN);
    dps_json_string(buf, "packets_of", has_packets ? report->cost.where : NULL);
    dps_json_open(buf, "tables", '{');
    DPS_EACH (result, &report->results.list) {
        if (result->key)
            put_table(buf, result);
    }
    DPS_EACH (key, &report->results.empty) {
        dps_json_open(buf, *key, '[');
        dps_json_close(buf, ']');
    }
    dps_json_close(buf, '}');
}

static void put_summary(struct dps_buf *buf, const struct dps_summary *summary)
{
    dps_json_u64(buf, "samples", summary->n_samples);
    if (summary->has_total)
        dps_json_u64(buf, "total", summary->total);
    else
        dps_json_null(buf, "total");
    dps_json_double(buf, "mean", summary->mean);
    dps_json_double(buf, "min", summary->min);
    dps_json_double(buf, "p50", summary->p50);
    dps_json_double(buf, "p95", summary->p95);
    dps_json_double(buf, "p99", summary->p99);
    dps_json_double(buf, "peak", summary->peak);
    dps_json_u64(buf, "resets", summary->n_resets);
    dps_json_bool(buf, "percentiles_exact", summary->exact);
    if (summary->is_scaled)
        dps_json_bool(buf, "estimated", summary->is_estimate);
}

static int put_row(struct dps_output *out, const struct dps_stats_table *table,
                   const struct dps_stats_row *row, struct dps_error *err)
{
    const struct dps_summary *next = row->summaries;
    DPS_EACH_BIT (metric, table->chosen) {
        const struct dps_summary *summary = next++;
        if (!summary->n_samples)
            continue;
        dps_json_next_line(&out->buf);
        int rc = dps_output_drain(out, err);
        if (rc)
            return rc;
        dps_json_open(&out->buf, NULL, '{');
        dps_json_series(&out->buf, table->row_map.table, row->member.row, metric);
        put_summary(&out->buf, summary);
        dps_json_close(&out->buf, '}');
    }
    return 0;
}

int dps_report_write_json(const struct dps_report *report, struct dps_output *out,
                          struct dps_error *err)
{
    dps_json_open(&out->buf, NULL, '{');
    put_facts(&out->buf, report);
    put_analysis(&out->buf, report);
    dps_json_open(&out->buf, "series", '[');
    int rc = 0;
    for (size_t i = 0; i < report->stats.tables.n; i++) {
        const struct dps_stats_table *table = &report->stats.tables.at[i];
        for (size_t j = 0; j < table->rows.n && !rc; j++)
            rc = put_row(out, table, table->rows.at[j], err);
    }
    dps_buf_puts(&out->buf, "\n]}\n");
    return rc;
}
