/* The report as one JSON object, with a series on each line. */
#include <math.h>

#include "render/json.h"
#include "view/paths/print.h"
#include "view/report/series.h"
#include "view/report/summary.h"

static void put_facts(struct dps_buf *buf, const struct dps_report *report)
{
    const struct dps_run_summary *run = &report->summary;
    dps_json_string(buf, "path", report->path);
    dps_json_string(buf, "host", report->origin->host);
    dps_json_string(buf, "kernel", report->origin->kernel);
    dps_json_string(buf, "cmdline", report->origin->command);
    if (run->span.end_ns)
        dps_json_i64(buf, "start_ns", run->span.start_unix_ns);
    else
        dps_json_null(buf, "start_ns");
    dps_json_i64(buf, "duration_ns", run->span.end_ns - run->span.start_ns);
    dps_json_i64(buf, "interval_ns", report->origin->interval_ns);
    dps_json_u64(buf, "samples", run->n_ticks);
    dps_json_sum(buf, "missed_ticks", run->n_missed_ticks, dps_summary_knows_misses(run));
    dps_json_bool(buf, "finished", report->finished);
    dps_json_u64(buf, "damaged", report->n_damaged);
    dps_json_names(buf, "warnings", &report->warnings);
}

static void put_analysis(const struct dps_table_printer *printer, const struct dps_report *report)
{
    struct dps_buf *buf = printer->out;
    dps_findings_put_json(buf, &report->findings);
    const struct dps_paths *paths = dps_paths_of(&report->analyzer);
    if (paths) {
        dps_paths_put_json(buf, paths);
        dps_json_open(buf, "follow", '{');
        dps_paths_put_coverage_json(buf, paths);
        dps_json_close(buf, '}');
    }
    bool has_packets = *report->cost.where;
    dps_json_double(buf, "packets", has_packets ? report->cost.traffic.packets : NAN);
    dps_json_string(buf, "packets_of", has_packets ? report->cost.where : NULL);
    dps_json_open(buf, "tables", '{');
    DPS_EACH (result, &report->results.list) {
        if (result->key)
            dps_print_table(printer, result);
    }
    dps_json_close(buf, '}');
}

int dps_report_write_json(const struct dps_report *report, struct dps_output *out,
                          struct dps_error *err)
{
    struct dps_table_printer printer = { .out = &out->buf, .format = DPS_AS_JSON };
    dps_json_open(&out->buf, NULL, '{');
    put_facts(&out->buf, report);
    put_analysis(&printer, report);
    dps_json_open(&out->buf, "series", '[');
    int rc = dps_report_print_series(report, true, printer, out, err);
    dps_buf_puts(&out->buf, "\n]}\n");
    return rc;
}
