#include "source/process/follower.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "source/common/program.h"
#include "source/common/task_clock.h"

/* Four descriptors each stay well within the usual limit of 1024. */
#define MAX_KEEPING_FILES 128
#define MAX_CMDLINE 1024
#define CHEAP_WALK 256
#define NEGLIGIBLE_CPU_NS DPS_MS

enum {
    CPU,
    CHILDREN_CPU,
    UNSAMPLED_CPU,
    RSS,
    VMS,
    READ,
    WRITE,
    SYSCALL_READ,
    SYSCALL_WRITE,
    MINOR_FAULTS,
    MAJOR_FAULTS,
    FDS,
    THREADS,
};

/* These come from /proc/PID/stat and statm, and from the process clock.  The others take the right
 * to trace the process. */
#define PUBLIC                                                                                     \
    (DPS_BIT(CPU) | DPS_BIT(CHILDREN_CPU) | DPS_BIT(UNSAMPLED_CPU) | DPS_BIT(RSS) | DPS_BIT(VMS) | \
     DPS_BIT(MINOR_FAULTS) | DPS_BIT(MAJOR_FAULTS) | DPS_BIT(THREADS))

#define LEVELS (DPS_BIT(RSS) | DPS_BIT(VMS) | DPS_BIT(FDS) | DPS_BIT(THREADS))

enum {
    PID,
    NAME,
    STARTED,
    CMDLINE
};
enum {
    STAT_FILE,
    STATM_FILE,
    IO_FILE,
    FD_DIR
};

static struct dps_metric usage_metrics[] = {
    [CPU] = { "process.cpu_ns", DPS_COUNTER, "ns", "CPU time of all its threads",
              DPS_TASK_CLOCK_WINDOW_NS },
    [CHILDREN_CPU] = { "process.children_cpu_ns", DPS_COUNTER, "ns",
                       "CPU time of the children that it has waited for, added as each ends",
                       DPS_SECOND },
    [UNSAMPLED_CPU] = { "process.unsampled_cpu_ns", DPS_COUNTER, "ns",
                        "The part of its children's CPU time that no sample of theirs has",
                        DPS_SECOND },
    [RSS] = { "process.rss_bytes", DPS_GAUGE, "bytes", "Resident memory" },
    [VMS] = { "process.vms_bytes", DPS_GAUGE, "bytes", "Virtual memory", DPS_BACKGROUND },
    [READ] = { "process.read_bytes", DPS_COUNTER, "bytes",
               "Bytes read from storage; a child's are added when it is waited for" },
    [WRITE] = { "process.write_bytes", DPS_COUNTER, "bytes",
                "Bytes written to storage; a child's are added when it is waited for" },
    [SYSCALL_READ] = { "process.syscall_read_bytes", DPS_COUNTER, "bytes",
                       "Bytes through read() and its kin, not recv(); a child's are added "
                       "likewise" },
    [SYSCALL_WRITE] = { "process.syscall_write_bytes", DPS_COUNTER, "bytes",
                        "Bytes through write() and its kin, not send(); a child's are added "
                        "likewise" },
    [MINOR_FAULTS] = { "process.minor_faults", DPS_COUNTER, "faults", "Page faults without I/O" },
    [MAJOR_FAULTS] = { "process.major_faults", DPS_COUNTER, "faults", "Page faults with I/O" },
    [FDS] = { "process.fds", DPS_GAUGE, "descriptors", "Open file descriptors" },
    [THREADS] = { "process.threads", DPS_GAUGE, "threads", "Threads" },
};

static const struct dps_column usage_columns[] = {
    { "CPU", DPS_BIT(CPU), .title = "CPU time" },
    { "RSS", DPS_BIT(RSS), .title = "resident memory" },
    { "THREADS", DPS_BIT(THREADS) },
    { "FDS", DPS_BIT(FDS), .title = "descriptors" },
    { "READ", DPS_BIT(READ) },
    { "WRITE", DPS_BIT(WRITE) },
};

static const struct dps_metric info_metrics[] = {
    { "process.info", DPS_GAUGE, "info",
      "Always 1; the label has the program's path, or with --arguments its command line" },
};

static const char *const labels[] = { "pid", "name", "started", "cmdline" };

const struct dps_table dps_process_tables[] = {
    [DPS_PROCESS_USAGE] = { "process", "process.usage", DPS_TABLE_MAIN, labels, CMDLINE,
                            DPS_BIT(STARTED), DPS_METRICS(usage_metrics),
                            DPS_COLUMNS(usage_columns), .title = "Processes", .is_private = true,
                            .public_metrics = PUBLIC },
    [DPS_PROCESS_INFO] = { "process", "process.info", DPS_LABELS(labels), DPS_BIT(STARTED),
                           DPS_METRICS(info_metrics), .annotates = "process.usage",
                           .is_private = true, .public_metrics = DPS_BIT(0) },
};

void dps_process_tables_fit_host(void)
{
    dps_task_clock_fit_window(&usage_metrics[CPU]);
}

static struct dps_values *values_of(const struct dps_process *process,
                                    struct dps_process_context *context)
{
    return dps_block_values(&context->sample->blocks[DPS_PROCESS_USAGE], process->row);
}

static struct dps_row *add_row(const struct dps_process *process, const char *name,
                               struct dps_process_context *context)
{
    int64_t start_ms = (int64_t)process->start_ticks * context->tick_ns / DPS_MS;
    char pid[16];
    char started[32];
    snprintf(pid, sizeof pid, "%d", process->pid);
    snprintf(started, sizeof started, "%" PRId64 ".%02d", context->boot_unix_s + start_ms / 1000,
             (int)(start_ms % 1000 / 10));
    return dps_block_add(&context->sample->blocks[DPS_PROCESS_USAGE],
                         (const char *[]){ pid, name, started });
}

bool dps_process_start(struct dps_process *process, pid_t pid, const struct dps_process_stat *stat,
                       struct dps_process_context *context)
{
    *process = (struct dps_process){
        .pid = pid,
        .parent = stat->parent,
        .start_ticks = stat->start_ticks,
        .kernel_thread = stat->kernel_thread,
        .keeps_files_open = !stat->kernel_thread && context->n_keeping_files < MAX_KEEPING_FILES,
        .fds = { -1, -1, -1, -1 },
    };
    process->row = add_row(process, stat->name, context);
    context->n_keeping_files += process->row && process->keeps_files_open;
    return process->row != NULL;
}

static void close_files(struct dps_process *process)
{
    for (size_t i = 0; i < DPS_COUNT(process->fds); i++)
        dps_close(&process->fds[i]);
}

void dps_process_stop(struct dps_process *process, struct dps_process_context *context)
{
    close_files(process);
    context->n_keeping_files -= process->keeps_files_open;
    dps_block_retire(&context->sample->blocks[DPS_PROCESS_USAGE], process->row);
    dps_block_retire(&context->sample->blocks[DPS_PROCESS_INFO], process->info);
}

static int file_of(struct dps_process *process, int which)
{
    static const char *const names[] = { "stat", "statm", "io", "fd" };
    if (process->fds[which] < 0) {
        char path[48];
        snprintf(path, sizeof path, "/proc/%d/%s", process->pid, names[which]);
        process->fds[which] = open(path, (which == FD_DIR ? O_PATH : O_RDONLY) | O_CLOEXEC);
    }
    return process->fds[which];
}

static int read_file(struct dps_process *process, int which, struct dps_buf *text)
{
    int fd = file_of(process, which);
    return fd < 0 ? -errno : dps_proc_read_fd(fd, false, text);
}

/* Reads statm: the resident size in stat is an estimate that gets worse with more cores. */
static bool read_memory(struct dps_process *process, struct dps_buf *text,
                        struct dps_values *values)
{
    if (read_file(process, STATM_FILE, text))
        return false;
    const char *at = text->data;
    uint64_t size;
    uint64_t resident;
    /* A process that is on its way out has given up its memory, and shows zeros. */
    if (!dps_scan_u64(&at, &size) || !size || !dps_scan_u64(&at, &resident))
        return false;
    dps_values_set(values, VMS, size * (uint64_t)getpagesize());
    dps_values_set(values, RSS, resident * (uint64_t)getpagesize());
    return true;
}

static void read_io(struct dps_process *process, struct dps_buf *text, struct dps_values *values)
{
    static const char *const keys[] = { "read_bytes:", "write_bytes:", "rchar:", "wchar:" };
    if (read_file(process, IO_FILE, text))
        return;
    for (size_t i = 0; i < DPS_COUNT(keys); i++) {
        uint64_t value;
        if (dps_find_u64(text->data, keys[i], &value))
            dps_values_set(values, READ + i, value);
    }
}

/* Before Linux 6.2 the descriptors must be counted one by one.  For a process with many, that is
 * done only about once a second. */
static void walk_descriptors(struct dps_process *process, int64_t now_ns, struct dps_values *values)
{
    int n = now_ns < process->next_walk_ns ? -1 : dps_proc_list(process->pid, "fd", NULL);
    if (n < 0)
        return;
    dps_values_set(values, FDS, (uint64_t)n);
    process->next_walk_ns = n > CHEAP_WALK ? now_ns + 900 * DPS_MS : 0;
}

static void read_descriptors(struct dps_process *process, int64_t now_ns, struct dps_values *values)
{
    struct stat st;
    int fd = file_of(process, FD_DIR);
    if (fd < 0 || fstat(fd, &st))
        return;
    if (st.st_size)
        dps_values_set(values, FDS, (uint64_t)st.st_size);
    else
        walk_descriptors(process, now_ns, values);
}

/* The name is a label, so a new name is a new series.  Both get this reading's counters, and no
 * time falls between them.  But a wrapper such as env or taskset had done next to nothing, and must
 * not be charged with its program's first interval: then the new series counts from the birth. */
static void follow_rename(struct dps_process *process, const char *name,
                          struct dps_process_context *context)
{
    struct dps_block *block = &context->sample->blocks[DPS_PROCESS_USAGE];
    struct dps_row *row = add_row(process, name, context);
    if (!row)
        return;
    struct dps_values *old = values_of(process, context);
    memcpy(dps_block_values(block, row), old, dps_table_stride(block->table) * sizeof(uint64_t));
    old->present &= ~LEVELS;
    if (process->row->born_ns && process->cpu_ns < NEGLIGIBLE_CPU_NS) {
        row->born_ns = process->row->born_ns;
        old->present = 0;
    }
    dps_block_retire(block, process->row);
    process->row = row;
}

static void replace_info(struct dps_process *process, struct dps_process_context *context)
{
    struct dps_block *block = &context->sample->blocks[DPS_PROCESS_INFO];
    dps_block_retire(block, process->info);
    if (context->opts->arguments)
        dps_process_cmdline(process->pid, &context->text);
    else
        dps_program_path(process->pid, dps_row_label(process->row, NAME),
                         !context->opts->public_paths, &context->text);
    context->text.len = DPS_MIN(context->text.len, MAX_CMDLINE);
    const char *cmdline = dps_buf_str(&context->text);
    process->info = context->text.len ? dps_block_add_under(block, process->row, &cmdline) : NULL;
}

static void confirm_info(struct dps_process *process, struct dps_process_context *context)
{
    if (process->info)
        dps_values_set(dps_block_values(&context->sample->blocks[DPS_PROCESS_INFO], process->info),
                       0, 1);
}

void dps_process_cut_title(pid_t pid, struct dps_process_stat *stat,
                           struct dps_process_context *context)
{
    if (!context->opts->arguments && !stat->kernel_thread)
        dps_program_cut_title(pid, stat->name, &context->text);
}

static void follow_exec(struct dps_process *process, struct dps_process_stat *stat,
                        struct dps_process_context *context)
{
    if (strcmp(stat->name, dps_row_label(process->row, NAME)) != 0)
        dps_process_cut_title(process->pid, stat, context);
    bool renamed = strcmp(stat->name, dps_row_label(process->row, NAME)) != 0;
    if (renamed)
        follow_rename(process, stat->name, context);
    if (stat->exited || stat->kernel_thread)
        return;

    if (renamed || !process->info || stat->image != process->image)
        replace_info(process, context);
    process->image = stat->image;
    confirm_info(process, context);
}

static void read_values(struct dps_process *process, const struct dps_process_stat *stat,
                        struct dps_process_context *context, struct dps_values *values)
{
    if (stat->kernel_thread)
        return;
    dps_values_set(values, CHILDREN_CPU, stat->children_ticks * (uint64_t)context->tick_ns);
    dps_values_set(values, MINOR_FAULTS, stat->minor_faults);
    dps_values_set(values, MAJOR_FAULTS, stat->major_faults);
    read_io(process, &context->text, values);
    if (stat->exited || process->is_before_exec)
        return;
    dps_values_set(values, THREADS, stat->n_threads);
    read_memory(process, &context->text, values);
    read_descriptors(process, context->sample->time_ns, values);
}

/* A process whose clock stands still has not run, so it has not opened, read or started anything.
 * Only its memory can be taken from it meanwhile, and losing all of that means that it
 * is exiting. */
static bool read_if_idle(struct dps_process *process, int64_t cpu_ns,
                         struct dps_process_context *context)
{
    struct dps_values *values = values_of(process, context);
    uint64_t needed =
        process->kernel_thread ? DPS_BIT(CPU) : DPS_BIT(CPU) | DPS_BIT(RSS) | DPS_BIT(FDS);
    if ((process->present & needed) != needed || cpu_ns != process->cpu_ns)
        return false;
    if (!process->kernel_thread && !read_memory(process, &context->text, values))
        return false;
    values->present = process->present;
    confirm_info(process, context);
    return true;
}

/* The clocks are not read at one instant, so their difference could fall a little, which would
 * pass for a reset. */
static void leave_out_own_use(struct dps_process_context *context, struct dps_values *values)
{
    int64_t cpu_ns = (int64_t)values->raw[CPU] - context->own.cpu_ns;
    context->host_cpu_ns = DPS_MAX(context->host_cpu_ns, cpu_ns);
    values->raw[CPU] = (uint64_t)context->host_cpu_ns;
    if (dps_values_has(values, THREADS))
        values->raw[THREADS] -= DPS_MIN(context->own.n_threads, values->raw[THREADS] - 1);
}

/* The CPU clock is read by pid, so the start time must show that the pid was not reused. */
static bool read_in_full(struct dps_process *process, int64_t cpu_ns,
                         struct dps_process_context *context)
{
    int rc = cpu_ns < 0 ? -ESRCH : read_file(process, STAT_FILE, &context->text);
    struct dps_process_stat stat;
    if (rc || !dps_process_stat_parse(context->text.data, &stat))
        return rc != -ESRCH && rc != -ENOENT;
    if (stat.start_ticks != process->start_ticks)
        return false;

    /* An exiting process may have run on since we read its clock. */
    if (stat.exited)
        cpu_ns = DPS_MAX(cpu_ns, dps_process_cpu_ns(process->pid));
    struct dps_values *values = values_of(process, context);
    dps_values_set(values, CPU, (uint64_t)cpu_ns);
    read_values(process, &stat, context, values);
    if (process->pid == context->host_pid)
        leave_out_own_use(context, values);
    process->present = values->present;
    process->parent = stat.parent;
    if (!process->is_before_exec)
        follow_exec(process, &stat, context);
    process->is_before_exec = false;
    process->cpu_ns = cpu_ns;
    return !stat.exited;
}

void dps_process_count_unsampled(struct dps_process *process, struct dps_process_context *context)
{
    struct dps_values *values = values_of(process, context);
    if (!dps_values_has(values, CHILDREN_CPU))
        return;
    /* A child that has ended is known to us before its parent has waited for it. */
    int64_t rest_ns = (int64_t)values->raw[CHILDREN_CPU] - process->sampled_children_ns;
    process->unsampled_ns = DPS_MAX(process->unsampled_ns, rest_ns);
    dps_values_set(values, UNSAMPLED_CPU, (uint64_t)process->unsampled_ns);
}

bool dps_process_read(struct dps_process *process, struct dps_process_context *context)
{
    int64_t cpu_ns = dps_process_cpu_ns(process->pid);
    bool alive = read_if_idle(process, cpu_ns, context) || read_in_full(process, cpu_ns, context);
    if (!process->keeps_files_open)
        close_files(process);
    return alive;
}
