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

bool dps_figures_begin(dps_figures *figures, const struct dps_run *run, const char *name,
                       const char *title, size_t n_columns)
{
    struct dps_figure figure = { run, .title = title, .n_columns = n_columns };
    name_figure(figures, &figure, name);
    return dps_array_push(figures, figure);
}

bool dps_figures_add_panel(dps_figures *figures, struct dps_figure_panel panel)
{
    if (!panel.chart)
        panel.kind = DPS_PANEL_EMPTY;
    return dps_array_push(&figures->at[figures->n - 1].panels, panel);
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

static bool begin_table_figure(dps_figures *figures, const struct dps_run *run,
                               const struct dps_chart *chart)
{
    if (!chart->event)
        return dps_figures_begin(figures, run, chart->table->name, dps_table_title(chart->table),
                                 2);
    char name[MAX_STEM];
    snprintf(name, sizeof name, "%s_%s", chart->table->source,
             *chart->event ? chart->event : "plot");
    return dps_figures_begin(figures, run, name, chart->event, 2);
}

bool dps_figures_add_tables(dps_figures *figures, const struct dps_run *run)
{
    const struct dps_chart *trend = dps_run_trend(run), *first = NULL;
    DPS_EACH (chart, &run->chart_set->charts) {
        if (!first || !belong_together(first, chart) || chart - first == MAX_PANELS) {
            first = chart;
            if (!begin_table_figure(figures, run, chart))
                return false;
        }
        struct dps_figure_panel panel = { DPS_PANEL_TIME, .chart = chart };
        if (trend && chart->event && chart->measure.shape == DPS_SHAPE_RATE)
            panel.other = trend->curves.at;
        if (!dps_figures_add_panel(figures, panel))
            return false;
    }
    return true;
}

void dps_figures_free(dps_figures *figures)
{
    DPS_EACH (figure, figures)
        dps_array_free(&figure->panels);
    dps_array_free(figures);
}
