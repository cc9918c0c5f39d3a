#include "cli/relay/relay.h"

#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/module.h"
#include "cli/relay/loop.h"

/* It gets none of our other descriptors and no environment, so it holds no pipe open and loads
 * nothing that LD_PRELOAD names for COMMAND.  Returns 0 after a failure. */
static pid_t spawn(pid_t command, int socket_fd)
{
    char path[DPS_MODULE_PATH_BYTES];
    struct dps_error ignored;
    if (dps_module_locate(CLI_RELAY_NAME, path, &ignored))
        return 0;
    char number[16];
    snprintf(number, sizeof number, "%d", command);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    pid_t pid;
    bool failed = posix_spawnattr_setsigmask(&attributes, &all) ||
                  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK) ||
                  posix_spawn_file_actions_adddup2(&actions, socket_fd, STDIN_FILENO) ||
                  posix_spawn_file_actions_addclosefrom_np(&actions, STDOUT_FILENO) ||
                  posix_spawn(&pid, path, &actions, &attributes,
                              (char *[]){ CLI_RELAY_NAME, number, NULL }, (char *[]){ NULL });
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failed ? 0 : pid;
}

/* A search for dpscope by name or command line must not find the relay. */
static void rename_process(char **argv)
{
    while (argv[1])
        argv++;
    size_t size = (size_t)(strchr(*argv, '\0') - program_invocation_name);
    strncpy(program_invocation_name, CLI_RELAY_NAME, size);
    prctl(PR_SET_NAME, CLI_RELAY_NAME);
}

/* For a dpscope that was copied without the relay's file, or has no /proc by which to find it.
 * Returns 0 after a failure. */
static pid_t fork_relay(pid_t command, char **argv, int socket_fd)
{
    pid_t pid = fork();
    if (pid)
        return pid < 0 ? 0 : pid;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    rename_process(argv);
    dup2(socket_fd, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    _exit(cli_relay_loop(command));
}

void cli_relay_start(struct cli_relay *relay, pid_t command, char **argv)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return;
    pid_t pid = spawn(command, ends[1]) ?: fork_relay(command, argv, ends[1]);
    *relay = (struct cli_relay){ pid, ends[0] };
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
