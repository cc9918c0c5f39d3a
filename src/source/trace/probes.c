#include "source/trace/probes.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "metric/event.h"
#include "render/units.h"

struct dps_probed {
    pid_t pid;
    enum {
        WAITING,
        SETTLED, /* It has its probes, or will get none. */
        LEAVING, /* 'remover' is closing the link. */
        GONE,
    } state;
    dps_probe_link link;
    pthread_t remover;
};

enum warning {
    LATE,
    TOO_MANY,
    FAILED,
};

static void warn_once(struct dps_probes *probes, enum warning kind, const char *context,
                      const char *message)
{
    if (probes->warned & DPS_BIT(kind))
        return;
    probes->warned |= DPS_BIT(kind);
    pthread_mutex_lock(&probes->lock);
    dps_event_warnf(&probes->warnings, "trace: %s%s", context, message);
    pthread_mutex_unlock(&probes->lock);
}

static void warn_of_failure(struct dps_probes *probes, const char *cause)
{
    warn_once(probes, FAILED, "a process's calls may be missing: ", cause);
}

static struct dps_probed *find(const struct dps_probes *probes, uint32_t pid)
{
    DPS_EACH (probed, &probes->probed) {
        if ((*probed)->pid == (pid_t)pid && (*probed)->state <= SETTLED)
            return *probed;
    }
    return NULL;
}

static struct dps_probed *add(struct dps_probes *probes, pid_t pid)
{
    struct dps_probed *probed = calloc(1, sizeof *probed);
    if (probed && dps_array_push(&probes->probed, probed)) {
        probed->pid = pid;
        return probed;
    }
    free(probed);
    return NULL;
}

static void *close_link(void *link)
{
    dps_probe_link_close(link);
    return NULL;
}

/* Closing a link waits for RCU grace periods, so each gets a thread and they wait together. */
static void start_removal(struct dps_probed *probed)
{
    struct dps_error ignored;
    if (probed->state > SETTLED)
        return;
    probed->state = GONE;
    if (probed->link.n &&
        !dps_thread_start(&probed->remover, "dps-unprobe", close_link, &probed->link, &ignored))
        probed->state = LEAVING;
    else
        dps_probe_link_close(&probed->link);
}

static void await_removal(struct dps_probed *probed)
{
    if (probed->state == LEAVING && !pthread_join(probed->remover, NULL))
        probed->state = GONE;
}

static void forget_gone(struct dps_probes *probes)
{
    size_t n_kept = 0;
    DPS_EACH (item, &probes->probed) {
        struct dps_probed *probed = *item;
        if (probed->state == GONE ||
            (probed->state == LEAVING && !pthread_tryjoin_np(probed->remover, NULL)))
            free(probed);
        else
            probes->probed.at[n_kept++] = probed;
    }
    probes->probed.n = n_kept;
}

/* Whether the process runs the probed file; also true if we cannot tell. */
static bool may_run_the_file(const struct dps_probes *probes, uint32_t pid)
{
    char path[32];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%u/exe", pid);
    return stat(path, &file) || dps_is_same_file(&file, &probes->file);
}

static void place_probes(struct dps_probes *probes, struct dps_probed *probed)
{
    /* Waits for an old link to this process, since two would report each hit twice, and for other
     * old links if too many are still closing. */
    size_t n_linked = 0, n_leaving = 0, most = probes->attacher.has_multi ? 64 : 4;
    DPS_EACH (item, &probes->probed) {
        struct dps_probed *other = *item;
        n_linked += other->state == SETTLED && other->link.n;
        n_leaving += other->state == LEAVING;
        if (other->pid == probed->pid || n_leaving > most)
            await_removal(other);
    }
    probed->state = SETTLED;
    if (n_linked >= most)
        return warn_once(probes, TOO_MANY, "",
                         dps_human_printf("only %zu processes at a time get probes", most).text);
    struct dps_error err;
    int rc = dps_probe_link_open(&probed->link, &probes->attacher, probed->pid, &err);
    if (rc && rc != -ESRCH)
        warn_of_failure(probes, err.text);
}

static void queue_process(struct dps_probes *probes, uint32_t pid)
{
    warn_once(probes, LATE, "",
              "a new process gets its probes a moment after it starts, so its first calls may be "
              "missing");
    if (!add(probes, (pid_t)pid))
        warn_of_failure(probes, "out of memory");
}

static void process_changes(void *context, uint32_t pid, uint32_t parent_pid,
                            enum dps_change change)
{
    struct dps_probes *probes = context;
    if (change == DPS_PROCESS_FORKED) {
        if (find(probes, parent_pid))
            queue_process(probes, pid);
        return;
    }
    /* A process that goes on to another program loses its probes, since it would see the
     * breakpoints if it mapped the file to read it.  An exec by a later thread needs a new link,
     * since the old one is tied to the first thread, which that exec ends. */
    bool is_wanted = change != DPS_PROCESS_ENDED && may_run_the_file(probes, pid);
    struct dps_probed *probed = find(probes, pid);
    if (probed && (!is_wanted || change == DPS_PROCESS_THREAD_EXECUTED))
        start_removal(probed);
    if (is_wanted && !find(probes, pid))
        queue_process(probes, pid);
}

static void take_item(void *context, const struct dps_trace_item *item)
{
    struct dps_probes *probes = context;
    if (item->record)
        dps_tasks_take(&probes->tasks, item->record, item->time_ns);
    else
        warn_of_failure(probes, "news of processes was lost");
}

static void read_task_records(struct dps_probes *probes, bool is_last)
{
    dps_perf_feed_drain(&probes->feed, is_last, take_item, probes);
    if (probes->feed.out_of_memory || probes->tasks.out_of_memory)
        warn_of_failure(probes, "out of memory");
    forget_gone(probes);
}

static struct dps_probed *next_waiting(const struct dps_probes *probes)
{
    DPS_EACH (probed, &probes->probed) {
        if ((*probed)->state == WAITING)
            return *probed;
    }
    return NULL;
}

/* Since Linux 6.12, a thread with a short time slice runs soon after it wakes, though it gets no
 * more time than before.  Asking needs no privilege, and a refusal does no harm. */
static void ask_for_short_slices(void)
{
    /* The first version of struct sched_attr, which only recent C libraries have. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attr = { .size = sizeof attr, .niceness = getpriority(PRIO_PROCESS, 0), .slice_ns = 100000 };
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attr, 0);
}

/* Placing probes takes long, so the task records are read first each time: the next process in line
 * may have ended. */
static void *run_prober(void *arg)
{
    struct dps_probes *probes = arg;
    ask_for_short_slices();
    while (!probes->feed.should_stop) {
        read_task_records(probes, false);
        struct dps_probed *next = next_waiting(probes);
        if (next)
            place_probes(probes, next);
        else
            dps_perf_feed_wait(&probes->feed, probes->feed.queue.n ? 0 : DPS_SECOND);
    }
    read_task_records(probes, true);
    return NULL;
}

int dps_probes_open(struct dps_probes *probes, const struct dps_probe_plan *plan,
                    struct dps_perf_feed *feed, pid_t pid, struct dps_error *err)
{
    probes->tasks.hooks =
        (struct dps_task_hooks){ .context = probes, .process_changes = process_changes };
    if (fstat(plan->image->main.fd, &probes->file))
        return dps_fail(err, -errno, "cannot prepare the probes");
    struct dps_probed *first = add(probes, pid);
    if (!first)
        return dps_no_memory(err);
    first->state = SETTLED;

    struct perf_event_attr attr = dps_tasks_attr;
    attr.mmap = attr.mmap2 = 0;
    int rc = dps_perf_feed_add(&probes->feed, DPS_STREAM_TASKS, attr, pid, err);
    rc = rc ?: dps_attacher_open(&probes->attacher, plan, feed, err);
    rc = rc ?: dps_probe_link_open(&first->link, &probes->attacher, pid, err);
    rc = rc ?: dps_perf_feed_start(&probes->feed, "dps-probes", run_prober, probes, err);
    if (rc)
        dps_probe_link_close(&first->link);
    return rc;
}

void dps_probes_close(struct dps_probes *probes)
{
    dps_perf_feed_stop(&probes->feed);
    DPS_EACH (probed, &probes->probed)
        start_removal(*probed);
    DPS_EACH (probed, &probes->probed)
        await_removal(*probed);
    forget_gone(probes);
    dps_array_free(&probes->probed);
    dps_perf_feed_close(&probes->feed);
    dps_tasks_free(&probes->tasks);
    dps_attacher_close(&probes->attacher);
    dps_buf_free(&probes->warnings);
}

void dps_probes_take_warnings(struct dps_probes *probes, struct dps_buf *events)
{
    pthread_mutex_lock(&probes->lock);
    dps_buf_append(events, &probes->warnings);
    dps_buf_clear(&probes->warnings);
    pthread_mutex_unlock(&probes->lock);
}
