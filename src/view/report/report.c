#include "view/report/report.h"

#include "analysis/tables.h"

#define MAX_WARNINGS 20

static void add_to_stats(struct dps_report *report, const struct dps_frame *frame)
{
    dps_stats_add(&report->stats, frame);
}

static void add_to_analysis(struct dps_report *report, const struct dps_frame *frame)
{
    if (!report->analysis && !report->out_of_memory)
        report->out_of_memory = !(report->analysis = dps_analysis_new());
    if (report->analysis)
        dps_analysis_add(report->analysis, frame);
}

static void add_to_cost(struct dps_report *report, const struct dps_frame *frame)
{
    report->cost.interface = report->interface;
    dps_cost_add(&report->cost, frame);
}

static void add_to_digest(struct dps_report *report, const struct dps_frame *frame)
{
    dps_run_summary_add(&report->digest, frame);
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        const char *message = dps_event_warning(&event);
        if (message && report->n_warnings++ < MAX_WARNINGS)
            dps_names_add(&report->warnings, message);
    }
}

dps_report_part *const dps_report_parts[] = { add_to_stats, add_to_analysis, add_to_cost,
                                              add_to_digest };

void dps_report_add(struct dps_report *report, const struct dps_frame *frame)
{
    for (size_t i = 0; i < DPS_COUNT(dps_report_parts); i++)
        dps_report_parts[i](report, frame);
}

int dps_report_finish(struct dps_report *report, struct dps_error *err)
{
    int rc = dps_run_summary_finish(&report->digest, err) ?: dps_stats_finish(&report->stats, err);
    rc = rc ?: dps_cost_finish(&report->cost, err);
    if (rc || !report->analysis)
        return rc ?: report->out_of_memory ? dps_no_memory(err) : 0;
    rc = dps_analysis_finish(report->analysis, &report->cost, &report->findings, err);
    if (rc)
        return rc;
    dps_describe_cost(&report->results, &report->cost);
    dps_describe_regions(&report->results, report->analysis);
    dps_describe_usage(&report->results, report->analysis);
    dps_describe_rates(&report->results, &report->stats);
    return report->results.failed ? dps_no_memory(err) : 0;
}

void dps_report_free(struct dps_report *report)
{
    dps_analysis_free(report->analysis);
    dps_findings_free(&report->findings);
    dps_result_tables_free(&report->results);
    dps_cost_free(&report->cost);
    dps_run_summary_free(&report->digest);
    dps_stats_free(&report->stats);
    dps_names_free(&report->warnings);
}
