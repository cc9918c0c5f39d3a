#include "view/report/report.h"

#include "analysis/rate_tables.h"

#define MAX_WARNINGS 20

static void add_to_stats(struct dps_report *report, const struct dps_frame *frame)
{
    dps_stats_add(&report->stats, frame);
}

static void add_to_analyses(struct dps_report *report, const struct dps_frame *frame)
{
    dps_analyzer_add(&report->analyzer, frame);
}

static void add_to_cost(struct dps_report *report, const struct dps_frame *frame)
{
    dps_cost_add(&report->cost, frame);
}

static void add_to_run_summary(struct dps_report *report, const struct dps_frame *frame)
{
    dps_run_summary_add(&report->summary, frame);
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        const char *message = dps_event_warning(&event);
        if (message && report->n_warnings++ < MAX_WARNINGS)
            dps_names_add(&report->warnings, message);
    }
}

dps_report_part *const dps_report_parts[] = { add_to_stats, add_to_analyses, add_to_cost,
                                              add_to_run_summary };

void dps_report_add(struct dps_report *report, const struct dps_frame *frame)
{
    for (size_t i = 0; i < DPS_COUNT(dps_report_parts); i++)
        dps_report_parts[i](report, frame);
}

int dps_report_finish(struct dps_report *report, struct dps_error *err)
{
    int rc = dps_run_summary_finish(&report->summary, err) ?: dps_stats_finish(&report->stats, err);
    report->analyzer.cost = &report->cost;
    rc = rc ?: dps_analyzer_finish(&report->analyzer, &report->findings, &report->results, err);
    if (rc)
        return rc;
    dps_describe_rates(&report->results, &report->stats, true);
    report->n_telling = report->results.list.n;
    dps_describe_rates(&report->results, &report->stats, false);
    return report->results.failed ? dps_no_memory(err) : 0;
}

void dps_report_free(struct dps_report *report)
{
    dps_analyzer_free(&report->analyzer);
    dps_findings_free(&report->findings);
    dps_result_tables_free(&report->results);
    dps_cost_free(&report->cost);
    dps_run_summary_free(&report->summary);
    dps_stats_free(&report->stats);
    dps_names_free(&report->warnings);
}
