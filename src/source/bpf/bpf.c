/* The bpf source: run time and runs of each program.  The kernel counts them only while someone
 * holds the statistics switch, which we do from open to close. */
#include <bpf/bpf.h>

#include "base/file.h"
#include "source/bpf/programs.h"
#include "source/bpf/survey.h"
#include "source/options.h"

enum {
    RUN_NS,
    RUNS,
    MISSES
};

static const struct dps_metric metrics[] = {
    [RUN_NS] = { "bpf.run_ns", DPS_COUNTER, "ns",
                 "Time spent in the program, with some tens of ns a run for measuring it" },
    [RUNS] = { "bpf.runs", DPS_COUNTER, "runs", "Runs of the program" },
    [MISSES] = { "bpf.recursion_misses", DPS_COUNTER, "runs",
                 "Runs skipped because a program was already running on that CPU" },
};

static const struct dps_column columns[] = {
    { "CPU", DPS_BIT(RUN_NS), .title = "CPU time" },
    { "RUNS", DPS_BIT(RUNS) },
    { "NS/RUN", DPS_BIT(RUN_NS), DPS_BIT(RUNS), .title = "time per run" },
};

static const struct dps_column charts[] = {
    { .sum = DPS_BIT(RUN_NS), .flags = DPS_COLUMN_CUMULATIVE, .title = "CPU time, cumulative" },
};

static const char *const labels[] = { "id", "name", "type" };

static const struct dps_table tables[] = {
    { "bpf", "bpf.programs", DPS_TABLE_MAIN, DPS_LABELS(labels), DPS_METRICS(metrics),
      DPS_COLUMNS(columns), DPS_CHARTS(charts), .title = "BPF programs" },
};

struct bpf {
    int stats_fd;
    struct dps_programs programs;
};

static void set_values(void *context, const struct dps_program *program,
                       const struct bpf_prog_info *info)
{
    struct dps_sample *sample = context;
    const char *key[] = { program->id_label, program->name, program->type_label };
    /* A program without a row was not there in the frame before, if there was one. */
    struct dps_values *values = dps_keyed_values(sample->keyed, key, sample->previous_ns);
    if (!values)
        return;
    dps_values_set(values, RUN_NS, info->run_time_ns);
    dps_values_set(values, RUNS, info->run_cnt);
    dps_values_set(values, MISSES, info->recursion_misses);
}

static int bpf_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct bpf *bpf = state;
    int rc = dps_programs_refresh(&bpf->programs, set_values, sample, err);
    if (!sample->previous_ns && bpf->programs.patterns->n && !sample->blocks->rows.n)
        dps_event_warn(&sample->events, "bpf: no program's name matches yet");
    /* After a failure, a program without values may still be loaded. */
    return rc ?: dps_keyed_sweep(sample->keyed, err);
}

static int refuse(int rc, const char *what, struct dps_error *err)
{
    dps_fail(err, rc, "%s", what);
    if (rc == -EPERM || rc == -EACCES)
        dps_error_remedy(err, "run as root, or with CAP_SYS_ADMIN");
    else if (rc == -EINVAL || rc == -ENOSYS)
        dps_error_remedy(err, "needs Linux 5.8 or later, built with CONFIG_BPF_SYSCALL");
    return rc;
}

static int bpf_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                    struct dps_error *err)
{
    struct bpf *bpf = state;
    bpf->stats_fd = -1;
    bpf->programs.patterns = dps_source_own_opts(opts, "bpf");

    uint32_t id;
    if (bpf_prog_get_next_id(0, &id) && errno != ENOENT)
        return refuse(-errno, "cannot list the programs", err);
    if (opts->probe)
        return 0;
    bpf->stats_fd = bpf_enable_stats(BPF_STATS_RUN_TIME);
    return bpf->stats_fd < 0 ? refuse(-errno, "cannot switch statistics on", err) : 0;
}

static void bpf_close(void *state)
{
    struct bpf *bpf = state;
    dps_close(&bpf->stats_fd);
    dps_programs_free(&bpf->programs);
}

static bool bpf_wanted(const struct dps_source_opts *opts)
{
    const dps_names *patterns = dps_source_own_opts(opts, "bpf");
    return patterns->n > 0;
}

/* The survey names the processes that hold each program. */
static bool bpf_names_processes(const struct dps_source_opts *opts)
{
    return true;
}

static const struct dps_option options[] = {
    { 0, "bpf", "GLOB", dps_add_list, 0, "the BPF programs with these names", .is_list = true },
};

const struct dps_source_class dps_bpf_source = {
    .name = "bpf",
    .help = "run time and runs of eBPF programs; slows each run while it is on",
    DPS_TABLES(tables),
    .companion = &dps_bpf_survey,
    DPS_OPTIONS(options, dps_names),
    .wanted = bpf_wanted,
    .names_processes = bpf_names_processes,
    .state_size = sizeof(struct bpf),
    .open = bpf_open,
    .read = bpf_read,
    .close = bpf_close,
};
