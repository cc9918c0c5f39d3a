#include "cli/relay/relay.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/module.h"
#include "cli/relay/loop.h"

/* A search for dpscope by name or command line must not find the relay. */
static void rename_process(char **argv)
{
    while (argv[1])
        argv++;
    size_t size = (size_t)(strchr(*argv, '\0') - program_invocation_name);
    strncpy(program_invocation_name, CLI_RELAY_NAME, size);
    prctl(PR_SET_NAME, CLI_RELAY_NAME);
}

/* Runs in the relay's process.  It keeps none of our other descriptors and gets no environment, so
 * it holds no pipe open and loads nothing that LD_PRELOAD names for COMMAND. */
static _Noreturn void become_relay(pid_t command, char **argv, int socket_fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    rename_process(argv);
    dup2(socket_fd, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFD, 0);
    closefrom(STDOUT_FILENO);

    char path[DPS_MODULE_PATH_BYTES], number[16];
    snprintf(number, sizeof number, "%d", command);
    if (!dps_module_locate(CLI_RELAY_NAME, path, &(struct dps_error){ 0 }))
        execve(path, (char *[]){ CLI_RELAY_NAME, number, NULL }, (char *[]){ NULL });
    /* dpscope was copied without the relay's file, or has no /proc by which to find it. */
    _exit(cli_relay_loop(command));
}

void cli_relay_start(struct cli_relay *relay, pid_t command, char **argv)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return;
    pid_t pid = fork();
    if (!pid)
        become_relay(command, argv, ends[1]);
    *relay = (struct cli_relay){ .pid = pid < 0 ? 0 : pid, .fd = ends[0] };
    close(ends[1]);
    if (!relay->pid)
        close(ends[0]);
}

bool cli_relay_report(const struct cli_relay *relay, const struct signalfd_siginfo *info)
{
    return relay->pid && send(relay->fd, info, sizeof *info, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void cli_relay_stop(struct cli_relay *relay)
{
    if (!relay->pid)
        return;
    kill(relay->pid, SIGKILL);
    waitpid(relay->pid, NULL, 0);
    close(relay->fd);
    relay->pid = 0;
}
