/* The linker sends the library's own calls of pthread_create() and setrlimit() here, so that no
 * source, present or future, can start a thread that is not accounted for. */
#include "api/in_process.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Lives on its thread's stack. */
struct own_thread {
    LIST_ENTRY(own_thread) link;
    clockid_t clock;
};

struct start {
    void *(*run)(void *);
    void *arg;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, own_thread) running;
static int64_t ended_cpu_ns;

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
                          void *arg);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
                          void *arg);
int __wrap_setrlimit(int resource, const struct rlimit *limit);
int __wrap_setrlimit64(int resource, const struct rlimit *limit)
    __attribute__((alias("__wrap_setrlimit")));

static void *run_accounted(void *arg)
{
    struct start start = *(struct start *)arg;
    free(arg);
    struct own_thread self;
    pthread_getcpuclockid(pthread_self(), &self.clock);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&running, &self, link);
    pthread_mutex_unlock(&lock);

    void *result = start.run(start.arg);

    pthread_mutex_lock(&lock);
    LIST_REMOVE(&self, link);
    ended_cpu_ns += dps_clock_ns(self.clock);
    pthread_mutex_unlock(&lock);
    return result; /* NOLINT(clang-analyzer-core.StackAddressEscape): it has left the list. */
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
                          void *arg)
{
    struct start *start = malloc(sizeof *start);
    if (!start)
        return ENOMEM;
    *start = (struct start){ run, arg };
    int code = __real_pthread_create(thread, attr, run_accounted, start);
    if (code)
        free(start);
    return code;
}

/* The limits are the program's, and its children inherit them. */
int __wrap_setrlimit(int resource, const struct rlimit *limit)
{
    errno = EPERM;
    return -1;
}

struct dps_own_use dps_in_process_use(void)
{
    pthread_mutex_lock(&lock);
    struct dps_own_use use = { .cpu_ns = ended_cpu_ns };
    const struct own_thread *thread;
    LIST_FOREACH (thread, &running, link) {
        use.cpu_ns += dps_clock_ns(thread->clock);
        use.n_threads++;
    }
    pthread_mutex_unlock(&lock);
    return use;
}

int dps_in_process_leave_descriptors(struct dps_error *err)
{
    if (syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE))
        return 0;
    /* What a library of ours might print must not end up in the recording. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (open("/", O_PATH | O_CLOEXEC) < 0)
            return dps_fail(err, -errno, "cannot open /");
    }
    return 0;
}

/* The child has none of the threads, and its clock starts at zero. */
static void forget_threads(void)
{
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&running);
    ended_cpu_ns = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_threads);
}
