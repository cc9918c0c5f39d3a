/* Something to record: sends UDP datagrams to a child of its own over 127.0.0.1, in a rising tide,
 * and says how many.
 *
 *     loopback-traffic [SECONDS]
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAYLOAD_BYTES 1200
#define MAX_BURST 60
#define MAX_SECONDS 600

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void open_pair(int *receiver, int *sender)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t len = sizeof address;
    *receiver = socket(AF_INET, SOCK_DGRAM, 0);
    *sender = socket(AF_INET, SOCK_DGRAM, 0);
    if (*receiver < 0 || *sender < 0 || bind(*receiver, (struct sockaddr *)&address, len) ||
        getsockname(*receiver, (struct sockaddr *)&address, &len) ||
        connect(*sender, (struct sockaddr *)&address, len))
        err(1, "cannot connect over loopback");
}

/* Ends when the sender has been silent for a while, whatever became of it. */
static void receive(int fd)
{
    struct timeval patience = { .tv_usec = 250000 };
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    char payload[PAYLOAD_BYTES];
    while (recv(fd, payload, sizeof payload, 0) >= 0)
        continue;
}

static long send_for(int fd, double seconds)
{
    static const char payload[PAYLOAD_BYTES];
    long n_sent = 0;
    double start = now_s();
    for (double elapsed; (elapsed = now_s() - start) < seconds; usleep(1000)) {
        int burst = 1 + (int)(MAX_BURST * elapsed / seconds);
        for (int i = 0; i < burst; i++)
            n_sent += send(fd, payload, sizeof payload, 0) > 0;
    }
    return n_sent;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 3;
    if (!(seconds > 0 && seconds <= MAX_SECONDS))
        errx(2, "usage: loopback-traffic [SECONDS, at most %d]", MAX_SECONDS);

    int receiver;
    int sender;
    open_pair(&receiver, &sender);
    pid_t child = fork();
    if (child < 0)
        err(1, "cannot fork");
    if (child == 0) {
        receive(receiver);
        return 0;
    }

    long n_sent = send_for(sender, seconds);
    waitpid(child, NULL, 0);
    printf("loopback-traffic: sent %ld datagrams of %d bytes\n", n_sent, PAYLOAD_BYTES);
    return 0;
}
