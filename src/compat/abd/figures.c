#include "compat/abd/figures.h"

#include "metric/percent.h"

/* The first chart that begins with 'metric', as a ratio or not. */
static const struct dps_chart *find(const struct dps_run *run, const char *metric,
                                    enum dps_shape shape, bool is_ratio)
{
    DPS_EACH (chart, &run->chart_set->charts) {
        const struct dps_measure *measure = &chart->measure;
        if (!strcmp(measure->metric->name, metric) && measure->shape == shape &&
            is_ratio == (measure->per != 0))
            return chart;
    }
    return NULL;
}

static bool add_cpu_figure(dps_figures *figures, const struct dps_run *run)
{
    const struct dps_chart *cpu = find(run, "cpu.user_ns", DPS_SHAPE_RATE, true)
                                      ?: find(run, DPS_METRIC_CPU_PERCENT, DPS_SHAPE_LEVEL, false);
    if (!cpu || !cpu->curves.at->histogram)
        return true;
    const struct dps_chart *memory = dps_run_trend(run);
    const struct dps_plot_curve *all = cpu->curves.at, *used = memory ? memory->curves.at : NULL;
    const struct dps_chart *processes =
        find(run, "process.cpu_ns", DPS_SHAPE_RATE, false)
            ?: find(run, DPS_METRIC_PROCESS_PERCENT, DPS_SHAPE_LEVEL, false);
    const struct dps_chart *load = find(run, "cpu.load1", DPS_SHAPE_LEVEL, false) ?: find(run, "cpu.load5", DPS_SHAPE_LEVEL, false) ?: find(run, "cpu.load15", DPS_SHAPE_LEVEL, false);
    const struct dps_figure_panel panels[] = {
        { DPS_PANEL_TIME, "CPU busy, all cores", cpu, all },
        { DPS_PANEL_HISTOGRAM, "Distribution of CPU busy", cpu, all },
        { DPS_PANEL_TIME, "Memory in use", memory, used },
        { DPS_PANEL_SCATTER, "Memory against CPU", memory, all, used },
        { DPS_PANEL_BARS, "Top processes by CPU", processes },
        { DPS_PANEL_TIME, "Load average", load },
    };
    struct dps_figure figure = { run, .title = "CPU and memory", .n_columns = 3 };
    return dps_figures_append(figures, figure, "cpu_analysis", panels, DPS_COUNT(panels));
}

/* Panels side by side, if the first has a chart. */
static bool add_row(dps_figures *figures, const struct dps_run *run, const char *name,
                    const struct dps_figure_panel *panels, size_t n)
{
    if (!panels->chart)
        return true;
    struct dps_figure figure = { run, .title = dps_table_title(panels->chart->table),
                                 .n_columns = n };
    return dps_figures_append(figures, figure, name, panels, n);
}

static bool add_bpf_figures(dps_figures *figures, const struct dps_run *run)
{
    const struct dps_chart *time = find(run, "bpf.run_ns", DPS_SHAPE_RATE, false);
    const struct dps_figure_panel panels[] = {
        { DPS_PANEL_TIME, NULL, time },
        { DPS_PANEL_TIME, "BPF programs: CPU time, cumulative",
          find(run, "bpf.run_ns", DPS_SHAPE_TOTAL, false) },
        { DPS_PANEL_BARS, "CPU time of each program", time },
        { DPS_PANEL_BARS, "Mean time per run", find(run, "bpf.run_ns", DPS_SHAPE_RATE, true) },
        { DPS_PANEL_BARS, "Runs of each program", find(run, "bpf.runs", DPS_SHAPE_RATE, false) },
    };
    return add_row(figures, run, "runtime_timeline", &panels[0], 2) &&
           add_row(figures, run, "program_comparison", &panels[2], 1) &&
           add_row(figures, run, "avg_runtime_per_call", &panels[3], 1) &&
           add_row(figures, run, "execution_frequency", &panels[4], 1);
}

bool dps_abd_add_figures(dps_figures *figures, const struct dps_run *run)
{
    return add_cpu_figure(figures, run) && add_bpf_figures(figures, run);
}
