/* The module "trace", and its source.  A thread turns the kernel's records into events, which the
 * sampler only has to fetch. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "metric/trace.h"
#include "source/trace/calls.h"
#include "source/trace/probes.h"
#include "source/trace/stacks.h"

/* The longest that a record waits in its ring. */
#define MAX_WAIT_NS (100 * DPS_MS)

/* With more events than this unread, we let the rings overflow, which is counted. */
#define MAX_READY_BYTES ((size_t)32 << 20)

struct tracer {
    pid_t pid;
    struct dps_probe_plan plan;
    struct dps_perf_feed feed;
    struct dps_tasks tasks;
    struct dps_stacks stacks;
    struct dps_probes probes;
    struct dps_calls calls;

    struct dps_buf events;
    int64_t time_ns; /* Of the latest record. */
    bool warned_of_lost_tasks, warned_of_setuid;

    pthread_mutex_t lock; /* Guards 'ready' and 'has_failed'. */
    struct dps_buf ready;
    bool has_failed;
};

static void end_all_calls(struct tracer *tracer, const char *how)
{
    DPS_EACH (task, &tracer->tasks.all)
        dps_calls_end(&tracer->calls, *task, how, tracer->time_ns);
}

/* Nothing says whose hits are missing, so no thread's calls can be trusted to go on. */
static void take_loss(struct tracer *tracer, const struct dps_trace_item *item)
{
    enum dps_trace_stream stream = item->ring->stream;
    if (stream == DPS_STREAM_TASKS) {
        if (!tracer->warned_of_lost_tasks)
            dps_event_warn(&tracer->events, "trace: news of threads and libraries was lost: "
                                            "names may be missing or wrong");
        tracer->warned_of_lost_tasks = true;
        return;
    }
    if (item->n_lost) {
        size_t start = dps_event_begin(&tracer->events, DPS_EVENT_PERF_LOST, tracer->time_ns);
        dps_event_uint(&tracer->events, "count", item->n_lost);
        dps_event_text(&tracer->events, "what", stream == DPS_STREAM_CALLS ? "calls" : "stacks");
        dps_event_end(&tracer->events, start);
    }
    if (stream == DPS_STREAM_CALLS)
        end_all_calls(tracer, "lost");
}

static void take_item(void *context, const struct dps_trace_item *taken)
{
    /* A record that was slow to arrive must not turn time back. */
    struct tracer *tracer = context;
    struct dps_trace_item item = *taken;
    item.time_ns = tracer->time_ns = DPS_MAX(item.time_ns, tracer->time_ns);
    if (!item.record)
        take_loss(tracer, &item);
    else if (item.ring->stream == DPS_STREAM_TASKS)
        dps_tasks_take(&tracer->tasks, item.record, item.time_ns);
    else if (item.ring->stream == DPS_STREAM_STACKS)
        dps_stacks_take(&tracer->stacks, &item);
    else
        dps_calls_take(&tracer->calls, &item);
}

static void thread_ends(void *context, struct dps_task *thread)
{
    struct tracer *tracer = context;
    dps_calls_end(&tracer->calls, thread, "unfinished", tracer->time_ns);
}

/* The kernel ends perf events at the exec of a set-user-ID program.  Such a process seems to end
 * between its exec and its first mapping. */
static void process_changes(void *context, uint32_t pid, uint32_t parent_pid,
                            enum dps_change change)
{
    struct tracer *tracer = context;
    const struct dps_task *process = dps_tasks_process(&tracer->tasks, pid);
    if (change != DPS_PROCESS_ENDED || process->mappings.n || tracer->warned_of_lost_tasks ||
        tracer->warned_of_setuid)
        return;
    tracer->warned_of_setuid = true;
    dps_event_warnf(&tracer->events,
                    "trace: %s has no stacks or calls: the kernel shields a program that is "
                    "set-user-ID, has file capabilities or cannot be read",
                    process->name);
}

/* Moves the bytes of 'from' to the end of 'to'. */
static void move_bytes(struct dps_buf *to, struct dps_buf *from)
{
    if (to->len || to->failed) {
        dps_buf_append(to, from);
    } else {
        struct dps_buf empty = *to;
        *to = *from;
        *from = empty;
    }
    dps_buf_clear(from);
}

/* Passes the new events to the sampler, and returns whether there is room for more. */
static bool publish(struct tracer *tracer)
{
    dps_probes_take_warnings(&tracer->probes, &tracer->events);
    pthread_mutex_lock(&tracer->lock);
    tracer->has_failed |=
        tracer->events.failed || tracer->feed.out_of_memory || tracer->tasks.out_of_memory;
    move_bytes(&tracer->ready, &tracer->events);
    bool has_room = tracer->ready.len < MAX_READY_BYTES && !tracer->has_failed;
    pthread_mutex_unlock(&tracer->lock);
    return has_room;
}

/* Keeps the calling thread from preempting COMMAND.  Ten steps nicer, at a tenth of a thread's
 * share of a busy CPU, we still keep up with that thread's stacks at an ordinary rate.  Calls come
 * too fast for that, and a delay has to end on time. */
static void yield_to_command(const struct tracer *tracer)
{
    const struct dps_trace_opts *opts = tracer->stacks.opts;
    if (sched_getscheduler(0) != SCHED_IDLE)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
    if (!tracer->plan.functions.n && opts->stack_hz <= 1000 && !opts->stack_delay_ns)
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10);
}

static void *run(void *arg)
{
    struct tracer *tracer = arg;
    yield_to_command(tracer);
    for (bool has_room = true; !tracer->feed.should_stop;) {
        int64_t due_ns = dps_stacks_schedule(&tracer->stacks, &tracer->feed);
        if (has_room) {
            int64_t wait_ns = tracer->feed.queue.n ? DPS_MS : MAX_WAIT_NS;
            dps_perf_feed_wait(&tracer->feed, DPS_MIN(due_ns - dps_now_ns(), wait_ns));
            dps_perf_feed_drain(&tracer->feed, false, take_item, tracer);
        } else {
            usleep(5000);
        }
        has_room = publish(tracer);
    }
    return NULL;
}

/* Without uprobe-multi links, each probe is a perf event, for which CAP_PERFMON is not enough.
 * Whoever is denied cannot ask the kernel whether it has such links, so the remedy covers both
 * cases. */
static void leave_out_calls(struct tracer *tracer, int rc, struct dps_error cause)
{
    if (dps_perf_is_denial(rc))
        dps_error_remedy(&cause, "needs root or CAP_SYS_ADMIN; from Linux 6.10, also CAP_BPF and "
                                 "CAP_PERFMON with kernel.perf_event_paranoid at 2 or less");
    dps_event_warnf(&tracer->events, "trace: calls are left out: %s", cause.text);
}

static bool wants_calls(const struct dps_trace_opts *opts)
{
    return opts->instrument.n || opts->caller_include.n;
}

/* What the host does not allow becomes a warning; what the user can mend at once stays an error. */
static int open_calls(struct tracer *tracer, const struct dps_source_opts *opts,
                      struct dps_error *err)
{
    int rc = dps_probe_plan_make(&tracer->plan, opts->trace, opts->command_path, err);
    if (rc && rc != -ENOTSUP)
        return rc;
    DPS_EACH (warning, &tracer->plan.warnings)
        dps_event_warnf(&tracer->events, "trace: %s", *warning);
    if (!rc && tracer->plan.functions.n)
        rc = dps_probes_open(&tracer->probes, &tracer->plan, &tracer->feed, tracer->pid, err);
    if (!rc || rc == -E2BIG || rc == -ENOMEM)
        return rc;
    leave_out_calls(tracer, rc, *err);
    return 0;
}

static int open_streams(struct tracer *tracer, const struct dps_source_opts *opts,
                        struct dps_error *err)
{
    int rc = dps_perf_feed_add(&tracer->feed, DPS_STREAM_TASKS, dps_tasks_attr, tracer->pid, err);
    if (opts->trace->stack_hz > 0) {
        int stacks_rc = rc ?: dps_stacks_open(&tracer->stacks, &tracer->feed, tracer->pid, err);
        struct dps_error cause = *err;
        if (dps_perf_is_denial(stacks_rc))
            dps_perf_remedy_denial(stacks_rc, DPS_PERF_OWN_USER_TIME, &cause);
        if (stacks_rc)
            dps_event_warnf(&tracer->events, "trace: stacks are left out: %s", cause.text);
    }
    if (rc && wants_calls(opts->trace))
        leave_out_calls(tracer, rc, *err);
    return rc ? 0 : open_calls(tracer, opts, err);
}

static int open_tracer(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                       struct dps_error *err)
{
    struct tracer *tracer = state;
    *tracer = (struct tracer){
        .pid = opts->command_pid,
        .tasks.hooks = { .context = tracer,
                         .thread_ends = thread_ends,
                         .process_changes = process_changes },
        .tasks.keeps_titles = opts->arguments,
        .stacks = { opts->trace, &tracer->tasks, &tracer->events },
        .probes.lock = PTHREAD_MUTEX_INITIALIZER,
        .calls = { &tracer->plan, &tracer->tasks, &tracer->events },
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    const struct dps_trace_opts *wanted = opts->trace;
    if (!wanted || !opts->command_pid)
        return dps_reject(err, -EINVAL, "needs a COMMAND");
    if (!(wanted->stack_hz > 0) && !wants_calls(wanted))
        return 0;

    dps_perf_allow_descriptors();
    int rc = open_streams(tracer, opts, err);
    publish(tracer);
    if (rc || !tracer->feed.rings.n)
        return rc;
    return dps_perf_feed_start(&tracer->feed, "dps-trace", run, tracer, err);
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

/* Any read after COMMAND's end may be the last.  Its children are not followed beyond that. */
static void finish(struct tracer *tracer)
{
    dps_perf_feed_stop(&tracer->feed);
    dps_perf_feed_stop(&tracer->probes.feed);
    dps_perf_feed_drain(&tracer->feed, true, take_item, tracer);
    int64_t now_ns = dps_now_ns();
    tracer->time_ns = DPS_MAX(tracer->time_ns, now_ns);
    end_all_calls(tracer, "unfinished");
    publish(tracer);
}

static int read_tracer(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct tracer *tracer = state;
    if (tracer->feed.is_running && (sample->is_last || has_ended(tracer->pid)))
        finish(tracer);
    pthread_mutex_lock(&tracer->lock);
    move_bytes(&sample->events, &tracer->ready);
    bool has_failed = tracer->has_failed;
    pthread_mutex_unlock(&tracer->lock);
    return has_failed ? dps_no_memory(err) : 0;
}

static void close_tracer(void *state)
{
    struct tracer *tracer = state;
    dps_perf_feed_stop(&tracer->feed);
    dps_probes_close(&tracer->probes);
    dps_perf_feed_close(&tracer->feed);
    dps_kallsyms_free(&tracer->stacks.kallsyms);
    dps_tasks_free(&tracer->tasks);
    dps_probe_plan_free(&tracer->plan);
    dps_buf_free(&tracer->events);
    dps_buf_free(&tracer->ready);
}

static const struct dps_source_class source = {
    .name = "trace",
    .help = "call stacks and function calls of COMMAND",
    .state_size = sizeof(struct tracer),
    .open = open_tracer,
    .read = read_tracer,
    .close = close_tracer,
};

static int choose(const struct dps_trace_opts *opts, const char *command, dps_names *functions,
                  dps_names *warnings, struct dps_error *err)
{
    struct dps_probe_plan plan = { 0 };
    int rc = dps_probe_plan_make(&plan, opts, command, err);
    DPS_EACH (function, &plan.functions) {
        if (!rc && !dps_names_add(functions, function->name))
            rc = dps_no_memory(err);
    }
    *warnings = plan.warnings;
    plan.warnings = (dps_names){ 0 };
    dps_probe_plan_free(&plan);
    return rc;
}

__attribute__((visibility("default"))) const struct dps_tracing dps_module = {
    DPS_MODULE_HEAD,
    &source,
    choose,
};
