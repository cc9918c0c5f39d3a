#include "source/common/netns_finder.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "source/common/netns_directory.h"

#define MOUNTS_PATH "/proc/thread-self/mountinfo"

/* The CPU time after which a search leaves the rest of the threads and descriptors to the next. */
#define SWEEP_BUDGET_NS (12 * DPS_MS)
#define URGENT_SWEEP_BUDGET_NS (30 * DPS_MS)

#define CUE_REST_FACTOR 100
#define COMMAND_PERIOD_NS (10 * DPS_MS)

enum finder_job {
    MOUNTS,  /* When they have changed. */
    RECENT,  /* New processes. */
    HOLDERS, /* Whether the known ones still hold their namespaces. */
    ORPHANS, /* When a namespace has no known holder: a search for one, before it is let go. */
    SWEEP,   /* All processes, for what the others miss. */
    N_JOBS
};

/* After a job, the next of its kind waits for the period, and for a multiple of its CPU time. */
static const struct {
    int64_t period_ns, rest_factor;
} paces[N_JOBS] = {
    [MOUNTS] = { 0, 20 },
    [RECENT] = { 100 * DPS_MS, 150 },
    [HOLDERS] = { 100 * DPS_MS, 300 },
    [ORPHANS] = { 20 * DPS_MS, 20 },
    [SWEEP] = { 2 * DPS_SECOND, 500 },
};

struct dps_netns_finder {
    struct dps_netns_finder_opts opts;
    struct dps_netns_directory directory;

    /* It guards the next three, and is taken before the directory's lock. */
    pthread_mutex_t look_lock;
    struct dps_netns_search look;
    int mounts_fd;          /* A poll tells of a change once. */
    int64_t next_cue_ns[2]; /* When an asker may next search near, and far. */

    /* The rest is the thread's. */
    struct dps_netns_search sweep;
    int64_t due_ns[N_JOBS];
    bool has_new_mounts, has_orphans;
    int wake_fd, mounts_wake_fd;
    atomic_bool is_stopping;
    pthread_t thread;
    bool is_running;
};

struct dps_netns_directory *dps_netns_finder_lock(struct dps_netns_finder *finder)
{
    pthread_mutex_lock(&finder->directory.lock);
    return &finder->directory;
}

void dps_netns_finder_unlock(struct dps_netns_finder *finder)
{
    pthread_mutex_unlock(&finder->directory.lock);
}

static void note(void *finder, const struct dps_netns_sighting *sighting)
{
    dps_netns_directory_note(dps_netns_finder_lock(finder), sighting);
    dps_netns_finder_unlock(finder);
}

static void note_chosen(struct dps_netns_finder *finder)
{
    DPS_EACH (name, finder->opts.chosen) {
        ino_t identity = finder->directory.opens ? 0 : dps_netns_identify(*name);
        if (identity)
            note(finder, &(struct dps_netns_sighting){ identity, DPS_NETNS_CHOSEN, *name });
    }
}

/* The caller holds 'look_lock', as for any check of the holders, which relies on whole rounds. */
static bool verify(struct dps_netns_finder *finder, bool tasks)
{
    bool has_orphans = dps_netns_directory_verify(dps_netns_finder_lock(finder), tasks);
    dps_netns_finder_unlock(finder);
    return has_orphans;
}

static void read_mounts(struct dps_netns_finder *finder)
{
    note_chosen(finder);
    dps_netns_finder_lock(finder)->mount_round++;
    dps_netns_finder_unlock(finder);
    dps_netns_search_mounts(&finder->look);
    verify(finder, false);
}

static void follow_mounts(struct dps_netns_finder *finder)
{
    if (poll(&(struct pollfd){ finder->mounts_fd, POLLPRI }, 1, 0) > 0)
        read_mounts(finder);
}

void dps_netns_finder_look(struct dps_netns_finder *finder)
{
    pthread_mutex_lock(&finder->look_lock);
    follow_mounts(finder);
    dps_netns_search_recent(&finder->look, finder->opts.command_pid);
    pthread_mutex_unlock(&finder->look_lock);
}

static void sweep(struct dps_netns_finder *finder, int64_t budget_ns)
{
    int64_t end_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) + budget_ns;
    dps_netns_search_processes(&finder->sweep);
    int64_t left_ns = end_ns - dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_complete = dps_netns_search_deeply(&finder->sweep, DPS_MAX(left_ns, budget_ns / 4));
    struct dps_netns_directory *directory = dps_netns_finder_lock(finder);
    directory->is_complete |= is_complete;
    directory->n_hidden = finder->sweep.hidden.keys.n;
    dps_netns_finder_unlock(finder);
}

/* A namespace that had two mounts may have lost only the one that we knew. */
static void settle_orphans(struct dps_netns_finder *finder)
{
    int64_t start_ns = dps_now_ns();
    pthread_mutex_lock(&finder->look_lock);
    read_mounts(finder);
    pthread_mutex_unlock(&finder->look_lock);
    sweep(finder, URGENT_SWEEP_BUDGET_NS);
    dps_netns_directory_retire(dps_netns_finder_lock(finder), start_ns);
    dps_netns_finder_unlock(finder);
    finder->has_orphans = false;
}

static void do_job(struct dps_netns_finder *finder, enum finder_job job)
{
    if (job == ORPHANS) {
        settle_orphans(finder);
    } else if (job == SWEEP) {
        sweep(finder, SWEEP_BUDGET_NS);
    } else if (job == RECENT) {
        pthread_mutex_lock(&finder->look_lock);
        dps_netns_search_recent(&finder->look, finder->opts.command_pid);
        pthread_mutex_unlock(&finder->look_lock);
    } else {
        pthread_mutex_lock(&finder->look_lock);
        if (job == MOUNTS)
            follow_mounts(finder);
        else
            note_chosen(finder);
        finder->has_new_mounts &= job != MOUNTS;
        finder->has_orphans = verify(finder, job == HOLDERS);
        pthread_mutex_unlock(&finder->look_lock);
    }
}

static void rest_after(struct dps_netns_finder *finder, enum finder_job job, int64_t cost_ns)
{
    int64_t period_ns =
        job == RECENT && finder->opts.command_pid ? COMMAND_PERIOD_NS : paces[job].period_ns;
    finder->due_ns[job] = dps_now_ns() + DPS_MAX(period_ns, cost_ns * paces[job].rest_factor);
}

static bool is_wanted(const struct dps_netns_finder *finder, enum finder_job job)
{
    return (job != MOUNTS || finder->has_new_mounts) && (job != ORPHANS || finder->has_orphans);
}

static void wait_for_job(struct dps_netns_finder *finder)
{
    int64_t due_ns = INT64_MAX;
    for (enum finder_job job = 0; job < N_JOBS; job++)
        due_ns = is_wanted(finder, job) ? DPS_MIN(due_ns, finder->due_ns[job]) : due_ns;
    struct timespec timeout = dps_timespec(DPS_MAX(due_ns - dps_now_ns(), 0));
    struct pollfd fds[] = { { finder->wake_fd, POLLIN },
                            { finder->has_new_mounts ? -1 : finder->mounts_wake_fd, POLLPRI } };
    ppoll(fds, DPS_COUNT(fds), &timeout, NULL);
    finder->has_new_mounts |= fds[1].revents != 0;
    eventfd_t count;
    finder->has_orphans |= fds[0].revents && !eventfd_read(finder->wake_fd, &count);
}

static void *run(void *arg)
{
    struct dps_netns_finder *finder = arg;
    for (wait_for_job(finder); !finder->is_stopping; wait_for_job(finder)) {
        for (enum finder_job job = 0; job < N_JOBS; job++) {
            if (!is_wanted(finder, job) || dps_now_ns() < finder->due_ns[job])
                continue;
            int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
            do_job(finder, job);
            rest_after(finder, job, dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
        }
    }
    return NULL;
}

/* Whether the directory's answer for this inode number is beyond doubt. */
static bool knows(struct dps_netns_finder *finder, ino_t identity, bool wants_label)
{
    const struct dps_netns_entry *entry =
        dps_netns_directory_find(dps_netns_finder_lock(finder), identity);
    bool is_known =
        entry && (entry->label || !wants_label) && (!entry->orphaned_ns || entry->door.fd >= 0);
    dps_netns_finder_unlock(finder);
    return is_known;
}

static void search_near(struct dps_netns_finder *finder, ino_t identity)
{
    note_chosen(finder);
    dps_netns_search_recent(&finder->look, finder->opts.command_pid);
}

static void search_far(struct dps_netns_finder *finder, ino_t identity)
{
    dps_netns_search_processes(&finder->look);
    if (!knows(finder, identity, false))
        dps_netns_search_deeply(&finder->look, SWEEP_BUDGET_NS);
}

/* The asker waits for this, so searches in vain take a bounded share of the time. */
static void search_on_cue(struct dps_netns_finder *finder, ino_t identity)
{
    static void (*const searches[])(struct dps_netns_finder *, ino_t) = { search_near, search_far };
    pthread_mutex_lock(&finder->look_lock);
    follow_mounts(finder);
    for (size_t i = 0; i < DPS_COUNT(searches); i++) {
        if (knows(finder, identity, false) || dps_now_ns() < finder->next_cue_ns[i])
            continue;
        int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        searches[i](finder, identity);
        int64_t cost_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        if (!knows(finder, identity, false))
            finder->next_cue_ns[i] = dps_now_ns() + CUE_REST_FACTOR * cost_ns;
    }
    pthread_mutex_unlock(&finder->look_lock);
}

bool dps_netns_label_for(struct dps_netns_finder *finder, ino_t identity, uint64_t cookie,
                         char label[DPS_NETNS_LABEL_BYTES])
{
    snprintf(label, DPS_NETNS_LABEL_BYTES, "net:[%ju]", (uintmax_t)identity);
    if (!finder) {
        if (identity == dps_netns_identify(DPS_NETNS_OWN))
            *label = '\0';
        return true;
    }
    if (!knows(finder, identity, true))
        search_on_cue(finder, identity);

    struct dps_netns_directory *directory = dps_netns_finder_lock(finder);
    struct dps_netns_entry *entry = dps_netns_directory_find_exactly(directory, identity, cookie);
    const struct dps_netns_entry *latest = dps_netns_directory_find(directory, identity);
    if (!entry && (!latest || (latest->gone_ns && latest->door.fd < 0)) &&
        (entry = dps_netns_directory_add(directory, identity))) {
        entry->cookie = cookie;
        eventfd_write(finder->wake_fd, 1);
    }
    if (entry && dps_netns_directory_label(directory, entry, true))
        snprintf(label, DPS_NETNS_LABEL_BYTES, "%s", dps_netns_entry_label(entry));
    if (entry && !entry->was_asked) {
        entry->was_asked = true;
        entry->generation = ++directory->generation;
        dps_netns_directory_open(directory, entry);
    }
    bool is_chosen = directory->opens || !finder->opts.chosen->n || (entry && entry->is_chosen);
    dps_netns_finder_unlock(finder);
    return is_chosen;
}

/* Once a process has threads, the kernel waits for a grace period of RCU each time that its table
 * of descriptors doubles.  So the table gets its size now. */
static void grow_descriptor_table(const struct dps_netns_finder *finder)
{
    int fd = fcntl(finder->wake_fd, F_DUPFD_CLOEXEC, 6 * finder->directory.n_open + 128);
    dps_close(&fd);
}

static int start(struct dps_netns_finder *finder, struct dps_error *err)
{
    finder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (finder->wake_fd < 0)
        return dps_fail(err, -errno, "cannot watch the network namespaces");
    finder->mounts_fd = open(MOUNTS_PATH, O_RDONLY | O_CLOEXEC);
    finder->mounts_wake_fd = open(MOUNTS_PATH, O_RDONLY | O_CLOEXEC);

    dps_netns_search_recent(&finder->look, 0);
    read_mounts(finder);
    int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    sweep(finder, SWEEP_BUDGET_NS);
    rest_after(finder, SWEEP, dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    if (finder->directory.opens)
        grow_descriptor_table(finder);

    int rc = dps_thread_start(&finder->thread, "dps-finder", run, finder, err);
    finder->is_running = !rc;
    return rc;
}

int dps_netns_finder_new(const struct dps_netns_finder_opts *opts,
                         struct dps_netns_finder **finderp, struct dps_error *err)
{
    struct dps_netns_finder *finder = malloc(sizeof *finder);
    if (!finder)
        return dps_no_memory(err);
    *finder = (struct dps_netns_finder){
        *opts,
        { .opens = dps_netns_is_all(opts->chosen), .hides_processes = opts->hides_processes },
        .look = { note, finder },
        .sweep = { note, finder },
        .mounts_fd = -1,
        .mounts_wake_fd = -1,
        .wake_fd = -1,
    };
    pthread_mutex_init(&finder->look_lock, NULL);
    int rc = dps_netns_directory_init(&finder->directory, err) ?: start(finder, err);
    if (rc) {
        dps_netns_finder_free(finder);
        return rc;
    }
    *finderp = finder;
    return 0;
}

void dps_netns_finder_free(struct dps_netns_finder *finder)
{
    if (!finder)
        return;
    if (finder->is_running) {
        finder->is_stopping = true;
        eventfd_write(finder->wake_fd, 1);
        pthread_join(finder->thread, NULL);
    }
    dps_close(&finder->wake_fd);
    dps_close(&finder->mounts_fd);
    dps_close(&finder->mounts_wake_fd);
    dps_netns_search_free(&finder->look);
    dps_netns_search_free(&finder->sweep);
    dps_netns_directory_destroy(&finder->directory);
    pthread_mutex_destroy(&finder->look_lock);
    free(finder);
}
