#include "report/report.h"

#define MAX_WARNINGS 20

void dps_report_add(struct dps_report *report, const struct dps_frame *frame)
{
    dps_digest_add(&report->digest, frame);
    dps_stats_add(&report->stats, frame);

    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        const char *message = dps_event_warning(&event);
        if (message && report->n_warnings++ < MAX_WARNINGS)
            dps_names_add(&report->warnings, message);
    }
}

int dps_report_finish(struct dps_report *report, struct dps_error *err)
{
    return dps_digest_finish(&report->digest, err) ?: dps_stats_finish(&report->stats, err);
}

void dps_report_free(struct dps_report *report)
{
    dps_digest_free(&report->digest);
    dps_stats_free(&report->stats);
    dps_names_free(&report->warnings);
}
