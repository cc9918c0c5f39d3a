#include "view/report/prose.h"

#include <math.h>
#include <stdio.h>

#include "metric/format.h"

const char *const dps_figure_headings[DPS_N_FIGURES] = { "total", "mean", "p50",
                                                         "p95",   "p99",  "peak" };

struct dps_human dps_prose_figure(const struct dps_metric *metric,
                                  const struct dps_summary *summary, size_t index)
{
    const double figures[] = { NAN,          summary->mean, summary->p50,
                               summary->p95, summary->p99,  summary->peak };
    if (index == 0 && summary->has_total)
        return dps_format_total(metric, summary->total);
    return isnan(figures[index]) ? (struct dps_human){ "-" }
                                 : dps_format_level(metric, figures[index]);
}

struct dps_human dps_prose_caveat(const struct dps_summary *summary)
{
    struct dps_human out = { 0 };
    const char *estimate = !summary->is_estimate ? ""
                           : summary->never_ran  ? "never ran"
                                                 : "estimated";
    if (summary->n_resets)
        snprintf(out.text, sizeof out.text, "%.15s reset%s%s%s",
                 dps_human_exact(summary->n_resets).text, dps_plural(summary->n_resets),
                 *estimate ? ", " : "", estimate);
    else
        snprintf(out.text, sizeof out.text, "%s", estimate);
    return out;
}

bool dps_series_is_blank(const struct dps_metric *metric, const struct dps_summary *summary)
{
    if (metric->kind == DPS_COUNTER)
        return summary->total == 0 && !summary->n_resets && !summary->is_estimate;
    return summary->min == 0 && summary->peak == 0;
}

void dps_left_out_add(struct dps_left_out *left_out, const struct dps_metric *metric,
                      const struct dps_summary *summary)
{
    if (metric->kind == DPS_COUNTER && !summary->has_total)
        left_out->n_unmeasured++;
    else
        left_out->n_zero++;
}

bool dps_prose_left_out(struct dps_buf *out, const struct dps_left_out *left_out)
{
    if (left_out->n_zero)
        dps_buf_printf(out, "Left out: %s series that measured zero",
                       dps_human_exact(left_out->n_zero).text);
    if (left_out->n_unmeasured)
        dps_buf_printf(
            out, "%s %s counter%s not measured, for lack of a second reading",
            left_out->n_zero ? ", and" : "Left out:", dps_human_exact(left_out->n_unmeasured).text,
            dps_plural(left_out->n_unmeasured));
    return left_out->n_zero || left_out->n_unmeasured;
}

struct dps_human dps_prose_skipped(const struct dps_report *report)
{
    struct dps_human out = { "" };
    if (report->cost.skipped_ns > 0)
        snprintf(out.text, sizeof out.text, " (%.17s into the recording)",
                 dps_human_offset(report->cost.skipped_ns, false).text);
    return out;
}
