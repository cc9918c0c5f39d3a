#include "analysis/consumers.h"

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
    struct dps_windows windows;
    struct dps_consumer figures;
    double high_share;
};

static void add_window(struct consumer_row *live, const struct dps_interval_sums *window)
{
    double share = window->sums[DPS_CONSUMER_NS] / window->ns;
    dps_moments_add(&live->figures.cpu, share);
    if (share > live->high_share)
        dps_interval_sums_extend(&live->figures.high, window);
}

static void add_time(struct consumer_row *live, const struct dps_move *move, double runs)
{
    struct dps_interval_sums more = {
        move->from_ns, move->to_ns, (double)(move->to_ns - move->from_ns), { move->by[0], runs }
    };
    struct dps_interval_sums window;
    if (!(move->known & 1))
        return;
    dps_interval_sums_extend(&live->figures.life, &more);
    if (dps_windows_add(&live->windows, move, more.sums, &window))
        add_window(live, &window);
}

static struct dps_consumer *finish(struct consumer_row *live, const char *id_label)
{
    struct dps_consumer *figures = &live->figures;
    struct dps_interval_sums window;
    if (dps_windows_finish(&live->windows, &window))
        add_window(live, &window);
    snprintf(figures->name, sizeof figures->name, "%s", dps_watched_label(&live->watched, "name"));
    snprintf(figures->type, sizeof figures->type, "%s", dps_watched_label(&live->watched, "type"));
    snprintf(figures->id, sizeof figures->id, "%s", dps_watched_label(&live->watched, id_label));
    return figures;
}

static const struct dps_consumer *ranked(struct dps_consumer *consumer, double rank)
{
    consumer->rank = rank;
    return consumer;
}

static bool process_joined(void *context, const struct dps_watch *watch, void *state)
{
    ((struct consumer_row *)state)->high_share = BUSY_PROCESS;
    return true;
}

static void process_moved(void *context, void *state, const struct dps_move *move)
{
    struct consumer_row *live = state;
    add_time(live, move, 0);
    if (move->known & DPS_BIT(1)) {
        dps_moments_add(&live->figures.rss, move->by[1]);
        dps_growth_add(&live->figures.growth, move->to_ns, move->by[1]);
    }
}

/* ABD's files have percentages.  Each is a window by itself. */
static void process_percent_moved(void *context, void *state, const struct dps_move *move)
{
    struct consumer_row *live = state;
    double ns = (double)(move->to_ns - move->from_ns ?: move->period_ns);
    struct dps_interval_sums window = {
        move->from_ns, move->to_ns, ns, { move->by[0] / 100 * ns }
    };
    if (move->known & 1 && ns > 0) {
        dps_interval_sums_extend(&live->figures.life, &window);
        add_window(live, &window);
    }
    live->figures.in_percent = true;
    struct dps_move memory = *move;
    memory.known &= DPS_BIT(1);
    process_moved(context, state, &memory);
}

static void process_left(void *context, void *state)
{
    struct dps_consumers *consumers = context;
    struct dps_consumer *process = finish(state, "pid");
    double ns = process->life.sums[DPS_CONSUMER_NS];
    consumers->n_processes++;
    dps_best_offer(&consumers->processes, ranked(process, ns));
    if (dps_consumer_share(process) > BUSY_PROCESS)
        dps_best_offer(&consumers->busy, process);

    const struct dps_growth *growth = &process->growth;
    double rise = dps_growth_steady(growth);
    if (growth->end_ns - growth->start_ns >= MIN_GROWTH_NS &&
        rise >= DPS_MAX(MIN_GROWTH, growth->first / 20))
        dps_best_offer(&consumers->growing, ranked(process, rise));
}

static void unsampled_moved(void *context, void *state, const struct dps_move *move)
{
    ((struct dps_consumers *)context)->unsampled_ns += move->by[0];
}

static bool program_joined(void *context, const struct dps_watch *watch, void *state)
{
    ((struct consumer_row *)state)->high_share = BUSY_PROGRAM;
    return dps_program_is_theirs(state);
}

static void program_moved(void *context, void *state, const struct dps_move *move)
{
    add_time(state, move, move->by[1]);
}

static void program_left(void *context, void *state)
{
    struct dps_consumers *consumers = context;
    struct dps_consumer *program = finish(state, "id");
    double runs = program->life.sums[DPS_CONSUMER_RUNS];
    if (runs == 0)
        return;
    consumers->n_programs++;
    dps_best_offer(&consumers->programs, ranked(program, program->life.sums[DPS_CONSUMER_NS]));
    dps_best_offer(&consumers->cheapest, ranked(program, -dps_consumer_run_ns(program)));
    dps_best_offer(&consumers->most_run, ranked(program, runs));
    if (!strcmp(program->type, "xdp"))
        dps_best_offer(&consumers->most_run_xdp, program);
}

static const struct dps_watch watches[] = {
    { { "process.cpu_ns", "process.rss_bytes" },
      sizeof(struct consumer_row),
      process_joined,
      process_moved,
      process_left },
    { { DPS_METRIC_PROCESS_PERCENT, "process.rss_bytes" },
      sizeof(struct consumer_row),
      process_joined,
      process_percent_moved,
      process_left },
    { { "process.unsampled_cpu_ns" },
      sizeof(struct dps_watched),
      .moved = unsampled_moved,
      .skips_rest = true },
    { { "bpf.run_ns", "bpf.runs" },
      sizeof(struct consumer_row),
      program_joined,
      program_moved,
      program_left },
};

void dps_consumers_start(struct dps_consumers *consumers, struct dps_analysis_context *scene)
{
    consumers->scene = scene;
    for (size_t i = 0; i < DPS_COUNT(watches); i++)
        dps_watcher_order(&scene->watcher, &watches[i], consumers);
}

static void find_busy_process(struct dps_analysis_context *scene,
                              const struct dps_consumer *process)
{
    struct dps_findings *out = scene->findings;
    double share = dps_consumer_share(process);
    if (!dps_analysis_context_lasted(scene, process->high.ns))
        return;
    dps_buf_puts(&out->subject, process->name);
    dps_buf_printf(&out->title, "Process %s used %s of a core", process->name,
                   dps_human_share(share).text);
    dps_buf_printf(&out->evidence, "Pid %s took %s of CPU time in %s, and %s at its peak.",
                   process->id, dps_human_ns(process->life.sums[DPS_CONSUMER_NS]).text,
                   dps_human_ns(process->life.ns).text, dps_human_share(process->cpu.max).text);
    dps_analysis_context_find(
        scene, &process->high,
        (struct dps_finding){
            "process_busy", DPS_HINT, .score = 38 + 10 * share / (1 + share),
            .advice = "See which functions take the time, with 'dpscope profile'.",
            .metrics = { process->in_percent ? DPS_METRIC_PROCESS_PERCENT : "process.cpu_ns" } });
}

static void find_growth(struct dps_analysis_context *scene, const struct dps_consumer *process)
{
    struct dps_findings *out = scene->findings;
    const struct dps_growth *growth = &process->growth;
    double seconds = (double)(growth->end_ns - growth->start_ns) / 1e9;
    dps_buf_puts(&out->subject, process->name);
    dps_buf_printf(&out->title, "The memory of %s kept growing", process->name);
    dps_buf_printf(&out->evidence,
                   "Pid %s went from %s to %s resident, %s a second, and grew in every quarter of "
                   "the time.",
                   process->id, dps_human_bytes(growth->first).text,
                   dps_human_bytes(growth->peak).text,
                   dps_human_bytes((growth->peak - growth->first) / seconds).text);
    dps_analysis_context_find(
        scene, &(struct dps_interval_sums){ growth->start_ns, growth->end_ns },
        (struct dps_finding){
            "memory_growth", DPS_HINT, .score = 38 + process->rank / (process->rank + 0x1p30),
            .advice = "Record for longer: a cache levels off, and a leak or a backlog "
                      "does not.",
            .metrics = { "process.rss_bytes" } });
}

static void find_costly_program(struct dps_analysis_context *scene,
                                const struct dps_consumer *program)
{
    struct dps_findings *out = scene->findings;
    double ns = program->life.sums[DPS_CONSUMER_NS];
    double of_host = dps_ratio(ns, dps_line_total(scene->cost->items.at[DPS_COST_HOST].line));
    bool is_high = dps_analysis_context_lasted(scene, program->high.ns);
    if (!is_high &&
        !(of_host >= SHARE_OF_HOST && ns >= 0.1e9 && ns >= dps_analysis_context_ns(scene) / 100))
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
                   dps_human_ns(dps_consumer_run_ns(program)).text, DPS_BPF_FLOOR_NS);
    if (of_host <= 1)
        dps_buf_printf(&out->evidence, " That is %s of the host's CPU time.",
                       dps_human_share(of_host).text);
    dps_analysis_context_find(
        scene, when,
        (struct dps_finding){ "bpf_share", DPS_HINT, .score = 40 + 10 * DPS_MIN(share, 1),
                              .advice =
                                  dps_consumer_run_ns(program) > 2 * DPS_BPF_FLOOR_NS
                                      ? "Look at its map lookups, helper calls and loops, with "
                                        "'bpftool prog profile' or perf annotate."
                                      : "A run is near the measuring floor, so it is their number "
                                        "that costs. Compare with a run without the bpf source.",
                              .metrics = { "bpf.run_ns", "bpf.runs" } });
}

double dps_consumers_judge(const struct dps_consumers *consumers)
{
    double growth = 0;
    for (size_t i = 0; i < consumers->busy.n; i++)
        find_busy_process(consumers->scene, &consumers->busy.at[i]);
    for (size_t i = 0; i < consumers->programs.n && i < PROGRAMS_FOUND; i++)
        find_costly_program(consumers->scene, &consumers->programs.at[i]);
    for (size_t i = 0; i < consumers->growing.n; i++) {
        find_growth(consumers->scene, &consumers->growing.at[i]);
        growth += consumers->growing.at[i].rank;
    }
    return growth;
}
