/* A path runs down the page like a railway line, with a row for each hop and a box around those of
 * one namespace.  So its histograms lie one above the other on one axis, and a narrow window needs
 * no other drawing. */
#include "view/report/page/paths.h"

#include "analysis/follow/words.h"
#include "render/markup.h"
#include "view/chart/latency.h"

#define MAX_PATHS 256
#define MAX_REWRITES 4

/* The paths that are unfolded: the busiest, and among a few more those that end badly. */
#define N_OPEN 3
#define N_OPEN_IF_BAD 8

#define BAR_HEIGHT 100

struct path_drawing {
    struct dps_buf *buf;
    struct dps_buf words;
    struct dps_log_axis axis;
};

static void put_words(struct path_drawing *drawing, const char *before, const char *after)
{
    dps_html_put(drawing->buf, before, dps_scratch_take(&drawing->words), after);
}

static void put_line_at(struct path_drawing *drawing, const char *class, double place)
{
    dps_buf_printf(drawing->buf, "<line class=\"%s\" x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"100%%\"/>",
                   class, 100 * place, 100 * place);
}

static void put_headings(struct path_drawing *drawing, const struct dps_path *path)
{
    struct dps_log_axis axis = drawing->axis;
    dps_html_put(drawing->buf, "<div class=\"step headings\"><span>path ", path->id, "</span>");
    dps_buf_puts(drawing->buf, "<span>timed</span>"
                               "<span>p50</span><span>p99</span><svg aria-hidden=\"true\">");
    for (int power = axis.first; power <= axis.last; power++)
        dps_buf_printf(drawing->buf, "<text x=\"%.2f%%\" y=\"13\">%s</text>",
                       100.0 * (power - axis.first) / (axis.last - axis.first),
                       dps_log_axis_label(axis, power).text);
    dps_buf_puts(drawing->buf, "</svg></div>\n");
}

static void put_histogram(struct path_drawing *drawing, const struct dps_path_latency *latency)
{
    struct dps_buf *buf = drawing->buf;
    struct dps_log_axis axis = drawing->axis;
    struct dps_latency_bins bins;
    dps_latency_bins_fill(&bins, axis, &latency->histogram);
    dps_buf_printf(buf, "<svg role=\"img\"><title>mean %s, p50 %s, p90 %s, p99 %s</title>",
                   dps_human_ns(latency->mean_ns).text, dps_human_ns(latency->p50_ns).text,
                   dps_human_ns(latency->p90_ns).text, dps_human_ns(latency->p99_ns).text);
    dps_buf_printf(buf,
                   "<svg viewBox=\"0 0 %zu %d\" preserveAspectRatio=\"none\">"
                   "<path class=\"decades\" d=\"",
                   bins.n, BAR_HEIGHT);
    for (size_t i = 0; i <= bins.n; i += DPS_BINS_PER_DECADE)
        dps_buf_printf(buf, "M%zu 0v%d", i, BAR_HEIGHT);
    dps_buf_puts(buf, "\"/><path class=\"bars\" d=\"");
    for (size_t i = 0; i < bins.n; i++) {
        if (bins.heights[i] > 0)
            dps_buf_printf(buf, "M%zu %dv-%.0fh1V%dz", i, BAR_HEIGHT, bins.heights[i] * BAR_HEIGHT,
                           BAR_HEIGHT);
    }
    dps_buf_puts(buf, "\"/></svg>");
    put_line_at(drawing, "p50", dps_log_axis_place(axis, latency->p50_ns));
    put_line_at(drawing, "p99", dps_log_axis_place(axis, latency->p99_ns));
    dps_buf_puts(buf, "</svg>");
}

/* Ends the row whose name has been written. */
static void put_latency(struct path_drawing *drawing, const struct dps_path_latency *latency)
{
    if (latency->histogram.count) {
        dps_buf_printf(drawing->buf, "<span>%s</span><span>%s</span><span>%s</span>",
                       dps_human_exact(latency->histogram.count).text,
                       dps_human_ns(latency->p50_ns).text, dps_human_ns(latency->p99_ns).text);
        put_histogram(drawing, latency);
    } else {
        dps_buf_puts(drawing->buf, "<span>-</span><span>-</span><span>-</span>");
    }
    dps_buf_puts(drawing->buf, "</div>\n");
}

static void put_event(struct path_drawing *drawing)
{
    put_words(drawing, "<div class=\"step rewrite\"><span>", "</span></div>\n");
}

static void put_rewrites(struct path_drawing *drawing, const struct dps_path *path,
                         const struct dps_path_leg *leg)
{
    size_t n = DPS_MIN(leg->rewrites.n, (size_t)MAX_REWRITES);
    for (size_t i = 0; i < n; i++) {
        const struct dps_path_rewrite *rewrite = &leg->rewrites.at[i];
        dps_path_put_rewrite(&drawing->words, rewrite);
        if (rewrite->packets < path->packets)
            dps_buf_printf(&drawing->words, " (%s)",
                           dps_human_counted(rewrite->packets, "packet").text);
        if (i + 1 == n)
            dps_put_more(&drawing->words, leg->rewrites.n, n);
        put_event(drawing);
    }
}

static void put_hop(struct path_drawing *drawing, const struct dps_path *path,
                    const struct dps_path_hop *hop)
{
    struct dps_buf *words = &drawing->words;
    if (*hop->via) {
        dps_buf_printf(words, "by way of %s", hop->via);
        put_event(drawing);
    }
    put_rewrites(drawing, path, &hop->leg);
    dps_html_put(drawing->buf, "<div class=\"step hop\"><span><b>", hop->place.interface, "</b> ");
    dps_buf_puts(words, hop->direction);
    if (*hop->kind)
        dps_buf_printf(words, ", %s", hop->kind);
    if (*hop->port_of)
        dps_buf_printf(words, ", %s port", hop->port_of);
    if (*hop->qdisc)
        dps_buf_printf(words, ", %s %s", dps_path_hop_queued(hop) ? "queued in" : "qdisc",
                       hop->qdisc);
    put_words(drawing, "<small>", "</small></span>");
    put_latency(drawing, &hop->leg.latency);
}

/* Begins the box of a namespace, unless that is the one that is open. */
static void enter(struct path_drawing *drawing, const char **open, const char *netns)
{
    if (*open && !strcmp(*open, netns))
        return;
    dps_buf_puts(drawing->buf, *open ? "</section>\n" : "");
    dps_html_put(drawing->buf, "<section><h4 title=\"", netns, "\">");
    dps_html_put(drawing->buf, "", netns, "</h4>\n");
    *open = netns;
}

static void put_route(struct path_drawing *drawing, const struct dps_path *path)
{
    const char *netns = NULL;
    put_headings(drawing, path);
    DPS_EACH (hop, &path->hops) {
        enter(drawing, &netns, hop->place.netns);
        put_hop(drawing, path, hop);
    }
    enter(drawing, &netns, path->end.place.netns);
    put_rewrites(drawing, path, &path->last_leg);
    dps_follow_put_end(&drawing->words, &path->end);
    if (path->last_leg.latency.histogram.count) {
        put_words(drawing, "<div class=\"step end\"><span>", " <small>until read</small></span>");
        put_latency(drawing, &path->last_leg.latency);
    } else {
        put_words(drawing, "<div class=\"step end\"><span>", "</span></div>\n");
    }
    dps_buf_puts(drawing->buf, "</section>\n");
}

/* The class that gives a path its colour. */
static const char *tone_of(const struct dps_path *path)
{
    if (dps_follow_end_cause(&path->end))
        return "loss";
    if (dps_follow_end_is_reassembly(&path->end))
        return "hint";
    return dps_follow_end_is(&path->end, DPS_FOLLOW_END_DELIVERED) ||
                   dps_follow_end_is(&path->end, DPS_FOLLOW_END_SENT)
               ? "arrived"
               : "limit";
}

static void put_path(struct path_drawing *drawing, const struct dps_path *path, size_t index)
{
    static dps_path_remark *const remarks[] = { dps_path_put_latency, dps_path_put_segments,
                                                dps_path_put_reading };
    const char *tone = tone_of(path);
    bool is_open = index < N_OPEN || (index < N_OPEN_IF_BAD && !strcmp(tone, "loss"));
    dps_buf_printf(drawing->buf, "<details class=\"path %s\"%s><summary>%s ", tone,
                   is_open ? " open" : "", dps_human_counted(path->packets, "packet").text);
    dps_path_put_flows(&drawing->words, path);
    put_words(drawing, "<span>", "</span> ");
    dps_follow_put_end(&drawing->words, &path->end);
    put_words(drawing, "<span class=\"fate\">", "</span></summary>\n");
    put_route(drawing, path);
    for (size_t i = 0; i < DPS_COUNT(remarks); i++) {
        if (remarks[i](&drawing->words, path))
            put_words(drawing, "<p class=\"note\">", "</p>\n");
    }
    dps_buf_puts(drawing->buf, "</details>\n");
}

void dps_html_put_paths(struct dps_buf *buf, const struct dps_paths *paths)
{
    size_t n = DPS_MIN(paths->list.n, (size_t)MAX_PATHS);
    struct path_drawing drawing = { buf, .axis = dps_log_axis_of_paths(paths, n) };
    dps_paths_put_coverage(&drawing.words, paths);
    put_words(&drawing, dps_paths_are_sampled(paths) ? "<p class=\"caveat\">" : "<p>", "</p>\n");
    for (size_t i = 0; i < n; i++)
        put_path(&drawing, &paths->list.at[i], i);
    if (n < paths->list.n)
        dps_buf_printf(buf, "<p class=\"caveat\">%s: see the JSON report.</p>\n",
                       dps_human_more(paths->list.n - n).text);
    if (n)
        dps_buf_puts(buf, "<p class=\"note\">Each time is that since the hop before; a dash is a "
                          "hop that is not timed. In a histogram, the solid line is the p50 and "
                          "the dashed one the p99.</p>\n");
    dps_scratch_free(&drawing.words, buf);
}
