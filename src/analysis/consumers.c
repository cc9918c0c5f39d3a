#include "analysis/consumers.h"

#include <math.h>
#include <stdio.h>

#include "metric/percent.h"

#define BUSY_PROCESS 0.5
#define BUSY_PROGRAM 0.1
#define SHARE_OF_HOST 0.25
#define PROGRAMS_FOUND 3
#define MIN_GROWTH_NS (5 * DPS_SECOND)
#define MIN_GROWTH 0x1p24

struct consumer_row {
    struct dps_watched watched;
    dps_cpu_windows windows;
    struct dps_consumer figures;
    bool is_program;
};

static double share_of_core(const struct dps_consumer *consumer)
{
    return dps_ratio(consumer->life.sums[DPS_CONSUMER_NS], consumer->life.ns);
}

static double ns_per_run(const struct dps_consumer *program)
{
    return dps_ratio(program->life.sums[DPS_CONSUMER_NS], program->life.sums[DPS_CONSUMER_RUNS]);
}

static void add_window(struct consumer_row *row, struct dps_interval_sums window)
{
    if (window.ns <= 0)
        return;
    double share = window.sums[DPS_CONSUMER_NS] / window.ns;
    dps_moments_add(&row->figures.cpu, share);
    if (share > (row->is_program ? BUSY_PROGRAM : BUSY_PROCESS))
        dps_interval_sums_extend(&row->figures.high, &window);
}

static void add_time(struct consumer_row *row, const struct dps_move *move, double runs)
{
    struct dps_interval_sums more = {
        move->from_ns, move->to_ns, (double)(move->to_ns - move->from_ns), { move->by[0], runs }
    };
    if (!(move->known & 1))
        return;
    dps_interval_sums_extend(&row->figures.life, &more);
    add_window(row, dps_cpu_windows_add(&row->windows, &more, move->period_ns));
}

static const struct dps_consumer *ranked(struct dps_consumer *consumer, double rank)
{
    consumer->rank = rank;
    return consumer;
}

static void process_moved(void *context, void *state, const struct dps_move *move)
{
    struct consumer_row *row = state;
    add_time(row, move, 0);
    if (move->known & DPS_BIT(1)) {
        dps_moments_add(&row->figures.rss, move->by[1]);
        dps_growth_add(&row->figures.rss_growth, move->to_ns, move->by[1]);
    }
}

/* ABD's files have percentages.  Each is a window by itself. */
static void process_percent_moved(void *context, void *state, const struct dps_move *move)
{
    struct consumer_row *row = state;
    double ns = (double)(move->to_ns - move->from_ns ?: move->period_ns);
    struct dps_interval_sums window = {
        move->from_ns, move->to_ns, ns, { move->by[0] / 100 * ns }
    };
    if (move->known & 1 && ns > 0) {
        dps_interval_sums_extend(&row->figures.life, &window);
        add_window(row, window);
    }
    row->figures.in_percent = true;
    struct dps_move memory = *move;
    memory.known &= DPS_BIT(1);
    process_moved(context, state, &memory);
}

static void rank_process(struct dps_consumer_ranking *ranking, struct dps_consumer *process)
{
    double ns = process->life.sums[DPS_CONSUMER_NS];
    ranking->n_processes++;
    dps_best_offer(&ranking->processes, ranked(process, ns));
    if (share_of_core(process) > BUSY_PROCESS)
        dps_best_offer(&ranking->busy, process);

    const struct dps_growth *growth = &process->rss_growth;
    double rise = dps_growth_steady(growth);
    if (growth->end_ns - growth->start_ns >= MIN_GROWTH_NS &&
        rise >= DPS_MAX(MIN_GROWTH, growth->first / 20))
        dps_best_offer(&ranking->growing, ranked(process, rise));
}

static void unsampled_moved(void *context, void *state, const struct dps_move *move)
{
    ((struct dps_consumers *)context)->unsampled_ns += move->by[0];
}

static bool program_joined(void *context, const struct dps_watch *watch, void *state)
{
    ((struct consumer_row *)state)->is_program = true;
    return dps_program_is_theirs(state);
}

static void program_moved(void *context, void *state, const struct dps_move *move)
{
    add_time(state, move, move->by[1]);
    if (move->by[1] > 0)
        ((struct consumer_row *)state)->figures.last_ran_ns = move->to_ns;
}

static void rank_program(struct dps_consumer_ranking *ranking, struct dps_consumer *program)
{
    double runs = program->life.sums[DPS_CONSUMER_RUNS];
    if (runs == 0)
        return;
    ranking->n_programs++;
    dps_best_offer(&ranking->programs, ranked(program, program->life.sums[DPS_CONSUMER_NS]));
    dps_best_offer(&ranking->cheapest, ranked(program, -ns_per_run(program)));
    dps_best_offer(&ranking->most_run, ranked(program, runs));
    if (!strcmp(program->type, "xdp"))
        dps_best_offer(&ranking->most_run_xdp, program);
}

/* Takes a copy of the row, since it closes the row's last window. */
static void rank_row(struct dps_consumer_ranking *ranking, struct consumer_row row)
{
    struct dps_consumer *figures = &row.figures;
    add_window(&row, dps_cpu_windows_last(row.windows));
    snprintf(figures->name, sizeof figures->name, "%s", dps_watched_label(&row.watched, "name"));
    snprintf(figures->type, sizeof figures->type, "%s", dps_watched_label(&row.watched, "type"));
    snprintf(figures->id, sizeof figures->id, "%s",
             dps_watched_label(&row.watched, row.is_program ? "id" : "pid"));
    if (row.is_program)
        rank_program(ranking, figures);
    else
        rank_process(ranking, figures);
}

static void row_left(void *context, void *state)
{
    rank_row(&((struct dps_consumers *)context)->ended, *(struct consumer_row *)state);
}

static void visit_row(void *context, void *state)
{
    rank_row(&((struct dps_consumers *)context)->all, *(struct consumer_row *)state);
}

static const struct dps_watch watches[] = {
    { { "process.cpu_ns", "process.rss_bytes" },
      sizeof(struct consumer_row),
      NULL,
      process_moved,
      row_left },
    { { DPS_METRIC_PROCESS_PERCENT, "process.rss_bytes" },
      sizeof(struct consumer_row),
      NULL,
      process_percent_moved,
      row_left },
    { { "process.unsampled_cpu_ns" },
      sizeof(struct dps_watched),
      .moved = unsampled_moved,
      .skips_rest = true },
    { { "bpf.run_ns", "bpf.runs" },
      sizeof(struct consumer_row),
      program_joined,
      program_moved,
      row_left },
};

static void find_busy_process(struct dps_analyzer *analyzer, const struct dps_consumer *process)
{
    struct dps_findings *out = analyzer->findings;
    double share = share_of_core(process);
    if (!dps_analysis_lasted(analyzer, process->high.ns))
        return;
    dps_buf_puts(&out->subject, process->name);
    dps_buf_printf(&out->title, "Process %s used %s of a core", process->name,
                   dps_human_share(share).text);
    dps_buf_printf(&out->evidence, "Pid %s took %s of CPU time in %s, and %s at its peak.",
                   process->id, dps_human_ns(process->life.sums[DPS_CONSUMER_NS]).text,
                   dps_human_ns(process->life.ns).text, dps_human_share(process->cpu.max).text);
    dps_analysis_find(
        analyzer, process->high,
        (struct dps_finding){
            "process_busy", DPS_HINT, .score = 38 + 10 * share / (1 + share),
            .advice = "See which functions take the time, with 'dpscope profile'.",
            .metrics = { process->in_percent ? DPS_METRIC_PROCESS_PERCENT : "process.cpu_ns" } });
}

static void find_costly_program(struct dps_analyzer *analyzer, const struct dps_consumer *program)
{
    struct dps_findings *out = analyzer->findings;
    double ns = program->life.sums[DPS_CONSUMER_NS];
    double of_host = dps_ratio(ns, dps_line_total(analyzer->cost->items.at[DPS_COST_HOST].line));
    bool is_high = dps_analysis_lasted(analyzer, program->high.ns);
    if (!is_high &&
        !(of_host >= SHARE_OF_HOST && ns >= 0.1e9 && ns >= dps_analysis_run_ns(analyzer) / 100))
        return;

    const struct dps_interval_sums *when = is_high ? &program->high : &program->life;
    double share = dps_ratio(when->sums[DPS_CONSUMER_NS], when->ns);
    dps_buf_puts(&out->subject, program->name);
    dps_buf_printf(&out->title, "BPF program %s took %s of a core", program->name,
                   dps_human_share(share).text);
    dps_buf_printf(&out->evidence,
                   "Program %s (%s) ran %s times at %s, of which up to %d ns is the "
                   "measuring.",
                   program->id, program->type,
                   dps_human_count(program->life.sums[DPS_CONSUMER_RUNS]).text,
                   dps_human_ns(ns_per_run(program)).text, DPS_BPF_FLOOR_NS);
    if (of_host <= 1)
        dps_buf_printf(&out->evidence, " That is %s of the host's CPU time.",
                       dps_human_share(of_host).text);
    dps_analysis_find(
        analyzer,
        is_high ? *when : dps_analysis_average_span(analyzer, *when, program->last_ran_ns),
        (struct dps_finding){ "bpf_share", DPS_HINT, .score = 40 + 10 * DPS_MIN(share, 1),
                              .advice =
                                  ns_per_run(program) > 2 * DPS_BPF_FLOOR_NS
                                      ? "Look at its map lookups, helper calls and loops, with "
                                        "'bpftool prog profile' or perf annotate."
                                      : "A run is near the measuring floor, so it is their number "
                                        "that costs. Compare with a run without the bpf source.",
                              .metrics = { "bpf.run_ns", "bpf.runs" } });
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    struct dps_consumers *consumers = state;
    consumers->all = consumers->ended;
    dps_analysis_visit(analyzer, &dps_consumers_analysis, visit_row);
    for (size_t i = 0; i < consumers->all.busy.n; i++)
        find_busy_process(analyzer, &consumers->all.busy.at[i]);
    for (size_t i = 0; i < consumers->all.programs.n && i < PROGRAMS_FOUND; i++)
        find_costly_program(analyzer, &consumers->all.programs.at[i]);
}

static void describe_processes(struct dps_result_tables *results,
                               const struct dps_consumers *consumers)
{
    static const struct dps_result_column columns[] = {
        { "name", "process" },
        { "pid", "pid" },
        { "cpu_ns", "CPU time", dps_human_ns },
        { "mean_share", "mean", dps_human_share },
        { "std_share", "std", dps_human_share },
        { "peak_share", "peak", dps_human_share },
        { "mean_rss_bytes", "mean RSS", dps_human_bytes },
        { "peak_rss_bytes", "peak RSS", dps_human_bytes },
        { "duration_ns", NULL, dps_human_ns },
    };
    dps_result_begin(results, "processes",
                     dps_title_of_top(results, "Processes", consumers->all.processes.n,
                                      consumers->all.n_processes),
                     columns, DPS_COUNT(columns));
    for (size_t i = 0; i < consumers->all.processes.n; i++) {
        const struct dps_consumer *process = &consumers->all.processes.at[i];
        const struct dps_moments *cpu = &process->cpu, *rss = &process->rss;
        dps_result_text(results, process->name);
        dps_result_text(results, process->id);
        DPS_RESULT_NUMBERS(results, process->life.end_ns ? process->rank : NAN,
                           share_of_core(process), dps_moments_deviation(cpu, 1),
                           dps_moments_known(cpu, cpu->max), dps_moments_known(rss, rss->mean),
                           dps_moments_known(rss, rss->max), process->life.ns);
    }
    const char *note = "The deviation and the peak are of whole seconds.";
    if (consumers->unsampled_ns > 0)
        note = dps_result_printf(results, "%s Their children took %s more, unseen between samples.",
                                 note, dps_human_ns(consumers->unsampled_ns).text);
    dps_result_end(results, false, note);
}

static void describe_programs(struct dps_result_tables *results,
                              const struct dps_consumers *consumers)
{
    static const struct dps_result_column columns[] = {
        { "name", "program" },
        { "id", "id" },
        { "type", "type" },
        { "run_ns", "time", dps_human_ns },
        { "mean_share", "of a core", dps_human_share },
        { "runs", "runs", dps_human_total },
        { "ns_per_run", "per run", dps_human_ns },
        { "peak_share", NULL, dps_human_share },
        { "runs_per_second", NULL, dps_human_count },
    };
    dps_result_begin(results, "bpf_programs",
                     dps_title_of_top(results, "BPF programs", consumers->all.programs.n,
                                      consumers->all.n_programs),
                     columns, DPS_COUNT(columns));
    for (size_t i = 0; i < consumers->all.programs.n; i++) {
        const struct dps_consumer *program = &consumers->all.programs.at[i];
        double runs = program->life.sums[DPS_CONSUMER_RUNS];
        dps_result_text(results, program->name);
        dps_result_text(results, program->id);
        dps_result_text(results, program->type);
        DPS_RESULT_NUMBERS(results, program->rank, share_of_core(program), runs,
                           ns_per_run(program), dps_moments_known(&program->cpu, program->cpu.max),
                           dps_ratio(1e9 * runs, program->life.ns));
    }
    const char *note = dps_result_printf(
        results, "Measuring adds up to about %d ns to a run: an empty program shows that much.",
        DPS_BPF_FLOOR_NS);
    if (consumers->all.n_programs > 1)
        note =
            dps_result_printf(results, "%s Most time: %s. Most runs: %s. Cheapest run: %s.", note,
                              consumers->all.programs.at->name, consumers->all.most_run.at->name,
                              consumers->all.cheapest.at->name);
    dps_result_end(results, false, note);
}

static void describe(const struct dps_analyzer *analyzer, void *state,
                     struct dps_result_tables *results)
{
    describe_processes(results, state);
    describe_programs(results, state);
}

const struct dps_analysis_class dps_consumers_analysis = { .state_size =
                                                               sizeof(struct dps_consumers),
                                                           DPS_WATCHES(watches),
                                                           .judge = judge,
                                                           .describe = describe };
