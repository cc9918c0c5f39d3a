/* The source of each thread's CPU time and context switches, for COMMAND and its descendants.  It
 * reads /proc because perf does not count switches for a user without privilege. */
#include <stdio.h>
#include <unistd.h>

#include "source/common/task_clock.h"
#include "source/registry.h"

enum {
    CPU,
    SWITCHES
};

static struct dps_metric metrics[] = {
    [CPU] = { "thread.cpu_ns", DPS_COUNTER, "ns", "CPU time", DPS_TASK_CLOCK_WINDOW_NS },
    [SWITCHES] = { "thread.context_switches", DPS_COUNTER, "switches", "Times that it got a CPU" },
};
static const struct dps_column columns[] = { { "CPU", DPS_BIT(CPU), .title = "CPU time" },
                                             { "SWITCHES", DPS_BIT(SWITCHES) } };
static const char *const labels[] = { "pid", "tid" };
static const struct dps_table tables[] = {
    { "thread", "thread.usage", DPS_TABLE_MAIN, DPS_LABELS(labels), DPS_METRICS(metrics),
      DPS_COLUMNS(columns) },
};

struct threads {
    pid_t command_pid, relay_pid;
    dps_pids processes; /* Those that this reading has visited, or has yet to visit. */
    dps_pids tids;      /* Of the process that is being visited. */
    struct dps_buf text;
};

static bool note_children(struct threads *threads, pid_t pid, pid_t tid)
{
    if (dps_proc_readf(&threads->text, "/proc/%d/task/%d/children", pid, tid))
        return true;
    const char *at = threads->text.data;
    for (uint64_t child; dps_scan_u64(&at, &child);) {
        if ((pid_t)child != threads->command_pid && (pid_t)child != threads->relay_pid &&
            !dps_array_push(&threads->processes, (pid_t)child))
            return false;
    }
    return true;
}

static void read_thread(struct threads *threads, pid_t pid, pid_t tid, struct dps_sample *sample)
{
    if (dps_proc_readf(&threads->text, "/proc/%d/task/%d/schedstat", pid, tid))
        return;
    const char *at = threads->text.data;
    uint64_t cpu_ns, waiting_ns, n_switches;
    /* Zeros are what a kernel shows that keeps no account. */
    if (!dps_scan_u64(&at, &cpu_ns) || !dps_scan_u64(&at, &waiting_ns) ||
        !dps_scan_u64(&at, &n_switches) || !n_switches)
        return;
    char ids[2][16];
    snprintf(ids[0], sizeof *ids, "%d", pid);
    snprintf(ids[1], sizeof *ids, "%d", tid);
    struct dps_values *values =
        dps_keyed_values(sample->keyed, (const char *[]){ ids[0], ids[1] }, sample->previous_ns);
    if (values) {
        dps_values_set(values, CPU, cpu_ns);
        dps_values_set(values, SWITCHES, n_switches);
    }
}

static bool read_process(struct threads *threads, pid_t pid, struct dps_sample *sample)
{
    threads->tids.n = 0;
    bool ok = dps_proc_list(pid, "task", &threads->tids) != -ENOMEM;
    DPS_EACH (tid, &threads->tids) {
        read_thread(threads, pid, *tid, sample);
        ok &= note_children(threads, pid, *tid);
    }
    return ok;
}

/* A walk can miss a process whose parent leaves meanwhile, so a thread is given up only when it is
 * gone. */
static void read_missed(struct threads *threads, struct dps_sample *sample)
{
    for (size_t i = 0, n = sample->blocks->rows.n; i < n; i++) {
        const struct dps_row *row = sample->blocks->rows.at[i];
        if (!dps_block_at(sample->blocks, i)->present)
            read_thread(threads, (pid_t)strtol(dps_row_label(row, 0), NULL, 10),
                        (pid_t)strtol(dps_row_label(row, 1), NULL, 10), sample);
    }
}

static int threads_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct threads *threads = state;
    threads->processes.n = 0;
    int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    /* The orphans of COMMAND's tree are our children. */
    bool ok = note_children(threads, getpid(), getpid()) &&
              dps_array_push(&threads->processes, threads->command_pid);
    for (size_t i = 0; ok && i < threads->processes.n; i++)
        ok = read_process(threads, threads->processes.at[i], sample);
    read_missed(threads, sample);
    int rc = dps_keyed_sweep(sample->keyed, err);
    sample->cost_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    return ok ? rc : dps_no_memory(err);
}

static int threads_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                        struct dps_error *err)
{
    struct threads *threads = state;
    threads->command_pid = opts->command_pid;
    threads->relay_pid = opts->relay_pid;
    dps_task_clock_fit_window(&metrics[CPU]);
    if (dps_proc_read_of(getpid(), "schedstat", &threads->text))
        return dps_reject(err, -ENOTSUP, "this kernel was built without CONFIG_SCHED_INFO");
    return 0;
}

static void threads_close(void *state)
{
    struct threads *threads = state;
    dps_array_free(&threads->tids);
    dps_array_free(&threads->processes);
    dps_buf_free(&threads->text);
}

const struct dps_source_class dps_thread_source = {
    .name = "thread",
    .help = "CPU time and context switches of each thread of COMMAND",
    DPS_TABLES(tables),
    /* However many threads there are, it stays within 0.2% of a core. */
    .slow_period_ns = DPS_MS,
    .rest_factor = 499,
    .state_size = sizeof(struct threads),
    .open = threads_open,
    .read = threads_read,
    .close = threads_close,
};
