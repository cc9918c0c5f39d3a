#include "preload/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPINS 2000
#define NAP_NS 10000

void spy_warn(const char *format, ...)
{
    char line[512] = "dpscope: ";
    size_t len = strlen(line);
    va_list args;
    va_start(args, format);
    vsnprintf(line + len, sizeof line - len - 1, format, args);
    va_end(args);
    len = strlen(line);
    line[len++] = '\n';

    /* A pipe without a reader shows as an error here, and so raises no SIGPIPE. */
    struct pollfd out = { STDERR_FILENO, POLLOUT };
    if (SPY_SYSCALL(ppoll, &out, 1, &(struct timespec){ 0 }, NULL, 0) == 1 &&
        out.revents == POLLOUT)
        SPY_SYSCALL(write, STDERR_FILENO, line, len);
}

void spy_warn_of_no_room(void)
{
    static atomic_bool warned;
    if (!atomic_exchange(&warned, true))
        spy_warn("out of room: some pipes or entries are not shown");
}

long spy_coarse_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* A real-time thread that only spun might keep ours from the core for ever. */
void spy_pause(unsigned round)
{
    if (round >= SPINS)
        SPY_SYSCALL(nanosleep, &(struct timespec){ .tv_nsec = NAP_NS }, NULL);
}

static void each_number_in(const char *directory, void (*visit)(int number, void *arg), void *arg)
{
    int fd = (int)SPY_SYSCALL(openat, AT_FDCWD, directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char bytes[2048];
    for (long len; fd >= 0 && (len = SPY_SYSCALL(getdents64, fd, bytes, sizeof bytes)) > 0;) {
        for (const char *at = bytes; at < bytes + len;) {
            const struct dirent64 *entry = (const void *)at;
            if (entry->d_name[0] != '.')
                visit((int)strtol(entry->d_name, NULL, 10), arg);
            at += entry->d_reclen;
        }
    }
    if (fd >= 0)
        SPY_SYSCALL(close, fd);
}

static void note_highest(int fd, void *highest)
{
    if (fd > *(int *)highest)
        *(int *)highest = fd;
}

bool spy_close_from(int first, bool unshare)
{
    if (!SPY_SYSCALL(close_range, first, ~0U, unshare ? CLOSE_RANGE_UNSHARE : 0))
        return true;
    /* Before Linux 5.9. */
    if (unshare && SPY_SYSCALL(unshare, CLONE_FILES))
        return false;
    int highest = 0;
    each_number_in("/proc/thread-self/fd", note_highest, &highest);
    for (int fd = first; fd <= highest; fd++)
        SPY_SYSCALL(close, fd);
    return true;
}

struct pinning {
    pid_t other_thread;
    cpu_set_t pinned;
};

static void note_pinned(int thread, void *arg)
{
    struct pinning *pinning = arg;
    cpu_set_t cpus;
    if (thread != gettid() && thread != pinning->other_thread &&
        !sched_getaffinity(thread, sizeof cpus, &cpus) && CPU_COUNT(&cpus) == 1)
        CPU_OR(&pinning->pinned, &pinning->pinned, &cpus);
}

static bool move_both(const cpu_set_t *cpus, pid_t other_thread)
{
    return !sched_setaffinity(other_thread, sizeof *cpus, cpus) &&
           !sched_setaffinity(0, sizeof *cpus, cpus);
}

static bool move_to(cpu_set_t *cpus, const struct pinning *pinning)
{
    CPU_OR(cpus, cpus, &pinning->pinned);
    CPU_XOR(cpus, cpus, &pinning->pinned);
    return CPU_COUNT(cpus) && move_both(cpus, pinning->other_thread);
}

void spy_avoid_pinned_cores(pid_t other_thread)
{
    struct pinning pinning = { other_thread };
    each_number_in("/proc/self/task", note_pinned, &pinning);

    /* The affinity of the main thread, or else of the parent process, leaves out isolated cores. */
    cpu_set_t cpus;
    const pid_t models[] = { getpid(), getppid() };
    for (size_t i = 0; i < 2; i++) {
        if (models[i] && !sched_getaffinity(models[i], sizeof cpus, &cpus) &&
            move_to(&cpus, &pinning))
            return;
    }
    memset(&cpus, 0xff, sizeof cpus);
    if (move_to(&cpus, &pinning))
        return;
    /* Every core is taken, and the scheduler may as well choose. */
    move_both(&pinning.pinned, other_thread);
}

static void count(int thread, void *n_threads)
{
    ++*(int *)n_threads;
}

bool spy_is_alone(void)
{
    /* A main thread that has ended is still listed, but has lost its executable. */
    char target;
    int n_threads = 0;
    if (readlink("/proc/self/exe", &target, 1) < 0 && errno == ENOENT)
        each_number_in("/proc/self/task", count, &n_threads);
    return n_threads == 3;
}
