/* The process source: decides which processes to follow, and reads them each tick. */
#include <stdio.h>
#include <unistd.h>

#include "input/subprocess.h"
#include "source/common/program.h"
#include "source/process/finder.h"
#include "source/process/follower.h"

/* Parents that were noted at different times could make a circle. */
#define MAX_DEPTH 64

struct processes {
    const struct dps_source_opts *opts;
    bool all;
    pid_t self;
    int64_t first_ns; /* The time of the first frame. */
    pid_t root;       /* COMMAND, or the program that we are a library of; or 0. */
    uint64_t root_start_ticks;
    bool out_of_memory;

    struct dps_process_context context;
    struct dps_finder finder;
    DPS_ARRAY(struct dps_process) followed; /* By pid. */
};

static int compare_pids(const void *pid, const void *process)
{
    return DPS_COMPARE(*(const pid_t *)pid, ((const struct dps_process *)process)->pid);
}

static struct dps_process *find(struct processes *processes, pid_t pid)
{
    if (!processes->followed.n)
        return NULL;
    return bsearch(&pid, processes->followed.at, processes->followed.n, sizeof(struct dps_process),
                   compare_pids);
}

/* A process that started after the first frame did all its work within the recording. */
static int64_t birth(const struct processes *processes, const struct dps_process_stat *stat,
                     bool descendant)
{
    if (!processes->first_ns)
        return 0;
    int64_t start_ns =
        (int64_t)stat->start_ticks * processes->context.tick_ns - dps_clock_offsets().boot_ns;
    if (start_ns >= processes->first_ns)
        return start_ns;
    /* The start time is rounded down, perhaps to before COMMAND's own. */
    return descendant ? processes->first_ns : 0;
}

static struct dps_process *follow(struct processes *processes, pid_t pid,
                                  const struct dps_process_stat *stat, bool descendant)
{
    struct dps_process process;
    if (!dps_array_reserve(&processes->followed, processes->followed.n + 1) ||
        !dps_process_start(&process, pid, stat, &processes->context)) {
        processes->out_of_memory = true;
        return NULL;
    }
    process.descendant = descendant;
    process.row->born_ns = birth(processes, stat, descendant);

    size_t index = processes->followed.n++;
    for (; index && processes->followed.at[index - 1].pid > pid; index--)
        processes->followed.at[index] = processes->followed.at[index - 1];
    processes->followed.at[index] = process;
    return &processes->followed.at[index];
}

/* We are the subreaper of COMMAND's tree, so its orphans have become our children.  After the pids
 * have wrapped we meet a child before its parent, so look further up, among those that are younger
 * than the root.  A library may not adopt orphans, and knows only those that it has met before. */
static bool descends(struct processes *processes, struct dps_process_stat stat)
{
    while (processes->root && stat.start_ticks >= processes->root_start_ticks) {
        const struct dps_process *parent = find(processes, stat.parent);
        if (parent || stat.parent == processes->self)
            return !parent || parent->descendant;
        if (!dps_process_stat_read(stat.parent, &processes->context.text, &stat))
            break;
    }
    return false;
}

static bool holds_match(const dps_names *matches, const char *text)
{
    for (size_t i = 0; i < matches->n; i++) {
        if (strstr(text, matches->at[i]))
            return true;
    }
    return false;
}

static bool matches(struct processes *processes, pid_t pid, const struct dps_process_stat *stat)
{
    const dps_names *texts = &processes->opts->matches;
    if (!texts->n || (pid == processes->self && !processes->context.host_pid))
        return false;
    if (holds_match(texts, stat->name))
        return true;
    if (stat->kernel_thread)
        return false;

    /* The shell or sudo that started us has the text in its command line too. */
    dps_process_cmdline(pid, &processes->context.text);
    const char *cmdline = dps_buf_str(&processes->context.text);
    return holds_match(texts, cmdline) &&
           !(strstr(cmdline, "--match") && strstr(cmdline, "dpscope"));
}

static enum dps_follow_verdict examine(void *context, pid_t pid)
{
    struct processes *processes = context;
    if (find(processes, pid))
        return DPS_FOLLOWED;
    struct dps_process_stat stat;
    if (!dps_process_stat_read(pid, &processes->context.text, &stat) || stat.exited || stat.thread)
        return DPS_NOT_NOW;
    bool descendant = descends(processes, stat) && !dps_subprocess_has_pid(pid) &&
                      pid != processes->opts->relay_pid;
    if (!descendant && !processes->all && !matches(processes, pid, &stat))
        return stat.kernel_thread ? DPS_NEVER : DPS_NOT_NOW;
    dps_process_cut_title(pid, &stat, &processes->context);
    return follow(processes, pid, &stat, descendant) ? DPS_FOLLOWED : DPS_NOT_NOW;
}

static void announce_exit(const struct dps_process *process, struct dps_sample *sample)
{
    size_t start = dps_event_begin(&sample->events, "process.exit", sample->time_ns);
    dps_event_int(&sample->events, "pid", process->pid);
    dps_event_text(&sample->events, "name", dps_row_label(process->row, 1));
    dps_event_end(&sample->events, start);
}

/* The kernel adds a child's time to that of the parent that waits for it.  What the child's own
 * series have shown of that must not count again. */
static void pass_on_time(struct processes *processes, const struct dps_process *child)
{
    int64_t ns = child->cpu_ns + child->sampled_children_ns + child->unsampled_ns;
    struct dps_process *parent = find(processes, child->parent);
    for (int depth = 0; parent && depth < MAX_DEPTH; depth++) {
        parent->sampled_children_ns += ns;
        /* After the pids have wrapped, an ended parent may have passed its time on already. */
        if (!parent->has_ended || parent < child)
            break;
        parent = find(processes, parent->parent);
    }
}

/* Children come first, as a rule, from the highest pid down. */
static void account_for_children(struct processes *processes)
{
    for (size_t i = processes->followed.n; i--;) {
        struct dps_process *process = &processes->followed.at[i];
        if (process->descendant || processes->all)
            dps_process_count_unsampled(process, &processes->context);
        if (process->has_ended)
            pass_on_time(processes, process);
    }
}

/* Reads the processes whose rows are newer than 'after_id', and drops any that have ended. */
static void read_followed(struct processes *processes, uint64_t after_id)
{
    DPS_EACH (process, &processes->followed)
        process->has_ended =
            process->row->id > after_id && !dps_process_read(process, &processes->context);
    account_for_children(processes);

    size_t kept = 0;
    DPS_EACH (process, &processes->followed) {
        if (!process->has_ended) {
            processes->followed.at[kept++] = *process;
        } else {
            announce_exit(process, processes->context.sample);
            dps_process_stop(process, &processes->context);
        }
    }
    processes->followed.n = kept;
}

static int process_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct processes *processes = state;
    processes->out_of_memory = false;
    if (!sample->previous_ns) {
        processes->first_ns = sample->time_ns;
        struct dps_process *command = find(processes, processes->opts->command_pid);
        if (command)
            command->row->born_ns = sample->time_ns;
    }

    if (processes->opts->own_use)
        processes->context.own = processes->opts->own_use();

    /* Reading comes first: it is what the frame's time stands for, and it frees reused pids. */
    read_followed(processes, 0);
    if (!processes->finder.proc)
        return 0;

    const struct dps_block *block = &sample->blocks[DPS_PROCESS_USAGE];
    uint64_t last_id = block->last_id;
    int rc = dps_finder_poll(&processes->finder, err);
    if (block->last_id != last_id)
        read_followed(processes, last_id);
    return processes->out_of_memory ? dps_no_memory(err) : rc;
}

static int refuse_pid(struct processes *processes, pid_t pid, struct dps_error *err)
{
    struct dps_buf *text = &processes->context.text;
    uint64_t leader;
    if (!dps_proc_read_of(pid, "status", text) && dps_find_u64(text->data, "Tgid:", &leader) &&
        leader != (uint64_t)pid)
        return dps_reject(err, -ESRCH, "%d is a thread (its process is -p %d)", pid, (int)leader);
    return dps_reject(err, -ESRCH, "there is no process %d", pid);
}

static int follow_pid(struct processes *processes, pid_t pid, struct dps_error *err)
{
    struct dps_process_stat stat;
    if (!dps_process_stat_read(pid, &processes->context.text, &stat) || stat.thread)
        return refuse_pid(processes, pid, err);
    if (find(processes, pid))
        return 0;

    bool is_command = pid == processes->opts->command_pid;
    if (is_command)
        snprintf(stat.name, DPS_PROCESS_NAME_LEN + 1, "%s",
                 basename(processes->opts->command_path));
    else
        dps_process_cut_title(pid, &stat, &processes->context);
    if (pid == processes->root)
        processes->root_start_ticks = stat.start_ticks;
    struct dps_process *process = follow(processes, pid, &stat, pid == processes->root);
    if (!process)
        return dps_no_memory(err);
    process->is_before_exec = is_command;
    return 0;
}

/* Pids in /proc mean nothing to us if it belongs to another pid namespace. */
static int check_proc(pid_t self, struct dps_error *err)
{
    char target[24] = { 0 };
    if (readlink("/proc/self", target, sizeof target - 1) < 0 || strtol(target, NULL, 10) != self)
        return dps_reject(err, -ENOENT,
                          "/proc does not show our processes (mount one for this pid namespace)");
    return 0;
}

static bool process_wanted(const struct dps_source_opts *opts)
{
    return opts->pids.n || opts->matches.n;
}

static bool process_names_processes(const struct dps_source_opts *opts)
{
    return opts->all_processes || process_wanted(opts);
}

static int process_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                        struct dps_error *err)
{
    struct processes *processes = state;
    struct dps_clock_offsets clock = dps_clock_offsets();
    processes->opts = processes->context.opts = opts;
    processes->self = getpid();
    processes->root = opts->own_use && !opts->matches.n ? processes->self : opts->command_pid;
    processes->all = opts->all_processes && !process_wanted(opts) && !processes->root;
    processes->context.host_pid = opts->own_use ? processes->self : 0;
    processes->context.sample = sample;
    processes->context.tick_ns = dps_proc_tick_ns();
    processes->context.boot_unix_s = (clock.wall_ns - clock.boot_ns) / DPS_SECOND;

    dps_process_tables_fit_host();

    int rc = check_proc(processes->self, err);
    if (!rc && processes->root)
        rc = follow_pid(processes, processes->root, err);
    for (size_t i = 0; i < opts->pids.n && !rc; i++)
        rc = follow_pid(processes, opts->pids.at[i], err);
    size_t n_named = processes->followed.n;
    processes->finder = (struct dps_finder){ examine, processes, .watch_exec = opts->matches.n };
    if (!rc && (processes->all || opts->matches.n || processes->root))
        rc = dps_finder_poll(&processes->finder, err);

    if (opts->matches.n && !processes->root && processes->followed.n == n_named)
        dps_event_warn(&sample->events, "process: no name or command line matches yet");
    return rc;
}

static void process_close(void *state)
{
    struct processes *processes = state;
    for (size_t i = 0; i < processes->followed.n; i++)
        dps_process_stop(&processes->followed.at[i], &processes->context);
    dps_array_free(&processes->followed);
    dps_finder_close(&processes->finder);
    dps_buf_free(&processes->context.text);
}

const struct dps_source_class dps_process_source = {
    .name = "process",
    .help = "CPU, memory, I/O, descriptors and threads of chosen processes",
    .by_default = true,
    DPS_TABLES(dps_process_tables),
    .wanted = process_wanted,
    .names_processes = process_names_processes,
    .state_size = sizeof(struct processes),
    .open = process_open,
    .read = process_read,
    .close = process_close,
};
