/* Prints "ready PID", the number of each signal as it comes, and each line of its input, and ends
 * with that input.  It takes a signal at once, so that a second seldom merges with the first.
 *
 *     count-signals [setsid] */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&signals, numbers[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (argc > 1 && setsid() < 0)
        return 1;

    struct pollfd fds[] = { { signalfd(-1, &signals, 0), POLLIN }, { STDIN_FILENO, POLLIN } };
    dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    while (poll(fds, 2, -1) > 0) {
        struct signalfd_siginfo info;
        char line[256];
        ssize_t len;
        if (fds[0].revents && read(fds[0].fd, &info, sizeof info) == sizeof info)
            dprintf(STDOUT_FILENO, "signal %u\n", info.ssi_signo);
        else if ((len = read(STDIN_FILENO, line, sizeof line)) > 0)
            dprintf(STDOUT_FILENO, "read %.*s", (int)len, line);
        else
            break;
    }
    return 0;
}
