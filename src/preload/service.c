#include "preload/service.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "preload/owners.h"
#include "preload/route.h"
#include "preload/system.h"

#define MAX_CLIENTS 32
#define MS 1000000L
#define SWEEP_NS (1000 * MS)
#define LEAST_REST_NS (10 * MS)
#define MOST_REST_NS (500 * MS)

/* The longest that one client may delay a snapshot, and with it the other clients. */
#define MAX_CLIENT_DELAY_NS (2000 * MS)

struct query_service {
    struct pollfd fds[1 + MAX_CLIENTS]; /* The listener, then the clients or -1. */
    bool waits[1 + MAX_CLIENTS];
    long delay_ns[1 + MAX_CLIENTS];
    pid_t reader;
};

static long wait_for(struct pollfd *fds, size_t n_fds, long ns)
{
    return SPY_SYSCALL(ppoll, fds, n_fds, &(struct timespec){ ns / (1000 * MS), ns % (1000 * MS) },
                       NULL, 0);
}

/* An abstract name leaves nothing behind.  Its random part keeps others from taking it first. */
static int listen_for_clients(void)
{
    struct sockaddr_un address = { AF_UNIX };
    unsigned secret = (unsigned)spy_coarse_ns();
    SPY_SYSCALL(getrandom, &secret, sizeof secret, GRND_NONBLOCK);
    int len = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, DPS_SPY_SOCKET "%d.%08x",
                       getpid(), secret);
    int fd = (int)SPY_SYSCALL(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 &&
        !SPY_SYSCALL(bind, fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + len) &&
        !SPY_SYSCALL(listen, fd, MAX_CLIENTS))
        return fd;
    spy_warn("cannot offer the counters: %m");
    if (fd >= 0)
        SPY_SYSCALL(close, fd);
    return -1;
}

static void accept_client(struct query_service *service)
{
    int fd =
        (int)SPY_SYSCALL(accept4, service->fds[0].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer = { .uid = (uid_t)-1 };
    if (fd < 0) {
        wait_for(NULL, 0, LEAST_REST_NS);
        return;
    }
    SPY_SYSCALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
    for (size_t i = 1; i <= MAX_CLIENTS && (!peer.uid || peer.uid == geteuid()); i++) {
        if (service->fds[i].fd < 0) {
            service->fds[i].fd = fd;
            return;
        }
    }
    SPY_SYSCALL(close, fd);
    /* A client that keeps connecting must not make us spin on one of the program's cores. */
    wait_for(NULL, 0, MS);
}

static void close_client(struct query_service *service, size_t i)
{
    SPY_SYSCALL(close, service->fds[i].fd);
    service->fds[i].fd = -1;
    service->waits[i] = false;
}

static bool send_all(int fd, const char *bytes, size_t len, long *delay_ns)
{
    while (len && *delay_ns < MAX_CLIENT_DELAY_NS) {
        long n = SPY_SYSCALL(sendto, fd, bytes, len, MSG_NOSIGNAL, NULL, 0);
        if (n < 0 && errno != EAGAIN)
            return false;
        if (n < 0) {
            long start_ns = spy_coarse_ns();
            wait_for(&(struct pollfd){ fd, POLLOUT }, 1, MAX_CLIENT_DELAY_NS - *delay_ns);
            *delay_ns += spy_coarse_ns() - start_ns;
            continue;
        }
        bytes += n;
        len -= (size_t)n;
    }
    return !len;
}

static bool send_to_clients(void *arg, const void *bytes, size_t len)
{
    struct query_service *service = arg;
    bool any = false;
    for (size_t i = 1; i <= MAX_CLIENTS; i++) {
        if (service->waits[i] && !send_all(service->fds[i].fd, bytes, len, &service->delay_ns[i]))
            close_client(service, i);
        any |= service->waits[i];
    }
    return any;
}

/* Returns whether any client has asked for a snapshot. */
static bool take_requests(struct query_service *service)
{
    bool any = false;
    for (size_t i = 1; i <= MAX_CLIENTS; i++) {
        char bytes[64];
        service->waits[i] = service->fds[i].revents;
        service->delay_ns[i] = 0;
        if (service->waits[i] && SPY_SYSCALL(read, service->fds[i].fd, bytes, sizeof bytes) <= 0)
            close_client(service, i);
        any |= service->waits[i];
    }
    if (service->fds[0].revents)
        accept_client(service);
    return any;
}

/* All clients that have asked by now share one snapshot.  The sleep after it keeps them from having
 * the library queried without a pause. */
static void answer(struct query_service *service)
{
    long start_ns = spy_coarse_ns();
    spy_avoid_pinned_cores(service->reader);
    spy_reader_ask(send_to_clients, service);
    long spent_ns = spy_coarse_ns() - start_ns;
    for (size_t i = 1; i <= MAX_CLIENTS; i++)
        spent_ns -= service->delay_ns[i];
    spent_ns = spent_ns < MOST_REST_NS ? spent_ns : MOST_REST_NS;
    wait_for(NULL, 0, spent_ns > LEAST_REST_NS ? spent_ns : LEAST_REST_NS);
}

static void *serve(void *reader)
{
    static struct query_service service;
    service.reader = *(pid_t *)reader;
    spy_avoid_pinned_cores(service.reader);
    /* With descriptors of our own, the program can neither close them nor pass them on. */
    bool is_apart = spy_close_from(STDERR_FILENO + 1, true);
    for (size_t i = 0; i <= MAX_CLIENTS; i++)
        service.fds[i] = (struct pollfd){ i ? -1 : listen_for_clients(), POLLIN };
    if (service.fds[0].fd >= 0)
        spy_start_server();
    /* Whoever reads the program's output must see its end when the program closes it. */
    for (int fd = 0; is_apart && fd <= STDERR_FILENO; fd++) {
        if (!(SPY_SYSCALL(fcntl, fd, F_GETFD) & FD_CLOEXEC))
            SPY_SYSCALL(close, fd);
    }

    for (long sweep_ns = 0;;) {
        if (wait_for(service.fds, 1 + MAX_CLIENTS, SWEEP_NS) > 0 && take_requests(&service))
            answer(&service);
        if (spy_coarse_ns() < sweep_ns)
            continue;
        if (spy_is_alone())
            break;
        spy_sweep();
        sweep_ns = spy_coarse_ns() + SWEEP_NS;
    }
    spy_reader_end();
    return NULL;
}

/* The reader outlives the service thread: the last thread runs the exit handlers, which need the
 * program's descriptors. */
static void *run_reader(void *arg)
{
    pthread_t service;
    pid_t reader = gettid();
    pthread_setname_np(pthread_self(), "dpscope-doca");
    spy_reader_prepare();
    errno = pthread_create(&service, NULL, serve, &reader);
    if (errno) {
        spy_warn("cannot start a thread to offer the counters: %m");
        return NULL;
    }
    spy_reader_run();
    pthread_join(service, NULL);
    return NULL;
}

static void stop_at_exit(void)
{
    if (!spy_is_bypassed())
        spy_stop_querying();
}

static int start_thread(void)
{
    pthread_attr_t attributes;
    int rc = pthread_attr_init(&attributes);
    if (rc)
        return rc;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
    pthread_attr_setschedpolicy(&attributes, SCHED_OTHER);

    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    rc = pthread_create(&thread, &attributes, run_reader, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return rc;
}

void spy_start_service(void)
{
    static atomic_bool started;
    if (atomic_exchange(&started, true))
        return;
    spy_prepare_server();
    /* The library's own handlers at exit were set up before ours, and so run after it. */
    bool guarded = !atexit(stop_at_exit) && !pthread_atfork(NULL, NULL, spy_bypass);
    errno = guarded ? start_thread() : ENOMEM;
    if (errno)
        spy_warn("cannot start a thread to read the counters: %m");
}
