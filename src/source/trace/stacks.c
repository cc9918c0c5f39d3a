#include "source/trace/stacks.h"

#include <sys/utsname.h>

#include "metric/trace.h"
#include "source/trace/unwind.h"

/* How much of a stack each sample copies. */
#define STACK_BYTES 32768

/* The kernel's timer goes no faster, and would not say so. */
#define MAX_HZ 100000

#define MAX_MISSING_FILE_WARNINGS 10

/* Without the fix of CVE-2025-38424, a sample within the kernel may copy the stack of a process
 * whose memory is being freed, and on arm64 that can crash the host.  A distribution that has the
 * fix under an older number cannot be told from one that lacks it. */
static bool kernel_samples_may_crash(void)
{
    static const char *const first_fixed[] = { "5.15.186", "6.1.142", "6.6.95", "6.12.35",
                                               "6.15.4" };
    struct utsname system;
    uname(&system);
    /* Debian's release does not have the third number, but its version does. */
    const char *debian = strstr(system.version, "Debian ");
    const char *release = debian ? debian + strlen("Debian ") : system.release;
    if (strcmp(system.machine, "aarch64") != 0 || strverscmp(release, "6.16") >= 0)
        return false;
    for (size_t i = 0; i < DPS_COUNT(first_fixed); i++) {
        size_t series_len = (size_t)(strrchr(first_fixed[i], '.') - first_fixed[i]) + 1;
        if (!strncmp(release, first_fixed[i], series_len))
            return strverscmp(release, first_fixed[i]) < 0;
    }
    return true;
}

int dps_stacks_open(struct dps_stacks *stacks, struct dps_perf_feed *feed, pid_t pid,
                    struct dps_error *err)
{
    double period_ns = (double)DPS_SECOND / DPS_MIN(stacks->opts->stack_hz, MAX_HZ);
    stacks->period_ns = (uint64_t)DPS_MIN(period_ns + 0.5, (double)DPS_TIME_MAX);
    stacks->is_on = !stacks->opts->stack_delay_ns;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = stacks->period_ns,
        .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = DPS_SAMPLED_REGS,
        .sample_stack_user = STACK_BYTES,
        .exclude_callchain_user = 1,
        .disabled = 1,
        .enable_on_exec = stacks->is_on,
        .inherit = 1,
    };
    const char *notice =
        "trace: time in the kernel is left out of the stacks (sampling it can crash "
        "an arm64 kernel that lacks the fix of CVE-2025-38424)";
    if (!kernel_samples_may_crash()) {
        int rc = dps_perf_feed_add(feed, DPS_STREAM_STACKS, attr, pid, err);
        /* The symbols are read now: that is more work than half a minute of stacks, and would later
         * compete with COMMAND. */
        if (!rc)
            dps_kallsyms_read(&stacks->kallsyms);
        if (!dps_perf_is_denial(rc))
            return rc;
        notice = "trace: time in the kernel is left out of the stacks "
                 "(needs root, CAP_PERFMON or kernel.perf_event_paranoid=1)";
    }
    attr.exclude_kernel = attr.exclude_callchain_kernel = 1;
    int rc = dps_perf_feed_add(feed, DPS_STREAM_STACKS, attr, pid, err);
    if (!rc)
        dps_event_warn(stacks->events, notice);
    return rc;
}

/* These two give the period in which sampling is wanted. */
static int64_t from_ns(const struct dps_stacks *stacks)
{
    return stacks->tasks->exec_ns + stacks->opts->stack_delay_ns;
}

static int64_t until_ns(const struct dps_stacks *stacks)
{
    int64_t duration_ns = stacks->opts->stack_duration_ns;
    return duration_ns ? from_ns(stacks) + duration_ns : INT64_MAX;
}

int64_t dps_stacks_schedule(struct dps_stacks *stacks, struct dps_perf_feed *feed)
{
    if (!stacks->tasks->exec_ns)
        return INT64_MAX;
    int64_t now_ns = dps_now_ns();
    bool is_early = now_ns < from_ns(stacks), is_due = !is_early && now_ns < until_ns(stacks);
    if (is_due != stacks->is_on)
        dps_perf_feed_enable(feed, DPS_STREAM_STACKS, is_due);
    stacks->is_on = is_due;
    return is_early ? from_ns(stacks) : is_due ? until_ns(stacks) : INT64_MAX;
}

static void add_frame(struct dps_stacks *stacks, const char *function, const char *module,
                      uint64_t offset)
{
    stacks->functions[stacks->n_frames] = function;
    stacks->modules[stacks->n_frames] = module;
    stacks->offsets[stacks->n_frames++] = offset;
}

static void add_kernel_frames(struct dps_stacks *stacks, const uint64_t *addresses, uint64_t n)
{
    for (uint64_t i = 0; i < n && stacks->n_frames < DPS_MAX_FRAMES / 2; i++) {
        if (addresses[i] >= PERF_CONTEXT_MAX)
            continue;
        uint64_t offset, address = addresses[i] - (stacks->n_frames > 0);
        const char *function = dps_kallsyms_function(&stacks->kallsyms, address, &offset);
        add_frame(stacks, function, "[kernel]", offset);
    }
    if (stacks->n_frames && !stacks->kallsyms.symbols.n && !stacks->warned_of_kallsyms) {
        stacks->warned_of_kallsyms = true;
        dps_event_warn(stacks->events, "trace: the kernel's functions have no names "
                                       "(needs CAP_SYSLOG and kernel.kptr_restrict below 2)");
    }
}

static void warn_of_missing_file(struct dps_stacks *stacks, struct dps_trace_file *file)
{
    if (++stacks->n_missing_files <= MAX_MISSING_FILE_WARNINGS)
        dps_event_warnf(stacks->events, "trace: no names or callers in %s: %s%s", file->path,
                        file->error,
                        stacks->n_missing_files == MAX_MISSING_FILE_WARNINGS
                            ? " (further such files are not named)"
                            : "");
    file->error = NULL;
}

/* Returns whether the unwinding reached the outermost frame. */
static bool add_user_frames(struct dps_stacks *stacks, const struct dps_task *process,
                            struct dps_unwinder *unwinder)
{
    while (stacks->n_frames < DPS_MAX_FRAMES - 1) {
        uint64_t address = dps_unwind_address(unwinder);
        const struct dps_mapping *mapping = dps_task_mapping(process, address);
        if (!mapping)
            return false;
        uint64_t offset = address - mapping->start + mapping->offset;
        struct dps_code_location location = dps_file_locate(mapping->file, offset);
        if (mapping->file->error)
            warn_of_missing_file(stacks, mapping->file);
        add_frame(stacks, location.function, mapping->file->path, offset);
        if (location.is_start)
            return true;
        /* A missing file may have had tables and no frame pointers, so following one could give
         * wrong callers. */
        if (mapping->file->is_missing)
            return false;
        enum dps_unwind_step step = dps_unwind_step(unwinder, location.frame);
        if (step != DPS_STEP_CALLER)
            return step == DPS_STEP_OUTERMOST;
    }
    return false;
}

/* 'words' are the rest of a sample: the ABI, the registers, the size of the stack's copy, the copy,
 * and how many bytes of the copy are valid. */
static bool add_user_stack(struct dps_stacks *stacks, uint32_t pid, const uint64_t *words)
{
    if (words[0] == PERF_SAMPLE_REGS_ABI_NONE)
        return true; /* A thread that lives in the kernel, such as one of io_uring. */
    const uint64_t *room = words + 1 + DPS_N_REGS;
    bool is_usable = *room && words[0] == PERF_SAMPLE_REGS_ABI_64;
    struct dps_unwinder unwinder;
    dps_unwind_begin(&unwinder, words + 1, (const char *)(room + 1),
                     is_usable ? room[1 + *room / sizeof *room] : 0);
    return add_user_frames(stacks, dps_tasks_process(stacks->tasks, pid), &unwinder);
}

static void take_sample(struct dps_stacks *stacks, const struct dps_trace_item *item)
{
    const struct dps_sample_head *head = (const void *)item->record;
    struct dps_task *thread = dps_tasks_thread(stacks->tasks, head->pid, head->tid);
    if (!thread)
        return;
    const uint64_t *chain = (const uint64_t *)(head + 1);
    stacks->n_frames = 0;
    add_kernel_frames(stacks, chain + 1, *chain);
    if (!add_user_stack(stacks, head->pid, chain + 1 + *chain))
        add_frame(stacks, DPS_STACK_TRUNCATED, DPS_STACK_TRUNCATED, 0);

    struct dps_buf *events = stacks->events;
    size_t start = dps_task_event_begin(thread, events, DPS_EVENT_STACK_SAMPLE, item->time_ns);
    dps_event_uint(events, "cpu", (uint64_t)item->ring->cpu);
    dps_event_uint(events, "period_ns", stacks->period_ns);
    dps_event_texts(events, "functions", stacks->functions, stacks->n_frames);
    dps_event_texts(events, "modules", stacks->modules, stacks->n_frames);
    dps_event_uints(events, "offsets", stacks->offsets, stacks->n_frames);
    dps_event_end(events, start);
}

void dps_stacks_take(struct dps_stacks *stacks, const struct dps_trace_item *item)
{
    if (item->record->type == PERF_RECORD_THROTTLE && !stacks->warned_of_throttling) {
        dps_event_warn(stacks->events, "trace: the kernel took fewer stacks than were asked for "
                                       "(see kernel.perf_event_max_sample_rate)");
        stacks->warned_of_throttling = true;
    }
    if (item->record->type == PERF_RECORD_SAMPLE && stacks->tasks->exec_ns &&
        item->time_ns < until_ns(stacks))
        take_sample(stacks, item);
}
