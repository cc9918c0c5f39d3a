/* The five plots that ABD's scripts draw, with the names and the layout that its users know. */
#include "metric/percent.h"
#include "view/chart/figure.h"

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
    const struct dps_figure_panel panels[] = {
        { DPS_PANEL_TIME, "CPU busy, all cores", cpu, all },
        { DPS_PANEL_HISTOGRAM, "Distribution of CPU busy", cpu, all },
        { DPS_PANEL_TIME, "Memory in use", memory, used },
        { DPS_PANEL_SCATTER, "Memory against CPU", memory, all, used },
        { DPS_PANEL_BARS, "Top processes by CPU", find(run, "process.cpu_ns", DPS_SHAPE_RATE, false) ?: find(run, DPS_METRIC_PROCESS_PERCENT, DPS_SHAPE_LEVEL, false) },
        { DPS_PANEL_TIME, "Load average", find(run, "cpu.load1", DPS_SHAPE_LEVEL, false) ?: find(run, "cpu.load5", DPS_SHAPE_LEVEL, false) ?: find(run, "cpu.load15", DPS_SHAPE_LEVEL, false) },
    };
    bool ok = dps_figures_begin(figures, run, "cpu_analysis", "CPU and memory", 3);
    for (size_t i = 0; i < DPS_COUNT(panels) && ok; i++)
        ok = dps_figures_add_panel(figures, panels[i]);
    return ok;
}

static bool add_bpf_figures(dps_figures *figures, const struct dps_run *run)
{
    const struct dps_chart *time = find(run, "bpf.run_ns", DPS_SHAPE_RATE, false);
    const struct {
        const char *name;
        size_t n_panels;
        struct dps_figure_panel panels[2];
    } layouts[] = {
        { "runtime_timeline",
          2,
          { { DPS_PANEL_TIME, NULL, time },
            { DPS_PANEL_TIME, "BPF programs: CPU time, cumulative",
              find(run, "bpf.run_ns", DPS_SHAPE_TOTAL, false) } } },
        { "program_comparison", 1, { { DPS_PANEL_BARS, "CPU time of each program", time } } },
        { "avg_runtime_per_call",
          1,
          { { DPS_PANEL_BARS, "Mean time per run",
              find(run, "bpf.run_ns", DPS_SHAPE_RATE, true) } } },
        { "execution_frequency",
          1,
          { { DPS_PANEL_BARS, "Runs of each program",
              find(run, "bpf.runs", DPS_SHAPE_RATE, false) } } },
    };
    bool ok = true;
    for (size_t i = 0; i < DPS_COUNT(layouts) && ok; i++) {
        const struct dps_chart *first = layouts[i].panels[0].chart;
        if (!first)
            continue;
        ok = dps_figures_begin(figures, run, layouts[i].name, dps_table_title(first->table),
                               layouts[i].n_panels);
        for (size_t j = 0; j < layouts[i].n_panels && ok; j++)
            ok = dps_figures_add_panel(figures, layouts[i].panels[j]);
    }
    return ok;
}

int dps_figures_add(dps_figures *figures, const struct dps_run *run, struct dps_error *err)
{
    bool ok = add_cpu_figure(figures, run) && add_bpf_figures(figures, run) &&
              dps_figures_add_tables(figures, run);
    return ok ? 0 : dps_no_memory(err);
}
