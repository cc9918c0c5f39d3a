#include "cli/relay/relay.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/module.h"

/* It gets none of our other descriptors and no environment, so it holds no pipe open and loads
 * nothing that LD_PRELOAD names for COMMAND.  Returns 0 after a failure. */
static pid_t spawn(const char *path, pid_t command, int socket_fd)
{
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

void cli_relay_start(struct cli_relay *relay, pid_t command)
{
    char path[DPS_MODULE_PATH_BYTES];
    struct dps_error ignored;
    int ends[2];
    if (dps_module_locate(CLI_RELAY_NAME, path, &ignored) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return;
    *relay = (struct cli_relay){ spawn(path, command, ends[1]), ends[0] };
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
