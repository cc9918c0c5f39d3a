/* The source of each thread's CPU time and context switches, for COMMAND and its descendants.  It
 * reads /proc because perf does not count switches for a user without privilege. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "source/common/procfs.h"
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

struct thread {
    pid_t tid;
    struct dps_row *row;
};

struct threads {
    pid_t command_pid, relay_pid;
    DPS_ARRAY(struct thread) known, found; /* By the read before, in order; and by this one. */
    DPS_ARRAY(pid_t) processes;            /* Those to visit. */
    struct dps_buf text;
};

static int compare_threads(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct thread *)a)->tid, ((const struct thread *)b)->tid);
}

static bool read_file(struct threads *threads, pid_t pid, pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return !dps_proc_read_at(AT_FDCWD, path, &threads->text);
}

static bool note_children(struct threads *threads, pid_t pid, pid_t tid)
{
    if (!read_file(threads, pid, tid, "children"))
        return true;
    const char *at = threads->text.data;
    for (uint64_t child; dps_scan_u64(&at, &child);) {
        if ((pid_t)child != threads->command_pid && (pid_t)child != threads->relay_pid &&
            !dps_array_push(&threads->processes, (pid_t)child))
            return false;
    }
    return true;
}

static struct dps_row *row_of(struct threads *threads, pid_t pid, pid_t tid,
                              struct dps_sample *sample)
{
    const struct thread *known = threads->known.n
                                     ? bsearch(&(struct thread){ tid }, threads->known.at,
                                               threads->known.n, sizeof *known, compare_threads)
                                     : NULL;
    if (known)
        return known->row;
    char ids[2][16];
    snprintf(ids[0], sizeof *ids, "%d", pid);
    snprintf(ids[1], sizeof *ids, "%d", tid);
    struct dps_row *row = dps_block_add(sample->blocks, (const char *[]){ ids[0], ids[1] });
    if (row)
        row->born_ns = sample->previous_ns;
    return row;
}

static bool read_thread(struct threads *threads, pid_t pid, pid_t tid, struct dps_sample *sample)
{
    if (!read_file(threads, pid, tid, "schedstat"))
        return true;
    const char *at = threads->text.data;
    uint64_t cpu_ns;
    uint64_t waiting_ns;
    uint64_t n_turns;
    /* Zeros are what a kernel shows that keeps no account. */
    if (!dps_scan_u64(&at, &cpu_ns) || !dps_scan_u64(&at, &waiting_ns) ||
        !dps_scan_u64(&at, &n_turns) || !n_turns)
        return true;
    struct dps_row *row = row_of(threads, pid, tid, sample);
    if (!row || !dps_array_push(&threads->found, (struct thread){ tid, row }))
        return false;
    dps_values_set(dps_block_values(sample->blocks, row), CPU, cpu_ns);
    dps_values_set(dps_block_values(sample->blocks, row), SWITCHES, n_turns);
    return true;
}

static bool read_process(struct threads *threads, pid_t pid, struct dps_sample *sample)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *dir = opendir(path);
    if (!dir)
        return true;
    bool ok = true;
    for (pid_t tid; ok && (tid = dps_proc_next_number(dir)) >= 0;)
        ok = read_thread(threads, pid, tid, sample) && note_children(threads, pid, tid);
    closedir(dir);
    return ok;
}

/* A walk can miss a process whose parent leaves meanwhile, so a thread is given up only when it is
 * gone. */
static bool read_missed(struct threads *threads, struct dps_sample *sample)
{
    bool ok = true;
    DPS_EACH (thread, &threads->known) {
        if (!dps_block_values(sample->blocks, thread->row)->present) {
            pid_t pid = (pid_t)strtol(dps_row_label(thread->row, 0), NULL, 10);
            ok = read_thread(threads, pid, thread->tid, sample) && ok;
        }
        if (!dps_block_values(sample->blocks, thread->row)->present)
            dps_block_retire(sample->blocks, thread->row);
    }
    return ok;
}

static int threads_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct threads *threads = state;
    threads->processes.n = threads->found.n = 0;
    int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    /* The orphans of COMMAND's tree are our children. */
    bool ok = note_children(threads, getpid(), getpid()) &&
              dps_array_push(&threads->processes, threads->command_pid);
    for (size_t i = 0; ok && i < threads->processes.n; i++)
        ok = read_process(threads, threads->processes.at[i], sample);
    ok = read_missed(threads, sample) && ok;

    dps_array_sort(&threads->found, compare_threads);
    threads->known.n = 0;
    DPS_EACH (thread, &threads->found) {
        if (thread == threads->found.at || thread->tid != thread[-1].tid)
            ok = dps_array_push(&threads->known, *thread) && ok;
    }
    sample->cost_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    return ok ? 0 : dps_no_memory(err);
}

static int threads_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                        struct dps_error *err)
{
    struct threads *threads = state;
    threads->command_pid = opts->command_pid;
    threads->relay_pid = opts->relay_pid;
    dps_task_clock_fit_window(&metrics[CPU]);
    if (!read_file(threads, getpid(), getpid(), "schedstat"))
        return dps_reject(err, -ENOTSUP, "this kernel was built without CONFIG_SCHED_INFO");
    return 0;
}

static void threads_close(void *state)
{
    struct threads *threads = state;
    dps_array_free(&threads->known);
    dps_array_free(&threads->found);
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
