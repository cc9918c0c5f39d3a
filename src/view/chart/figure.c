#include "view/chart/figure.h"

#include <ctype.h>
#include <stdio.h>

/* The length of a figure's name, before the number that makes it unique. */
#define MAX_STEM 80

/* A figure with more panels would be too long to look at. */
#define MAX_PANELS 12

static bool is_taken(const dps_figures *figures, const char *name)
{
    DPS_EACH (figure, figures) {
        if (!strcmp(figure->name, name))
            return true;
    }
    return false;
}

static void name_figure(const dps_figures *figures, struct dps_figure *figure, const char *words)
{
    char stem[MAX_STEM] = "";
    if (figure->run->number)
        snprintf(stem, sizeof stem, "run%zu_", figure->run->number);
    size_t len = strlen(stem);
    snprintf(stem + len, sizeof stem - len, "%s", words);
    for (char *at = stem; *at; at++)
        *at = isascii(*at) && isalnum(*at) ? (char)tolower(*at) : '_';

    snprintf(figure->name, sizeof figure->name, "%s", stem);
    for (unsigned i = 2; is_taken(figures, figure->name); i++)
        snprintf(figure->name, sizeof figure->name, "%s_%u", stem, i);
}

bool dps_figures_append(dps_figures *figures, struct dps_figure figure, const char *name,
                        const struct dps_figure_panel *panels, size_t n_panels)
{
    name_figure(figures, &figure, name);
    if (!dps_array_reserve(figures, figures->n + 1) || !dps_array_reserve(&figure.panels, n_panels))
        return false;
    for (size_t i = 0; i < n_panels; i++)
        figure.panels.at[figure.panels.n++] =
            panels[i].chart || panels[i].path
                ? panels[i]
                : (struct dps_figure_panel){ DPS_PANEL_EMPTY, panels[i].title };
    return dps_array_push(figures, figure);
}

const struct dps_chart *dps_run_trend(const struct dps_run *run)
{
    DPS_EACH (chart, &run->chart_set->charts) {
        if (chart->measure.is_trend)
            return chart;
    }
    return NULL;
}

static bool belong_together(const struct dps_chart *a, const struct dps_chart *b)
{
    return a->table == b->table && (!a->event || !strcmp(a->event, b->event));
}

bool dps_figures_add_tables(dps_figures *figures, const struct dps_run *run)
{
    const struct dps_chart *trend = dps_run_trend(run), *charts = run->chart_set->charts.at;
    bool ok = true;
    for (size_t next = 0, n_charts = run->chart_set->charts.n; next < n_charts && ok;) {
        const struct dps_chart *first = &charts[next];
        struct dps_figure_panel panels[MAX_PANELS];
        size_t n = 0;
        for (; n < MAX_PANELS && next < n_charts && belong_together(first, &charts[next]); next++) {
            bool has_trend = trend && first->event && charts[next].measure.shape == DPS_SHAPE_RATE;
            panels[n++] = (struct dps_figure_panel){ DPS_PANEL_TIME, .chart = &charts[next],
                                                     .other = has_trend ? trend->curves.at : NULL };
        }
        char name[MAX_STEM];
        if (first->event)
            snprintf(name, sizeof name, "%s_%s", first->table->source,
                     *first->event ? first->event : "plot");
        struct dps_figure figure = { run, .title = first->event ?: dps_table_title(first->table),
                                     .n_columns = 2 };
        ok = dps_figures_append(figures, figure, first->event ? name : first->table->name, panels,
                                n);
    }
    return ok;
}

bool dps_figures_add_paths(dps_figures *figures, const struct dps_run *run)
{
    const struct dps_paths *paths = dps_paths_of(&run->report->analyzer);
    if (!paths || !paths->list.n)
        return true;
    struct dps_figure_panel panels[MAX_PANELS];
    size_t n = DPS_MIN(paths->list.n, DPS_COUNT(panels));
    struct dps_log_axis axis = dps_log_axis_of_paths(paths, n);
    for (size_t i = 0; i < n; i++)
        panels[i] =
            (struct dps_figure_panel){ DPS_PANEL_PATH, .path = &paths->list.at[i], .axis = axis };
    struct dps_figure figure = { run, .n_columns = n > 3 ? 2 : 1,
                                 .title = n < paths->list.n ? "Latency along the busiest paths"
                                                            : "Latency along the paths" };
    return dps_figures_append(figures, figure, "follow_latency", panels, n);
}

void dps_figures_free(dps_figures *figures)
{
    DPS_EACH (figure, figures)
        dps_array_free(&figure->panels);
    dps_array_free(figures);
}
