#include "input/subprocess.h"

#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/safe_open.h"

#define MOST_OUTPUT_BYTES ((size_t)1 << 30)
#define N_STREAMS 3

struct subprocess {
    pid_t pid;
    LIST_ENTRY(subprocess) link;
};

/* Held from before a subprocess starts until it is in the list. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, subprocess) running;

static void forget_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&running);
}

/* The library's host may fork at any time. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_after_fork);
}

bool dps_subprocess_has_pid(pid_t pid)
{
    pthread_mutex_lock(&lock);
    const struct subprocess *subprocess = LIST_FIRST(&running);
    while (subprocess && subprocess->pid != pid)
        subprocess = LIST_NEXT(subprocess, link);
    pthread_mutex_unlock(&lock);
    return subprocess;
}

/* Whoever can write to a directory on root's PATH is root already, so the gap between this look
 * and the exec gives nothing away.  It catches the PATH that came along through sudo. */
static int check_owner(const char *path, struct dps_error *err)
{
    struct stat st = { 0 };
    int fd = dps_safe_open(AT_FDCWD, path, O_PATH, 0, err);
    if (fd < 0)
        return fd;
    int rc = fstat(fd, &st) || !dps_is_trusted_user(st.st_uid) ? -EPERM : 0;
    close(fd);
    return rc ? dps_reject(err, rc, "not running %s: it is a file of another user, uid %u", path,
                           st.st_uid)
              : 0;
}

static int find_program(const char *name, char *path, struct dps_error *err)
{
    for (struct dps_slice rest = dps_slice_of(getenv("PATH") ?: "/bin:/usr/bin"); rest.len;) {
        struct dps_slice directory = dps_slice_cut(&rest, ':');
        struct stat st;
        snprintf(path, PATH_MAX, "%.*s/%s", DPS_SLICE_ARGS(directory), name);
        if (directory.len && !stat(path, &st) && S_ISREG(st.st_mode) && !access(path, X_OK))
            return dps_is_privileged() ? check_owner(path, err) : 0;
    }
    return dps_fail(err, -ENOENT, "cannot run %s", name);
}

static int start(const char *path, char *const *argv, const int *files, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    int code = posix_spawn_file_actions_init(&actions);
    if (code)
        return -code;
    for (int fd = 0; !code && fd < N_STREAMS; fd++)
        code = posix_spawn_file_actions_adddup2(&actions, files[fd], fd);
    code = code ?: posix_spawn(pid, path, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -code;
}

static int explain_failure(const char *program, int messages, struct dps_error *err)
{
    char text[256] = { 0 };
    if (pread(messages, text, sizeof text - 1, 0) <= 0)
        return dps_reject(err, -ECHILD, "%s has failed", program);
    return dps_reject(err, -ECHILD, "%s has failed: %.*s", program, (int)strcspn(text, "\n"), text);
}

static int run_on(char *const *argv, const int *files, struct dps_loaded *output,
                  struct dps_error *err)
{
    char path[PATH_MAX];
    int rc = find_program(argv[0], path, err);
    if (rc)
        return rc;
    struct subprocess subprocess = { 0 };
    pthread_mutex_lock(&lock);
    rc = start(path, argv, files, &subprocess.pid);
    LIST_INSERT_HEAD(&running, &subprocess, link);
    pthread_mutex_unlock(&lock);

    int status = 0;
    while (!rc && waitpid(subprocess.pid, &status, 0) < 0 && errno == EINTR)
        continue;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(&subprocess, link);
    pthread_mutex_unlock(&lock);
    if (rc)
        return dps_fail(err, rc, "cannot run %s", argv[0]);
    if (status)
        return explain_failure(argv[0], files[STDERR_FILENO], err);
    lseek(files[STDOUT_FILENO], 0, SEEK_SET);
    const struct dps_load load = { .name = argv[0], .limit = MOST_OUTPUT_BYTES, .err = err };
    return dps_loaded_read(output, files[STDOUT_FILENO], &load);
}

int dps_subprocess_run(char *const *argv, struct dps_slice input, struct dps_loaded *output,
                       struct dps_error *err)
{
    /* Files rather than pipes, so that neither side can wait for the other. */
    int files[N_STREAMS], rc = 0;
    for (int fd = 0; fd < N_STREAMS; fd++) {
        files[fd] = dps_memfd_of(argv[0], input.at, fd == STDIN_FILENO ? input.len : 0);
        rc = files[fd] < 0 ? files[fd] : rc;
    }
    *output = (struct dps_loaded){ 0 };
    rc = rc ? dps_fail(err, rc, "cannot hand its input to %s", argv[0])
            : run_on(argv, files, output, err);
    for (int fd = 0; fd < N_STREAMS; fd++)
        dps_close(&files[fd]);
    return rc;
}
