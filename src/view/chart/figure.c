#include "view/chart/figure.h"

#include <ctype.h>
#include <stdio.h>

#include "metric/percent.h"

/* Of a figure's name, before the number that makes it unique. */
#define MAX_STEM 80

/* A page of more would be too long to look at. */
#define MAX_PANELS 12

struct figure_planner {
    dps_figures *figures;
    const struct dps_run *run;
    bool out_of_memory;
};

static bool is_taken(const dps_figures *figures, const char *name)
{
    DPS_EACH (figure, figures) {
        if (!strcmp(figure->name, name))
            return true;
    }
    return false;
}

static void name_figure(const struct figure_planner *planner, struct dps_figure *figure,
                        const char *prefix, const char *words)
{
    char stem[MAX_STEM] = "";
    if (planner->run->number)
        snprintf(stem, sizeof stem, "run%zu_", planner->run->number);
    size_t len = strlen(stem);
    snprintf(stem + len, sizeof stem - len, "%s%s", prefix, *words ? words : "plot");
    for (char *at = stem; *at; at++)
        *at = isascii(*at) && isalnum(*at) ? (char)tolower(*at) : '_';

    snprintf(figure->name, sizeof figure->name, "%s", stem);
    for (unsigned i = 2; is_taken(planner->figures, figure->name); i++)
        snprintf(figure->name, sizeof figure->name, "%s_%u", stem, i);
}

static void begin_figure(struct figure_planner *planner, const char *prefix, const char *words,
                         const char *title, size_t n_columns)
{
    struct dps_figure figure = { planner->run, .title = title, .n_columns = n_columns };
    name_figure(planner, &figure, prefix, words);
    planner->out_of_memory |= !dps_array_push(planner->figures, figure);
}

static void add_panel(struct figure_planner *planner, struct dps_figure_panel panel)
{
    if (!panel.chart)
        panel.kind = DPS_PANEL_EMPTY;
    if (!planner->out_of_memory)
        planner->out_of_memory =
            !dps_array_push(&planner->figures->at[planner->figures->n - 1].panels, panel);
}

/* The first chart that begins with 'metric', as a ratio or not. */
static const struct dps_chart *find(const struct figure_planner *planner, const char *metric,
                                    enum dps_shape shape, bool is_ratio)
{
    DPS_EACH (chart, &planner->run->chart_set->charts) {
        const struct dps_measure *measure = &chart->measure;
        if (!strcmp(measure->metric->name, metric) && measure->shape == shape &&
            is_ratio == (measure->per != 0))
            return chart;
    }
    return NULL;
}

static const struct dps_chart *find_memory(const struct figure_planner *planner)
{
    return find(planner, "memory.used_bytes", DPS_SHAPE_LEVEL, true);
}

static const struct dps_chart *find_load(const struct figure_planner *planner)
{
    return find(planner, "cpu.load1", DPS_SHAPE_LEVEL, false)
               ?: find(planner, "cpu.load5", DPS_SHAPE_LEVEL, false)
               ?: find(planner, "cpu.load15", DPS_SHAPE_LEVEL, false);
}

/* This and the four of eBPF have the names and the layout that ABD's users know. */
static void add_cpu_figure(struct figure_planner *planner)
{
    const struct dps_chart *cpu =
        find(planner, "cpu.user_ns", DPS_SHAPE_RATE, true)
            ?: find(planner, DPS_METRIC_CPU_PERCENT, DPS_SHAPE_LEVEL, false);
    if (!cpu || !cpu->curves.at->histogram)
        return;
    const struct dps_plot_curve *all = cpu->curves.at;
    const struct dps_chart *memory = find_memory(planner);
    const struct dps_plot_curve *used = memory ? memory->curves.at : NULL;
    const struct dps_figure_panel panels[] = {
        { DPS_PANEL_TIME, "CPU busy, all cores", cpu, all },
        { DPS_PANEL_HISTOGRAM, "Distribution of CPU busy", cpu, all },
        { DPS_PANEL_TIME, "Memory in use", memory, used },
        { DPS_PANEL_SCATTER, "Memory against CPU", memory, all, used },
        { DPS_PANEL_BARS, "Top processes by CPU",
          find(planner, "process.cpu_ns", DPS_SHAPE_RATE, false)
              ?: find(planner, DPS_METRIC_PROCESS_PERCENT, DPS_SHAPE_LEVEL, false) },
        { DPS_PANEL_TIME, "Load average", find_load(planner) },
    };
    begin_figure(planner, "", "cpu_analysis", "CPU and memory", 3);
    for (size_t i = 0; i < DPS_COUNT(panels); i++)
        add_panel(planner, panels[i]);
}

static void add_bars(struct figure_planner *planner, const char *name, const char *title,
                     const struct dps_chart *chart)
{
    if (!chart)
        return;
    begin_figure(planner, "", name, dps_table_title(chart->table), 1);
    add_panel(planner, (struct dps_figure_panel){ DPS_PANEL_BARS, title, chart });
}

static void add_bpf_figures(struct figure_planner *planner)
{
    const struct dps_chart *time = find(planner, "bpf.run_ns", DPS_SHAPE_RATE, false);
    if (time) {
        begin_figure(planner, "", "runtime_timeline", dps_table_title(time->table), 2);
        add_panel(planner, (struct dps_figure_panel){ DPS_PANEL_TIME, NULL, time });
        add_panel(planner,
                  (struct dps_figure_panel){ DPS_PANEL_TIME, "BPF programs: CPU time, cumulative",
                                             find(planner, "bpf.run_ns", DPS_SHAPE_TOTAL, false) });
    }
    add_bars(planner, "program_comparison", "CPU time of each program", time);
    add_bars(planner, "avg_runtime_per_call", "Mean time per run",
             find(planner, "bpf.run_ns", DPS_SHAPE_RATE, true));
    add_bars(planner, "execution_frequency", "Runs of each program",
             find(planner, "bpf.runs", DPS_SHAPE_RATE, false));
}

static bool belong_together(const struct dps_chart *a, const struct dps_chart *b)
{
    return a->table == b->table && (!a->event || !strcmp(a->event, b->event));
}

/* A figure for each table, or for each event of a scaled one. */
static void add_table_figures(struct figure_planner *planner)
{
    const struct dps_chart *memory = find_memory(planner);
    const struct dps_chart *first = NULL;
    DPS_EACH (chart, &planner->run->chart_set->charts) {
        if (!first || !belong_together(first, chart) || chart - first == MAX_PANELS) {
            first = chart;
            begin_figure(planner, chart->event ? "perf_" : "", chart->event ?: chart->table->name,
                         chart->event ?: dps_table_title(chart->table), 2);
        }
        bool has_trend = memory && chart->event && chart->measure.shape == DPS_SHAPE_RATE;
        add_panel(planner, (struct dps_figure_panel){ DPS_PANEL_TIME, NULL, chart, NULL,
                                                      has_trend ? memory->curves.at : NULL });
    }
}

int dps_figures_add(dps_figures *figures, const struct dps_run *run, struct dps_error *err)
{
    struct figure_planner planner = { figures, run };
    add_cpu_figure(&planner);
    add_bpf_figures(&planner);
    add_table_figures(&planner);
    return planner.out_of_memory ? dps_no_memory(err) : 0;
}

void dps_figures_free(dps_figures *figures)
{
    DPS_EACH (figure, figures)
        dps_array_free(&figure->panels);
    dps_array_free(figures);
}
