/* Starts "dpscope serve" as a process that has nothing of the program's, and is not its child. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "preload/protocol.h"
#include "preload/release.h"
#include "preload/service.h"
#include "preload/system.h"

#define DEFAULT_ADDRESS "127.0.0.1:50051"
#define STACK_BYTES (32 * 1024)
#define START_SECONDS 2

/* Marks functions that run in our memory but as another process, which sanitizers cannot follow. */
#define BEFORE_EXEC __attribute__((no_sanitize("address", "thread", "undefined")))

/* clone() under a name that the sanitizers do not take for a fork. */
int __clone(int (*run)(void *), void *stack, int flags, void *arg, ...);

static struct {
    char path[PATH_MAX];
    char *address; /* NULL if there is to be no server. */
    uid_t library_owner;
    char **environment;
    int lifeline[2], messages[2];
    int error;
    _Alignas(16) char stacks[2][STACK_BYTES];
} server;

/* The library may lie in /tmp, where anyone could put a program of that name beside it. */
static bool is_trusted(uid_t owner)
{
    return !owner || owner == geteuid() || owner == server.library_owner;
}

static bool try_directory(const char *directory, int len, const char *below)
{
    int written =
        snprintf(server.path, sizeof server.path, "%.*s/%s/dpscope", len, directory, below);
    struct stat link, file;
    if (*directory != '/' || written >= PATH_MAX || lstat(server.path, &link) ||
        stat(server.path, &file) || !S_ISREG(file.st_mode))
        return false;
    if (is_trusted(link.st_uid) && is_trusted(file.st_uid))
        return true;
    spy_warn("not running %s: it is another user's", server.path);
    return false;
}

/* Looks for dpscope beside this library as in a build, where it is installed, and on the PATH. */
static bool find_program(void)
{
    char ours[PATH_MAX];
    spy_library_path(&server, ours);
    struct stat library;
    server.library_owner = stat(ours, &library) ? 0 : library.st_uid;
    int len = (int)(basename(ours) - ours);
    if (try_directory(ours, len, ".") || try_directory(ours, len, DPS_LIB_TO_BIN))
        return true;
    for (const char *path = secure_getenv("PATH") ?: ""; *path; path += len + (path[len] == ':')) {
        len = (int)strcspn(path, ":");
        if (try_directory(path, len, "."))
            return true;
    }
    return false;
}

static bool copy_environment(void)
{
    size_t n = 0, n_kept = 1;
    while (environ && environ[n])
        n++;
    char **copy = server.environment = calloc(n + 2, sizeof *copy);
    if (!copy || asprintf(&copy[0], DPS_SPY_HOST_VARIABLE "=%d", getpid()) < 0)
        return false;
    for (size_t i = 0; i < n; i++) {
        bool for_loader =
            !strncmp(environ[i], "LD_", 3) && strncmp(environ[i], "LD_LIBRARY_PATH=", 16) != 0;
        if (!for_loader && !(copy[n_kept++] = strdup(environ[i])))
            return false;
    }
    return true;
}

void spy_prepare_server(void)
{
    const char *address = secure_getenv("DPSCOPE_DOCA_LISTEN") ?: "";
    if (!strcasecmp(address, "off"))
        return;
    if (!find_program())
        spy_warn("no gRPC server: the program dpscope is not beside this library or on the PATH");
    else if (!copy_environment() ||
             !(server.address = strdup(*address ? address : DEFAULT_ADDRESS)))
        spy_warn("no gRPC server: out of memory");
}

static BEFORE_EXEC int become_server(void *arg)
{
    /* The pipes move above 2 first, since the program may have closed a standard descriptor. */
    long lifeline = SPY_SYSCALL(fcntl, server.lifeline[0], F_DUPFD, 3);
    long messages = SPY_SYSCALL(fcntl, server.messages[1], F_DUPFD, 3);
    SPY_SYSCALL(dup3, lifeline, STDIN_FILENO, 0);
    SPY_SYSCALL(dup3, messages, STDOUT_FILENO, 0);
    SPY_SYSCALL(dup3, messages, STDERR_FILENO, 0);
    spy_close_from(3, false);
    SPY_SYSCALL(setsid, 0);
    SPY_SYSCALL(chdir, "/");

    static const uint64_t nothing[4];
    for (int number = 1; number < NSIG; number++)
        SPY_SYSCALL(rt_sigaction, number, nothing, NULL, sizeof *nothing);
    SPY_SYSCALL(rt_sigprocmask, SIG_SETMASK, nothing, NULL, sizeof *nothing);
    char *argv[] = { "dpscope", "serve", "-s", "doca", "--grpc", server.address, NULL };
    SPY_SYSCALL(execve, server.path, argv, server.environment);
    server.error = errno;
    return 1;
}

/* An exec would make our hidden child an ordinary one, with SIGCHLD.  So this process starts the
 * server and exits without an exec. */
static BEFORE_EXEC int start_and_leave(void *arg)
{
    if (__clone(become_server, server.stacks[1] + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD,
                NULL) < 0)
        server.error = errno;
    return 0;
}

/* The server closes its stderr once it listens, or else writes the reason there. */
static void relay_server_error(int fd)
{
    char text[400] = { 0 };
    struct timespec timeout = { START_SECONDS };
    if (SPY_SYSCALL(ppoll, &(struct pollfd){ fd, POLLIN }, 1, &timeout, NULL, 0) != 1 ||
        SPY_SYSCALL(read, fd, text, sizeof text - 1) <= 0)
        return;
    text[strcspn(text, "\n")] = '\0';
    spy_warn("no gRPC server (set DPSCOPE_DOCA_LISTEN to ADDR:PORT or off): %s",
             text + (strncmp(text, "dpscope: ", 9) ? 0 : 9));
}

void spy_start_server(void)
{
    if (!server.address)
        return;
    if (SPY_SYSCALL(pipe2, server.lifeline, O_CLOEXEC) ||
        SPY_SYSCALL(pipe2, server.messages, O_CLOEXEC)) {
        spy_warn("no gRPC server: %m");
        return;
    }
    /* A child without an exit signal is seen only by a wait with __WCLONE, and not by the
     * program. */
    pid_t between =
        __clone(start_and_leave, server.stacks[0] + STACK_BYTES, CLONE_VM | CLONE_VFORK, NULL);
    if (between < 0)
        server.error = errno;
    else
        SPY_SYSCALL(wait4, between, NULL, __WCLONE, NULL);

    /* The other end of the lifeline stays open as long as the program lives. */
    SPY_SYSCALL(close, server.lifeline[0]);
    SPY_SYSCALL(close, server.messages[1]);
    errno = server.error;
    if (errno)
        spy_warn("no gRPC server: cannot run %s: %m", server.path);
    else
        relay_server_error(server.messages[0]);
    SPY_SYSCALL(close, server.messages[0]);
}
