/* The page's charts.  A curve is a row of its legend, which has the points in an attribute. */
#include "view/report/page/charts.h"

#include "render/markup.h"
#include "render/text.h"

extern const char dps_asset_controls_html[];

/* A point takes 27 bytes, so this many keep the page small enough for mail. */
#define PAGE_POINTS 130000
#define LEAST_POINTS 64

static const char *const scale_names[] = { "count", "bytes", "bits", "ns", "share" };
static const char *const shape_names[] = { "rate", "level", "total" };

struct chart_writer {
    struct dps_buf *buf;
    const struct dps_run *runs, *end;
    size_t limit; /* The most points that one curve may have. */
};

const char *dps_html_run_name(const struct dps_run *run)
{
    const char *name = basename(run->report->path);
    return *name ? name : run->report->path;
}

void dps_html_put_run(struct dps_buf *buf, const struct dps_run *run)
{
    if (!run->number)
        return;
    const char *host = run->report->origin->host;
    dps_buf_printf(buf, " <span class=\"run\">run %zu: ", run->number);
    dps_html_put(buf, "", dps_html_run_name(run), *host ? " on " : "");
    dps_html_put(buf, "", host, "</span>");
}

static size_t count_points(const struct chart_writer *writer)
{
    size_t n = 0;
    for (const struct dps_run *run = writer->runs; run < writer->end; run++) {
        DPS_EACH (chart, &run->chart_set->charts) {
            DPS_EACH (curve, &chart->curves)
                n += DPS_MIN(curve->line.points.n, writer->limit);
        }
    }
    return n;
}

/* A point is five floats: its end, in seconds from the run's start, and its figures.  All CPUs that
 * we support are little-endian, as the script expects. */
static void put_points(const struct chart_writer *writer, const struct dps_run *run,
                       const struct dps_plot_curve *curve)
{
    struct dps_polyline line;
    struct dps_buf bytes = { 0 };
    bytes.failed = !dps_polyline_copy(&curve->line, writer->limit, &line);
    DPS_EACH (point, &line.points) {
        double end = (double)(point->end_ns - run->chart_set->span.start_ns) / 1e9;
        const float fields[] = { (float)end, point->mean, point->low, point->high, point->weight };
        dps_buf_add(&bytes, fields, sizeof fields);
    }
    dps_base64_put(writer->buf, (struct dps_slice){ bytes.data, bytes.len });
    dps_scratch_free(&bytes, writer->buf);
    dps_polyline_free(&line);
}

static void put_legend(const struct chart_writer *writer, const struct dps_run *run,
                       const struct dps_chart *chart)
{
    struct dps_buf *buf = writer->buf;
    dps_buf_printf(buf, "<table class=\"legend\"><thead><tr><td>%s</thead><tbody>\n",
                   chart->measure.shape == DPS_SHAPE_TOTAL ? "<th>total" : "<th>mean<th>peak");
    DPS_EACH (curve, &chart->curves) {
        dps_buf_printf(buf, "<tr data-color=\"%u\" data-points=\"", curve->color);
        put_points(writer, run, curve);
        dps_html_put(buf, "\"><th><button aria-pressed=\"true\" title=\"", curve->name, "\">");
        dps_html_put(buf, "", curve->name, "</button>");
        dps_buf_puts(buf, chart->measure.shape == DPS_SHAPE_TOTAL ? "<td>\n" : "<td><td>\n");
    }
    dps_buf_puts(buf, "</tbody></table>");
}

static void put_chart(const struct chart_writer *writer, const struct dps_run *run,
                      const struct dps_chart *chart)
{
    struct dps_buf *buf = writer->buf;
    const struct dps_measure *measure = &chart->measure;
    dps_buf_printf(buf,
                   "<figure class=\"chart%s\" data-run=\"%zu\" data-offset=\"%.9f\" "
                   "data-scale=\"%s\" data-shape=\"%s\" data-metrics=\"",
                   measure->is_minor ? " minor" : "", run->number, (double)run->offset_ns / 1e9,
                   scale_names[measure->scale], shape_names[measure->shape]);
    DPS_EACH_BIT (index, measure->sum)
        dps_html_put(buf, "", chart->table->metrics[index].name, " ");
    dps_html_put(buf, "\">\n<figcaption><b>", chart->title, "</b> ");
    dps_html_put(buf, "<span class=\"unit\">", measure->unit, "</span>");
    dps_html_put_run(buf, run);
    dps_html_put(buf, " <span class=\"note\">", chart->note, "</span></figcaption>\n");
    dps_html_put(buf, "<div class=\"plot\" tabindex=\"0\" role=\"img\" aria-label=\"", chart->title,
                 "\"><canvas></canvas><i class=\"cursor\"></i><i class=\"brush\"></i></div>\n");
    put_legend(writer, run, chart);
    dps_buf_puts(buf, "</figure>\n");
}

/* The first of the run's charts that has this title, or NULL. */
static const struct dps_chart *find_title(const struct dps_run *run, const char *title)
{
    DPS_EACH (chart, &run->chart_set->charts) {
        if (!strcmp(chart->title, title))
            return chart;
    }
    return NULL;
}

/* Charts of one title from all runs on an axis stand together, in the order of the first run that
 * has the title. */
static void put_with_peers(const struct chart_writer *writer, const struct dps_run *run,
                           const struct dps_chart *chart)
{
    for (const struct dps_run *other = writer->runs; other < run; other++) {
        if (other->axis == run->axis && find_title(other, chart->title))
            return;
    }
    put_chart(writer, run, chart);
    if (find_title(run, chart->title) != chart)
        return;
    for (const struct dps_run *other = run + 1; other < writer->end; other++) {
        DPS_EACH (peer, &other->chart_set->charts) {
            if (other->axis == run->axis && !strcmp(peer->title, chart->title))
                put_chart(writer, other, peer);
        }
    }
}

static void put_marks(struct dps_buf *buf, const struct dps_run *run)
{
    DPS_EACH (mark, &run->chart_set->marks) {
        dps_buf_printf(buf, "<option data-run=\"%zu\" data-from=\"%.6f\"", run->number,
                       dps_run_seconds(run, mark->start_ns));
        if (mark->is_region)
            dps_buf_printf(buf, " data-to=\"%.6f\"", dps_run_seconds(run, mark->end_ns));
        dps_html_put(buf, ">", mark->name, mark->is_open ? " (no end)" : "");
        if (run->number)
            dps_buf_printf(buf, " (run %zu)", run->number);
        dps_buf_puts(buf, "</option>\n");
    }
}

static void put_axis_head(const struct chart_writer *writer, const struct dps_run *first)
{
    struct dps_buf *buf = writer->buf;
    struct tm local = { 0 };
    localtime_r(&(time_t){ first->axis_start_unix_ns / DPS_SECOND }, &local);
    dps_buf_printf(buf,
                   "<section class=\"axis\" id=\"axis%zu\" data-seconds=\"%.9f\" "
                   "data-skipped=\"%.9f\" data-clock=\"%.3f\"",
                   first->axis, (double)first->axis_ns / 1e9, (double)first->axis_skipped_ns / 1e9,
                   (double)first->axis_start_unix_ns / 1e9 + (double)local.tm_gmtoff);
    dps_html_put(buf, " data-zone=\"", local.tm_zone ?: "", "\">\n<h2>Charts");
    for (const struct dps_run *run = first; run < writer->end; run++) {
        if (run->axis == first->axis)
            dps_html_put_run(buf, run);
    }
    dps_buf_printf(buf, "</h2>\n%s<template class=\"marks\">\n", dps_asset_controls_html);
    for (const struct dps_run *run = first; run < writer->end; run++) {
        if (run->axis == first->axis)
            put_marks(buf, run);
    }
    dps_buf_puts(buf, "</template>\n");
}

static void put_axis(const struct chart_writer *writer, const struct dps_run *first)
{
    put_axis_head(writer, first);
    for (const struct dps_run *run = first; run < writer->end; run++) {
        if (run->axis != first->axis)
            continue;
        DPS_EACH (chart, &run->chart_set->charts)
            put_with_peers(writer, run, chart);
        if (!run->chart_set->charts.n) {
            dps_buf_puts(writer->buf, "<p class=\"note\">Nothing to chart: no value but zero.");
            dps_html_put_run(writer->buf, run);
            dps_buf_puts(writer->buf, "</p>\n");
        }
        if (run->chart_set->n_marks > run->chart_set->marks.n)
            dps_buf_printf(writer->buf,
                           "<p class=\"caveat\">Only the first %s marks and regions are on the "
                           "axis: see --from.</p>\n",
                           dps_human_exact(DPS_MAX_MARKS).text);
    }
    dps_buf_puts(writer->buf, "</section>\n");
}

void dps_html_put_charts(struct dps_buf *buf, const struct dps_run *runs, size_t n_runs)
{
    struct chart_writer writer = { buf, runs, runs + n_runs, PAGE_POINTS };
    while (writer.limit > LEAST_POINTS && count_points(&writer) > PAGE_POINTS)
        writer.limit -= writer.limit / 8;
    for (size_t i = 0; i < n_runs; i++) {
        if (runs[i].axis == i)
            put_axis(&writer, &runs[i]);
    }
}
