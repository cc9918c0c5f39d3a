#include "cli/child.h"

#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/command.h"
#include "base/file.h"
#include "cli/cli.h"
#include "input/subprocess.h"

static int fail_to_run(struct cli_child *child, int rc, struct dps_error *err)
{
    child->status = rc == -ENOENT ? CLI_NOT_FOUND : CLI_NOT_EXECUTABLE;
    if (rc == -ENOENT && !strchr(child->argv[0], '/'))
        dps_reject(err, rc, "cannot run %s: command not found", child->argv[0]);
    else
        dps_fail(err, rc, "cannot run %s", child->argv[0]);
    if (rc == -ENOENT && strchr(child->argv[0], ' '))
        dps_error_remedy(err, "for a shell's command line, put sh -c in front");
    return rc;
}

/* The gate closes on exec; before that, it carries the reason of a failure back. */
static _Noreturn void wait_and_exec(char **argv, int gate_fd, const sigset_t *mask)
{
    char go;
    if (read(gate_fd, &go, 1) == 1) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(argv[0], argv);
        int cause = errno;
        send(gate_fd, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(CLI_NOT_FOUND);
}

int cli_child_fork(struct cli_child *child, char **argv, const sigset_t *mask, bool stdout_taken,
                   struct dps_error *err)
{
    *child = (struct cli_child){ .argv = argv, .gate_fd = -1 };
    /* A typing error must be known before --force deletes anything. */
    char path[PATH_MAX];
    int rc = dps_command_find(argv[0], path);
    if (rc)
        return fail_to_run(child, rc, err);
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
        return fail_to_run(child, -errno, err);

    /* Descendants whose parents leave must stay recognisable, so they come to us. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* An inherited SIG_IGN would throw its status away; the child gets that back. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGCHLD, inherited);
        close(gate[0]);
        if (stdout_taken)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        wait_and_exec(argv, gate[1], mask);
    }
    rc = pid < 0 ? fail_to_run(child, -errno, err) : 0;
    close(gate[1]);
    child->gate_fd = gate[0];
    child->pid = pid < 0 ? 0 : pid;
    if (child->pid)
        cli_relay_start(&child->relay, child->pid, argv);
    return rc;
}

int cli_child_release(struct cli_child *child, struct dps_error *err)
{
    int cause = 0;
    if (send(child->gate_fd, "", 1, MSG_NOSIGNAL) == 1)
        recv(child->gate_fd, &cause, sizeof cause, MSG_WAITALL);
    dps_close(&child->gate_fd);
    if (!cause)
        return 0;
    cli_child_reap(child);
    return fail_to_run(child, -cause, err);
}

void cli_child_forward(struct cli_child *child, const struct signalfd_siginfo *info)
{
    /* A terminal sends its keys' signals to the whole process group. */
    bool from_keyboard = info->ssi_code == SI_KERNEL && info->ssi_signo != SIGHUP;
    child->interrupted |= from_keyboard && info->ssi_signo == SIGINT;
    bool from_itself = info->ssi_code != SI_KERNEL && (pid_t)info->ssi_pid == child->pid;
    if (!child->pid || from_itself || (from_keyboard && getpgid(child->pid) == getpgrp()))
        return;
    if (cli_relay_report(&child->relay, info))
        return;
    /* A relay that waits for its fence in vain would drop all later signals of that number. */
    if ((int)info->ssi_signo == CLI_RELAY_FENCE) {
        cli_relay_stop(&child->relay);
        return;
    }
    cli_say("our " CLI_RELAY_NAME " is not running, so %s may get a signal twice", child->argv[0]);
    kill(child->pid, (int)info->ssi_signo);
}

static int64_t ns_of(struct timeval time)
{
    return time.tv_sec * DPS_SECOND + time.tv_usec * 1000;
}

static bool collect(struct cli_child *child, pid_t pid, int *status)
{
    struct rusage usage;
    if (wait4(pid, status, 0, &usage) < 0)
        return false;
    child->user_ns += ns_of(usage.ru_utime);
    child->system_ns += ns_of(usage.ru_stime);
    child->max_rss_bytes = DPS_MAX(child->max_rss_bytes, usage.ru_maxrss * 1024);
    return true;
}

bool cli_child_ended(struct cli_child *child)
{
    for (;;) {
        siginfo_t info = { 0 };
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) || !info.si_pid)
            return false;
        if (info.si_pid == child->pid)
            return true;
        /* The thread that has started a subprocess is about to reap it. */
        if (dps_subprocess_has_pid(info.si_pid))
            sched_yield();
        else if (info.si_pid == child->relay.pid)
            cli_relay_stop(&child->relay);
        else
            collect(child, info.si_pid, NULL);
    }
}

void cli_child_reap(struct cli_child *child)
{
    if (child->argv)
        dps_close(&child->gate_fd);
    cli_relay_stop(&child->relay);
    int status;
    if (!child->pid || !collect(child, child->pid, &status))
        return;
    child->pid = 0;
    child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child->status = child->signal ? 128 + child->signal : WEXITSTATUS(status);
}

void cli_child_share_fate(const struct cli_child *child)
{
    if (!child->interrupted || child->signal != SIGINT)
        return;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    raise(SIGINT);
}
