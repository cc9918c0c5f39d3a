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

/* The step of the last digit that is printed of a time in a recording. */
static int64_t precision_ns(int64_t offset_ns)
{
    int64_t step_ns = DPS_MS;
    while (step_ns < DPS_SECOND && offset_ns >= 1000 * step_ns)
        step_ns *= 10;
    return step_ns;
}

/* Unlike a duration, a point in a long recording keeps its seconds. */
static struct dps_human format_offset(int64_t ns)
{
    if (ns < 3600 * DPS_SECOND)
        return ns ? dps_human_ns((double)ns) : (struct dps_human){ "0 s" };
    struct dps_human out;
    int64_t seconds = ns / DPS_SECOND;
    snprintf(out.text, sizeof out.text, "%dh%02dm%02ds", (int)(seconds / 3600),
             (int)(seconds / 60 % 60), (int)(seconds % 60));
    return out;
}

static struct dps_human rounded_down(int64_t ns)
{
    return format_offset(ns - ns % precision_ns(ns));
}

static struct dps_human rounded_up(int64_t ns)
{
    int64_t step_ns = precision_ns(ns);
    return format_offset((ns + step_ns - 1) / step_ns * step_ns);
}

struct dps_human dps_prose_span(const struct dps_report *report, const struct dps_finding *finding)
{
    struct dps_human out;
    snprintf(out.text, sizeof out.text, "%.16s to %.16s",
             rounded_down(dps_cost_offset_ns(&report->cost, finding->start_ns)).text,
             rounded_up(dps_cost_offset_ns(&report->cost, finding->end_ns)).text);
    return out;
}

struct dps_human dps_prose_skipped(const struct dps_report *report)
{
    struct dps_human out = { "" };
    if (report->cost.skipped_ns > 0)
        snprintf(out.text, sizeof out.text, " (%.17s into the recording)",
                 rounded_down(report->cost.skipped_ns).text);
    return out;
}
