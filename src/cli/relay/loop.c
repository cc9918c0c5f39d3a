/* The signal relay: passes on to COMMAND those of dpscope's signals that COMMAND has not got too.
 *
 * The kernel does not say whether a signal was sent to one process, to its group or to its cgroup.
 * So this process stands in the same group and cgroup as COMMAND, and takes a signal that it gets
 * itself as proof that COMMAND has got it. */
#include "cli/relay/loop.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/relay/protocol.h"
#include "source/common/procfs.h"

/* timeout(1) signals its child and then the group, and systemd one process after the other.  A
 * signal is held for the first time, and up to the second while its sender has yet to pause, which
 * on a busy host may be waiting for a CPU between its two calls. */
#define LEAST_HOLD_NS (20 * DPS_MS)
#define MOST_HOLD_NS (250 * DPS_MS)

/* How often we look at a held signal's sender, and otherwise at COMMAND's process group. */
#define HOLDING_POLL_MS 2
#define IDLE_POLL_MS 250

/* The standard signals have the numbers below this. */
#define N_SIGNALS 32

/* The deliveries of one signal that came so close together that they count as one sending. */
struct burst {
    int64_t start_ns; /* 0 if there is none. */
    pid_t sender;
    bool reached_command, is_reported;
    unsigned n_fences; /* Earlier bursts of which dpscope may still report a delivery. */
};

struct relay {
    pid_t command, dpscope;
    pid_t group; /* dpscope's. */
    int signal_fd;
    struct burst bursts[N_SIGNALS];
};

static bool command_has_left_group(const struct relay *relay)
{
    return getpgid(relay->command) != relay->group;
}

static struct burst *join_burst(struct relay *relay, const struct signalfd_siginfo *info)
{
    struct burst *burst = &relay->bursts[info->ssi_signo];
    if (!burst->start_ns)
        *burst = (struct burst){ dps_now_ns(), (pid_t)info->ssi_pid, .n_fences = burst->n_fences };
    return burst;
}

/* Whether a signal to the process 'pid' has yet to be taken.  True if /proc does not say. */
static bool may_be_pending(pid_t pid, int number)
{
    struct dps_buf text = { 0 };
    const char *mask =
        dps_proc_read_of(pid, "status", &text) ? NULL : dps_find_line(text.data, "ShdPnd:\t");
    bool is_pending = !mask || (strtoull(mask, NULL, 16) >> (number - 1) & 1);
    dps_buf_free(&text);
    return is_pending;
}

/* The kernel hands out a thread's signals before those of its process.  So unless the fence must
 * follow a pending signal, it goes to dpscope's main thread, where no later signal overtakes it. */
static bool send_fence(pid_t dpscope, int number)
{
    if (may_be_pending(dpscope, number))
        return !sigqueue(dpscope, CLI_RELAY_FENCE, (union sigval){ number });
    siginfo_t info = { .si_code = SI_QUEUE, .si_pid = getpid(), .si_int = number };
    return !syscall(SYS_rt_tgsigqueueinfo, dpscope, dpscope, CLI_RELAY_FENCE, &info);
}

static void end_burst(struct relay *relay, int number)
{
    struct burst *burst = &relay->bursts[number];
    burst->start_ns = 0;
    /* dpscope may have been signalled with its group, and not have had the time to say so.  The
     * fence goes first, since whoever sees COMMAND react may send the next signal at once. */
    if (burst->reached_command || command_has_left_group(relay))
        burst->n_fences += send_fence(relay->dpscope, number);
    if (!burst->reached_command)
        kill(relay->command, number);
}

/* Outside the group we get, like COMMAND, only what goes to the whole cgroup. */
static pid_t wanted_group(const struct relay *relay)
{
    return command_has_left_group(relay) ? getpid() : relay->group;
}

/* A signal proves nothing if it came after COMMAND changed its group and before we followed. */
static void take_own_signals(struct relay *relay)
{
    pid_t old_group = getpgrp();
    if (old_group != wanted_group(relay))
        setpgid(0, wanted_group(relay));
    struct signalfd_siginfo info;
    while (read(relay->signal_fd, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo < N_SIGNALS && old_group == wanted_group(relay))
            join_burst(relay, &info)->reached_command = true;
    }
}

static void take_report(struct relay *relay, const struct signalfd_siginfo *info)
{
    bool is_fence = (int)info->ssi_signo == CLI_RELAY_FENCE;
    uint32_t number = is_fence ? (uint32_t)info->ssi_int : info->ssi_signo;
    if (number >= N_SIGNALS)
        return;
    struct burst *burst = &relay->bursts[number];
    if (is_fence || burst->n_fences) {
        burst->n_fences -= is_fence && burst->n_fences;
        return;
    }
    /* The kernel signals a group's newest member first.  If we have got nothing, then, this is a
     * second signal to dpscope alone, and the first need not wait any longer. */
    if (burst->start_ns && !burst->reached_command && !command_has_left_group(relay))
        end_burst(relay, (int)number);
    join_burst(relay, info)->is_reported = true;
}

/* Returns false when dpscope has gone. */
static bool take_news(struct relay *relay)
{
    for (;;) {
        struct signalfd_siginfo info;
        ssize_t len = recv(STDIN_FILENO, &info, sizeof info, MSG_DONTWAIT);
        bool is_drained = len < 0 && errno == EAGAIN;
        take_own_signals(relay);
        if (len != sizeof info)
            return is_drained;
        take_report(relay, &info);
    }
}

enum sender_state {
    SENDER_UNKNOWN, /* It is the kernel or out of our sight, has exited, or has other threads. */
    SENDER_RUNNABLE,
    SENDER_ASLEEP,
};

static enum sender_state look_at_sender(pid_t pid)
{
    struct dps_buf text = { 0 };
    const char *state =
        dps_proc_read_of(pid, "status", &text) ? NULL : dps_find_line(text.data, "State:\t");
    uint64_t n_threads;
    enum sender_state found = SENDER_UNKNOWN;
    if (state && *state == 'R')
        found = SENDER_RUNNABLE;
    else if (state && *state == 'S' && dps_find_u64(text.data, "Threads:", &n_threads) &&
             n_threads == 1)
        found = SENDER_ASLEEP;
    dps_buf_free(&text);
    return found;
}

static bool is_over(const struct relay *relay, const struct burst *burst)
{
    int64_t age_ns = dps_now_ns() - burst->start_ns;
    enum sender_state sender = look_at_sender(burst->sender);
    /* Unless a signal to the group may yet reach COMMAND, a longer wait would only swallow the
     * sender's next signal. */
    if (sender == SENDER_ASLEEP && burst->is_reported &&
        (burst->reached_command || command_has_left_group(relay)))
        return true;
    return age_ns >= (sender == SENDER_RUNNABLE ? MOST_HOLD_NS : LEAST_HOLD_NS);
}

/* 0 if there is no burst.  Ending them in this order keeps the order of the signals. */
static int find_oldest(const struct relay *relay)
{
    int oldest = 0;
    for (int number = 1; number < N_SIGNALS; number++) {
        int64_t start_ns = relay->bursts[number].start_ns;
        if (start_ns && (!oldest || start_ns < relay->bursts[oldest].start_ns))
            oldest = number;
    }
    return oldest;
}

int cli_relay_loop(pid_t command)
{
    /* The end of the socket ends us too, but not while we are stopped. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t all;
    sigfillset(&all);
    struct relay relay = { .command = command,
                           .dpscope = getppid(),
                           .group = getpgrp(),
                           .signal_fd = signalfd(-1, &all, SFD_NONBLOCK) };
    if (relay.signal_fd < 0)
        return EXIT_FAILURE;

    for (;;) {
        /* The sender is looked at first, so that all it has sent before its pause is seen. */
        int oldest = find_oldest(&relay);
        int64_t over_ns =
            oldest && is_over(&relay, &relay.bursts[oldest]) ? relay.bursts[oldest].start_ns : 0;
        if (!take_news(&relay))
            return EXIT_SUCCESS;
        if (over_ns && relay.bursts[oldest].start_ns == over_ns)
            end_burst(&relay, oldest);
        struct pollfd fds[] = { { STDIN_FILENO, POLLIN }, { relay.signal_fd, POLLIN } };
        poll(fds, 2, find_oldest(&relay) ? HOLDING_POLL_MS : IDLE_POLL_MS);
    }
}
