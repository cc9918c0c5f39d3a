/* Programs that use libdpscope, for test_api.py: api-driver SCENARIO [ARGUMENT]... */
#include <dirent.h>
#include <dpscope/dpscope.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OPTS(...) \
    (&(struct dpscope_recorder_opts){ sizeof(struct dpscope_recorder_opts), __VA_ARGS__ })
#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define MS 1000000
#define N_WORKERS 4

static struct dpscope_error err;

static void expect(int holds, const char *what, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: not %s (last error: %s)\n", line, what, err.text);
        _exit(1);
    }
}

static struct dpscope_recorder *start(const char *path, const struct dpscope_recorder_opts *opts)
{
    struct dpscope_recorder *recorder = NULL;
    EXPECT(!dpscope_recorder_start(path, opts, &recorder, &err));
    return recorder;
}

static void stop(struct dpscope_recorder *recorder)
{
    EXPECT(!dpscope_recorder_stop(recorder, &err));
}

static struct dpscope_counter *counter(const char *name)
{
    struct dpscope_counter *found = NULL;
    EXPECT(!dpscope_counter_get(name, &found, &err));
    return found;
}

static void reap(pid_t child)
{
    int status;
    EXPECT(waitpid(child, &status, 0) == child && !status);
}

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *work(void *name)
{
    struct dpscope_counter *shared = counter("shared");
    for (int i = 0; i < 500; i++) {
        struct dpscope_region *region = dpscope_region_begin(name);
        for (int j = 0; j < 500; j++)
            dpscope_counter_add(shared, 3);
        dpscope_mark(name);
        dpscope_region_end(region);
    }
    return NULL;
}

/* Other recorders come and go meanwhile. */
static void threads(char **args)
{
    static char names[N_WORKERS][2] = { "a", "b", "c", "d" };
    struct dpscope_recorder *recorder = start("run.dps", OPTS(.interval_ns = MS));
    pthread_t workers[N_WORKERS];
    for (int i = 0; i < N_WORKERS; i++)
        EXPECT(!pthread_create(&workers[i], NULL, work, names[i]));
    for (int i = 0; i < 3; i++)
        stop(start("other.dps", OPTS(DPSCOPE_RECORDER_FORCE, .sources = "memory")));
    for (int i = 0; i < N_WORKERS; i++)
        pthread_join(workers[i], NULL);
    stop(recorder);
}

static void lifetimes(char **args)
{
    dpscope_mark("unheard");
    EXPECT(!dpscope_region_begin("unheard"));
    dpscope_region_end(NULL);
    dpscope_counter_add(NULL, 1);
    dpscope_counter_add(counter("early"), 100);

    struct dpscope_recorder *first = start("first.dps", NULL);
    struct dpscope_region *across = dpscope_region_begin("across");
    struct dpscope_recorder *second = start("second.dps", NULL);
    dpscope_mark(args[0]);
    dpscope_counter_add(counter("early"), 5);
    dpscope_counter_add(counter("late"), 7);
    struct dpscope_region *outlasting = dpscope_region_begin("outlasting");
    stop(first);
    dpscope_region_end(across);
    stop(second);
    dpscope_region_end(outlasting);
}

/* Unlike glibc's, ASan's allocator stays locked in a child that is forked while another thread
 * allocates.  So under ASan the recorder must have come to rest; otherwise it is kept busy. */
static struct dpscope_recorder *start_before_fork(const char *path)
{
#ifdef __SANITIZE_ADDRESS__
    struct dpscope_recorder *recorder = start(path, OPTS(.interval_ns = UINT64_C(3600000) * MS));
    int64_t used_ns;
    do {
        used_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        usleep(100000);
    } while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - used_ns > MS / 2);
    return recorder;
#else
    return start(path, OPTS(.interval_ns = MS));
#endif
}

static void forks(char **args)
{
    struct dpscope_counter *shared = counter("shared");
    struct dpscope_recorder *recorder = start_before_fork("parent.dps");
    struct dpscope_region *region = dpscope_region_begin("parent's");
    pid_t child = fork();
    if (!child) {
        dpscope_mark("unheard");
        EXPECT(dpscope_recorder_stop(recorder, &err) == -ESRCH);
        recorder = start("child.dps", NULL);
        dpscope_region_end(region);
        dpscope_mark("child's");
        dpscope_counter_add(shared, 20);
        stop(recorder);
        _exit(0);
    }
    reap(child);
    dpscope_counter_add(shared, 1);
    dpscope_region_end(region);
    stop(recorder);
    printf("%d %d\n", getpid(), child);
}

struct surroundings {
    long n_descriptors;
    struct rlimit limit;
    void (*handlers[NSIG])(int);
    char is_blocked[NSIG + 7];
};

static void look_around(struct surroundings *seen)
{
    memset(seen, 0, sizeof *seen);
    DIR *dir = opendir("/proc/self/fd");
    while (dir && readdir(dir))
        seen->n_descriptors++;
    EXPECT(dir && !closedir(dir) && !getrlimit(RLIMIT_NOFILE, &seen->limit));
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = { 0 };
        sigaction(number, NULL, &action);
        seen->handlers[number] = action.sa_handler;
        seen->is_blocked[number] = sigismember(&mask, number) > 0;
    }
}

/* Takes the sources and the events. */
static void manners(char **args)
{
    int ends[2];
    EXPECT(!pipe2(ends, O_NONBLOCK) && !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 500, 1000 }));
    pid_t child = fork();
    if (!child)
        _exit(0);
    siginfo_t info;
    EXPECT(!waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT));

    struct surroundings before, during;
    look_around(&before);
    struct dpscope_recorder *recorder =
        start("run.dps", OPTS(.sources = args[0], .perf_events = args[1]));
    look_around(&during);
    EXPECT(!memcmp(&before, &during, sizeof before));
    reap(child);
    EXPECT(wait(NULL) < 0 && errno == ECHILD);

    /* The library keeps no copy of a descriptor, and has none that we could close. */
    char byte;
    EXPECT(!close(ends[1]) && !read(ends[0], &byte, 1));
    for (int fd = 3; fd < 500; fd++)
        close(fd);
    dpscope_mark("unharmed");
    stop(recorder);
}

/* Each of these would kill a program that did the writing itself. */
static void bad_outputs(char **args)
{
    EXPECT(!mkfifo("fifo", 0600));
    int reader = open("fifo", O_RDONLY | O_NONBLOCK);
    struct dpscope_recorder *recorder = start("fifo", OPTS(.sources = "memory"));
    close(reader);
    EXPECT(dpscope_recorder_stop(recorder, &err) == -EPIPE);

    recorder = start("run.dps", NULL);
    struct stat st;
    EXPECT(!stat("run.dps", &st));
    rlim_t size = (rlim_t)st.st_size;
    EXPECT(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, size }));
    EXPECT(dpscope_recorder_stop(recorder, &err) == -EFBIG);
    puts(err.text);
}

/* Does next to nothing while the library works hard, and prints its own CPU time meanwhile. */
static void idle(char **args)
{
    int64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct dpscope_recorder *other = start("other.dps", OPTS(.interval_ns = MS));
    struct dpscope_recorder *recorder = start("run.dps", OPTS(.interval_ns = MS));
    int64_t all_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - all_ns < 50 * MS)
        usleep(20000);
    stop(other);
    stop(recorder);
    printf("%" PRId64 "\n", clock_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns);
}

/* Nothing reads the FIFO meanwhile, so the writer is stuck; we must not be. */
static void flood(char **args)
{
    char name[DPSCOPE_MAX_NAME + 1] = { 0 };
    memset(name, 'x', DPSCOPE_MAX_NAME);
    struct dpscope_recorder *recorder = start("fifo", OPTS(.sources = "memory"));
    for (long i = strtol(args[0], NULL, 10); i > 0; i--)
        dpscope_mark(name);
    EXPECT(puts("marked") > 0 && !fflush(stdout));
    int outcome = dpscope_recorder_stop(recorder, &err);
    printf("%d\n%s\n", outcome, outcome ? err.text : "");
}

/* Marks with the longest interval, and waits to be killed. */
static void crash(char **args)
{
    start("run.dps", OPTS(.interval_ns = UINT64_C(86400000) * MS));
    dpscope_mark("last words");
    pause();
}

static void refuse(const char *path, const struct dpscope_recorder_opts *opts, int code)
{
    struct dpscope_recorder *recorder = NULL;
    EXPECT(dpscope_recorder_start(path, opts, &recorder, NULL) == -code);
    EXPECT(dpscope_recorder_start(path, opts, &recorder, &err) == -code && !recorder);
    puts(err.text);
}

static void options(char **args)
{
    struct {
        struct dpscope_recorder_opts known;
        uint64_t future;
    } newer = { { sizeof newer } };
    stop(start("newer.dps", &newer.known));
    stop(start("older.dps", &(struct dpscope_recorder_opts){ 24, 0, 7 * MS, "beyond the size" }));
    stop(NULL);

    newer.future = 1;
    refuse("no.dps", &newer.known, ENOTSUP);
    refuse("no.dps", OPTS(.flags = UINT64_C(1) << 63), ENOTSUP);
    refuse("no.dps", &(struct dpscope_recorder_opts){ 0 }, EINVAL);
    refuse("no.dps", OPTS(.interval_ns = 100), ERANGE);
    refuse("no.dps", OPTS(.interval_ns = UINT64_MAX), ERANGE);
    refuse("no.dps", OPTS(.processes = (const char *[]){ "", NULL }), EINVAL);
    refuse("older.dps", OPTS(DPSCOPE_RECORDER_FORCE, .sources = "cpu,memroy"), EINVAL);
    refuse("older.dps", NULL, EEXIST);
    refuse("absent/no.dps", NULL, ENOENT);
    refuse("/dev/full", NULL, ENOSPC);
    refuse("-", NULL, EINVAL);
    refuse(NULL, NULL, EINVAL);

    struct dpscope_counter *none;
    char name[DPSCOPE_MAX_NAME + 2] = { 0 };
    EXPECT(dpscope_counter_get(name, &none, &err) == -EINVAL);
    EXPECT(dpscope_counter_get(memset(name, 'x', sizeof name - 1), &none, &err) == -EINVAL);
    for (int i = 0; i <= 4096; i++) {
        snprintf(name, sizeof name, "%d", i);
        EXPECT(dpscope_counter_get(name, &none, &err) == (i < 4096 ? 0 : -ENOSPC));
    }
}

/* A line for each item of a recording, with tabs between its parts. */
static void dump(char **args)
{
    struct dpscope_reader *reader = NULL;
    const struct dpscope_item *item;
    int rc = dpscope_reader_open(args[0], args[1], &reader, &err);
    while (rc >= 0 && (rc = dpscope_reader_next(reader, &item, &err)) > 0) {
        printf("%d\t%s\t%s\t%" PRId64 "\t%" PRId64 "\t%.17g\t%" PRIu64, item->kind, item->name,
               item->unit, item->time_ns, item->monotonic_ns, item->value, item->exact.count);
        for (size_t i = 0; i < item->n_labels; i++)
            printf("\t%s=%s", item->labels[i].name, item->labels[i].value);
        puts("");
        EXPECT(!dpscope_item_label(item, "absent"));
    }
    EXPECT(rc || !dpscope_reader_next(reader, &item, &err));
    if (rc)
        printf("failed: %s\n", err.text);
    dpscope_reader_close(reader);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(char **args);
    } scenarios[] = {
        { "threads", threads }, { "lifetimes", lifetimes },     { "forks", forks },
        { "manners", manners }, { "bad-outputs", bad_outputs }, { "idle", idle },
        { "crash", crash },     { "options", options },         { "dump", dump },
        { "flood", flood },
    };
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (!strcmp(argv[1], scenarios[i].name)) {
            scenarios[i].run(argv + 2);
            return 0;
        }
    }
    return 2;
}
